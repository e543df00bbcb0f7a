//! A Deployment's pod serves until its replacement is Available, unless that would do harm.

use ebbtide_sandbox::{App, Hold, text, wait};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::{DETACHED, HASH, Stage, change_template, detached, surging_drain, time, web};

const ZONE: &str = "topology.kubernetes.io/zone";

fn pod_patches(stage: &Stage) -> usize {
    stage.account.writes().iter().filter(|request| request.resource == "pods").count()
}

fn hash(stage: &Stage) -> String {
    text(&stage.pods("web")[0].object["metadata"]["labels"][HASH])
}

fn surge(most: usize) -> Value {
    json!({"strategy": {"rollingUpdate": {"maxSurge": most, "maxUnavailable": 1}}})
}

#[track_caller]
fn assert_replaced_first(stage: &Stage, options: Value) {
    let (drain, _) = surging_drain(stage, options);
    drain.is_blocked_by("replacement_pending", &[]);
    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    stage.wait_until_all_serving();
    stage.assert_empty();
    assert_eq!((stage.fewest_serving("web"), stage.pods("web").len()), (1, 2));
}

/// No replacement can start, so the drain ends only if it does not wait for one.
#[track_caller]
fn assert_simply_evicted(stage: &Stage, options: Value) {
    let pod = stage.pods("web").remove(0);
    stage.hold(Hold::Start, "web");
    stage.drain_with(options).ends("done");
    stage.assert_answers(&pod.name, &[201]);
    assert_eq!(pod_patches(stage), 0);
}

#[track_caller]
fn is_not_replaced_first(app: App) {
    assert_simply_evicted(&Stage::with([app]), json!({}));
}

#[test]
fn a_lone_replica_moves_with_no_outage_and_its_deployment_is_never_edited() {
    let stage = Stage::with([web(1)]);
    assert_replaced_first(&stage, json!({}));
    assert_eq!(stage.api().get(&stage.deployment_path("web")).ok()["metadata"]["generation"], 1);
}

#[test]
fn a_detached_pod_loses_its_hash_and_has_its_deployment_as_controller() {
    let stage = Stage::with([web(1)]);
    let hash = hash(&stage);
    let (drain, pod) = surging_drain(&stage, json!({}));
    let (metadata, deployment) = (&pod.object["metadata"], || stage.api().get(&stage.deployment_path("web")).ok());
    let uid = &deployment()["metadata"]["uid"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid, "controller": true});
    assert_eq!((&metadata["ownerReferences"], &metadata["labels"]), (&json!([owner]), &json!({"app": "web"})));
    let note: Value = serde_json::from_str(&text(&metadata["annotations"][DETACHED])).unwrap();
    assert_eq!((text(&note[HASH]), text(&note["drain"])), (hash, drain.id().to_owned()));
    wait::until("a replica shows as unavailable", || deployment()["status"]["unavailableReplicas"] == 1);
    stage.assert_untouched("web");
}

#[test]
fn the_replacement_starts_during_settle_and_nothing_is_evicted_then() {
    let stage = Stage::with([web(1)]);
    let drain = stage.drain_with(json!({"settle": "10m"}));
    wait::until("the replacement serves", || stage.serving("web") == 2);
    stage.give_the_server_a_turn();
    assert_eq!(drain.phase(&stage.node), "delay_wait");
    stage.assert_untouched("web");
}

#[test]
fn the_last_serving_pod_is_replaced_first_though_its_budget_allows_an_outage() {
    let stage = Stage::with([web(1)]);
    stage.add_budget("web", "web", json!({"maxUnavailable": 1}));
    assert_replaced_first(&stage, json!({}));
}

#[test]
fn a_lone_replica_moves_under_min_available_one() {
    let stage = Stage::with([web(1)]);
    stage.add_budget("web", "web", json!({"minAvailable": 1}));
    assert_replaced_first(&stage, json!({}));
}

#[test]
fn the_budget_is_spent_at_once_and_no_more_than_max_surge_pods_are_detached() {
    let stage = Stage::with([web(8).spec(surge(2))]);
    stage.add_budget("web", "web", json!({"maxUnavailable": 1}));
    let (drain, _) = surging_drain(&stage, json!({}));
    wait::until("three replacements exist", || stage.pods("web").len() >= 11);
    stage.give_the_server_a_turn();
    assert_eq!((detached(&stage).len(), stage.stopped("web").len(), stage.pods("web").len()), (2, 1, 11));

    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    stage.catch_up();
    wait::until("web is whole", || stage.serving("web") == 8);
    assert_eq!((stage.fewest_serving("web"), stage.pods("web").len()), (7, 16));
}

#[test]
fn a_detached_pod_stays_for_the_min_ready_seconds_of_its_replacement() {
    let stage = Stage::with([web(1).spec(json!({"minReadySeconds": 4}))]);
    assert_replaced_first(&stage, json!({}));
    let conditions = stage.pods("web")[1].object["status"]["conditions"].clone();
    let ready = conditions.as_array().unwrap().iter().find(|it| it["type"] == "Ready").unwrap();
    let available = time(&ready["lastTransitionTime"]) + SignedDuration::from_secs(4);
    assert!(stage.account.wait_for_evictions(1)[0].received >= available);
}

#[test]
fn under_a_shared_budget_each_pod_waits_for_a_replacement_of_its_own() {
    let apps = ["api", "cart", "web"];
    let stage = Stage::with(apps.map(|name| App::deployment(name, 1).label("tier", "shop")));
    stage.add_budget("shop", "web", json!({"maxUnavailable": 1, "selector": {"matchLabels": {"tier": "shop"}}}));
    apps.iter().for_each(|app| stage.hold(Hold::Start, app));
    let drain = stage.drain();
    wait::until("all are detached", || detached(&stage).len() == 3);
    stage.give_the_server_a_turn();
    let status = stage.api().get(&stage.budget_path("shop")).ok()["status"].take();
    assert_eq!((&status["expectedPods"], &status["desiredHealthy"]), (&json!(3), &json!(2)));

    stage.remove_hold(Hold::Start, "api");
    stage.wait_for_stops("api", 1);
    stage.give_the_server_a_turn();
    stage.assert_untouched("cart");
    stage.assert_untouched("web");

    apps.iter().for_each(|app| stage.remove_hold(Hold::Start, app));
    drain.ends("done");
    stage.catch_up();
    assert_eq!(apps.map(|app| stage.fewest_serving(app)), [1; 3]);
}

#[test]
fn a_shared_budget_is_never_overspent() {
    let apps = ["api", "cart", "web"];
    let stage = Stage::with(apps.map(|name| App::deployment(name, 3).label("tier", "shop").starts_in("300ms")));
    stage.add_budget("shop", "web", json!({"maxUnavailable": 1, "selector": {"matchLabels": {"tier": "shop"}}}));
    apps.iter().for_each(|app| stage.hold(Hold::Start, app));
    let drain = stage.drain();
    wait::until("each has a detached pod", || detached(&stage).len() == 3);
    drain.reaches(&stage.node, "evicting_non_critical");
    stage.give_the_server_a_turn();
    assert_eq!(apps.iter().map(|app| stage.serving(app)).sum::<usize>(), 8);

    apps.iter().for_each(|app| stage.remove_hold(Hold::Start, app));
    drain.ends("done");
    stage.catch_up();
    wait::until("all are whole", || apps.iter().all(|app| stage.serving(app) == 3));
    assert!(apps.iter().all(|app| stage.fewest_serving(app) >= 2 && stage.pods(app).len() == 6));
}

#[test]
fn not_when_the_request_says_never() {
    assert_simply_evicted(&Stage::with([web(1)]), json!({"replace_first": "never"}));
}

#[test]
fn not_when_the_pod_opts_out() {
    is_not_replaced_first(web(1).annotation("ebbtide/replace-first", "false"));
}

#[test]
fn not_with_the_strategy_recreate() {
    is_not_replaced_first(web(1).spec(json!({"strategy": {"type": "Recreate"}})));
}

#[test]
fn not_with_a_max_surge_of_zero() {
    is_not_replaced_first(web(1).spec(surge(0)));
}

fn with_claim(mode: &str) -> Stage {
    let stage = Stage::with([]);
    let volume = stage.add_claim("data", json!({"accessModes": [mode], "nfs": {"server": "nas", "path": "/"}}));
    stage.spare.cordon();
    stage.run([web(1).pod_spec(json!({"volumes": [volume]}))]);
    stage.spare.uncordon();
    stage
}

#[test]
fn not_with_a_read_write_once_claim() {
    assert_simply_evicted(&with_claim("ReadWriteOnce"), json!({}));
}

#[test]
fn a_read_write_many_claim_is_no_obstacle() {
    assert_replaced_first(&with_claim("ReadWriteMany"), json!({}));
}

#[test]
fn not_during_a_rollout() {
    let stage = Stage::with([web(1)]);
    stage.hold(Hold::Start, "web");
    stage.node.cordon();
    change_template(&stage);
    wait::until("the rollout has begun", || stage.pods("web").len() == 2);
    assert_simply_evicted(&stage, json!({}));
}

#[test]
fn not_while_the_replica_set_cannot_create_pods() {
    let stage = Stage::with([web(1)]);
    stage.limit_pods(1);
    stage.edit_deployment("web", json!({"replicas": 2}));
    wait::until("the failure shows", || {
        stage.api().get(&stage.deployment_path("web")).ok()["status"]
            .to_string()
            .contains("ReplicaFailure")
    });
    stage.drain().is_blocked_by("keep_serving", &["web"]);
    assert_eq!(pod_patches(&stage), 0);
}

#[test]
fn not_a_pod_that_is_pinned_to_the_node() {
    let stage = Stage::with([]);
    stage.run([web(1).pod_spec(json!({"nodeSelector": {"kubernetes.io/hostname": stage.node.name()}}))]);
    assert_simply_evicted(&stage, json!({}));
}

#[test]
fn not_a_pod_that_tolerates_the_cordon() {
    let stage = Stage::with([web(1).pod_spec(json!({"tolerations": [{"operator": "Exists"}]}))]);
    assert_simply_evicted(&stage, json!({"pods": {"tolerating": "evict"}}));
}

#[test]
fn not_a_pod_that_a_service_selects_by_hash() {
    let mut stage = Stage::unstarted([web(1)]);
    stage.add_service("web", json!({"selector": {HASH: hash(&stage)}}));
    stage.start();
    assert_simply_evicted(&stage, json!({}));
}

#[test]
fn not_a_pod_that_a_budget_selects_by_hash() {
    let stage = Stage::with([web(1)]);
    stage.add_budget("web", "web", json!({"maxUnavailable": 1, "selector": {"matchLabels": {HASH: hash(&stage)}}}));
    assert_simply_evicted(&stage, json!({}));
}

#[test]
fn not_a_pod_that_a_network_policy_selects_by_hash() {
    let mut stage = Stage::unstarted([web(1)]);
    let policy = json!({"metadata": {"name": "web"}, "spec": {"podSelector": {"matchLabels": {HASH: hash(&stage)}}}});
    stage
        .api()
        .post(&format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", stage.name()), &policy)
        .ok();
    stage.start();
    assert_simply_evicted(&stage, json!({}));
}

fn spread(topology: &str, keys: &[&str]) -> App {
    web(1).pod_spec(json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": topology, "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": keys,
    }]}))
}

fn repelling(topology: &str) -> App {
    let term = json!({"topologyKey": topology, "labelSelector": {"matchLabels": {"app": "web"}}});
    web(1)
        .pod_spec(json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}))
}

#[test]
fn not_where_a_zone_spread_counts_the_old_pod() {
    is_not_replaced_first(spread(ZONE, &[]));
}

#[test]
fn a_zone_spread_by_hash_is_no_obstacle() {
    assert_replaced_first(&Stage::with([spread(ZONE, &[HASH])]), json!({}));
}

#[test]
fn not_where_the_old_pod_repels_its_replacement_from_the_zone() {
    is_not_replaced_first(repelling(ZONE));
}

#[test]
fn anti_affinity_by_hostname_is_no_obstacle() {
    assert_replaced_first(&Stage::with([repelling("kubernetes.io/hostname")]), json!({}));
}

#[track_caller]
fn is_overruled_only_by_always(budget: Value) {
    let stage = Stage::with([web(1)]);
    stage.add_budget("web", "web", budget);
    let drain = stage.drain();
    drain.is_blocked_by("budget_never_allows", &["web"]);
    drain.cancel();
    drain.ends("cancelled");
    assert_eq!(pod_patches(&stage), 0);
    assert_replaced_first(&stage, json!({"replace_first": "always"}));
}

#[test]
fn not_under_max_unavailable_zero_unless_always() {
    is_overruled_only_by_always(json!({"maxUnavailable": 0}));
}

#[test]
fn not_under_min_available_of_all_unless_always() {
    is_overruled_only_by_always(json!({"minAvailable": "100%"}));
}
