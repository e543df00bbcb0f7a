//! A Deployment's pod serves until its replacement is Available, unless that would do harm.

use ebbtide_sandbox::{App, Hold, text, wait};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::{DETACHED, HASH, Stage, ZONE, change_template, detached, planned_pod, surging_drain, time, web};

fn pod_patches(stage: &Stage) -> usize {
    stage.account.writes().iter().filter(|request| request.resource == "pods").count()
}

fn hash(stage: &Stage, app: &str) -> String {
    text(&stage.pods(app)[0].object["metadata"]["labels"][HASH])
}

fn spread_over_zones(name: &str, keys: &[&str]) -> App {
    App::deployment(name, 1).pod_spec(json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": name}}, "matchLabelKeys": keys,
    }]}))
}

fn repelling(name: &str, topology: &str) -> App {
    let term = json!({"topologyKey": topology, "labelSelector": {"matchLabels": {"app": name}}});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    App::deployment(name, 1).pod_spec(json!({"affinity": affinity}))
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

#[test]
fn a_lone_replica_moves_with_no_outage_and_its_deployment_is_never_edited() {
    let stage = Stage::with([web(1)]);
    assert_replaced_first(&stage, json!({}));
    assert_eq!(stage.api().get(&stage.deployment_path("web")).ok()["metadata"]["generation"], 1);
}

#[test]
fn a_detached_pod_loses_its_hash_and_has_its_deployment_as_controller() {
    let stage = Stage::with([web(1)]);
    let hash = hash(&stage, "web");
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
    let ready = conditions
        .as_array()
        .unwrap()
        .iter()
        .find(|condition| condition["type"] == "Ready")
        .unwrap();
    let available = time(&ready["lastTransitionTime"]) + SignedDuration::from_secs(4);
    assert!(stage.account.wait_for_evictions(1)[0].received >= available);
}

#[test]
fn under_a_shared_budget_each_pod_waits_for_a_replacement_of_its_own() {
    let apps = ["api", "cart", "web"];
    let stage = Stage::with(apps.map(|name| App::deployment(name, 1).label("tier", "shop")));
    stage.add_budget("shop", "web", json!({"maxUnavailable": 1, "selector": {"matchLabels": {"tier": "shop"}}}));
    for app in apps {
        stage.hold(Hold::Start, app);
    }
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

    for app in apps {
        stage.remove_hold(Hold::Start, app);
    }
    drain.ends("done");
    stage.catch_up();
    assert_eq!(apps.map(|app| stage.fewest_serving(app)), [1; 3]);
}

#[test]
fn every_field_that_rules_out_replace_first_is_read() {
    let stage = Stage::with([]);
    let app = |name| App::deployment(name, 1);
    let with_claim = |name, mode| {
        let volume = stage.add_claim(name, json!({"accessModes": [mode], "nfs": {"server": "nas", "path": "/"}}));
        app(name).pod_spec(json!({"volumes": [volume]}))
    };
    let pinned = json!({"nodeSelector": {"kubernetes.io/hostname": stage.node.name()}});
    let table = [
        ("opted", app("opted").annotation("ebbtide/replace-first", "false"), Some("opted_out")),
        ("recreated", app("recreated").spec(json!({"strategy": {"type": "Recreate"}})), Some("no_surge")),
        ("tight", app("tight").spec(surge(0)), Some("no_surge")),
        ("exclusive", with_claim("exclusive", "ReadWriteOnce"), Some("exclusive_volume")),
        ("shared", with_claim("shared", "ReadWriteMany"), None),
        ("web", app("web"), Some("rollout")),
        ("pinned", app("pinned").pod_spec(pinned), Some("pinned")),
        ("sticky", app("sticky").pod_spec(json!({"tolerations": [{"operator": "Exists"}]})), None),
        ("served", app("served"), Some("selected_by_hash")),
        ("guarded", app("guarded"), Some("selected_by_hash")),
        ("spread", spread_over_zones("spread", &[]), Some("spread")),
        ("hashed", spread_over_zones("hashed", &[HASH]), None),
        ("repelling", repelling("repelling", ZONE), Some("spread")),
    ];
    // With only one node in the scene, even the pod that tolerates a cordon runs on that node.
    stage.spare.delete();
    stage.run(table.iter().map(|(_, app, _)| app.clone()));
    stage.add_node("fresh");
    stage.add_service("served", json!({"selector": {HASH: hash(&stage, "served")}}));
    let by_hash = json!({"matchLabels": {HASH: hash(&stage, "guarded")}});
    stage.add_budget("guarded", "guarded", json!({"maxUnavailable": 1, "selector": by_hash}));
    stage.hold(Hold::Start, "web");
    change_template(&stage);
    wait::until("the rollout has begun", || stage.pods("web").len() == 2);

    let plan = stage.plan(json!({}));
    for (app, _, obstacle) in table {
        assert_eq!(planned_pod(&stage, &plan, app)["not_replaced_first"].as_str(), obstacle, "{app}");
    }
}

#[test]
fn match_label_keys_and_device_claims_are_read_where_the_cluster_has_them() {
    let stage = Stage::with([]);
    let term =
        json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "keyed"}}, "matchLabelKeys": [HASH]});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let claims = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
    stage.spare.delete();
    stage.run([App::deployment("keyed", 1).pod_spec(json!({"affinity": affinity}))]);
    // No driver allocates the claim, so only a binding by hand gets this pod onto the node.
    stage.create(&App::deployment("gpu", 1).pod_spec(json!({"resourceClaims": claims, "schedulerName": "none"})));
    let pod = wait::until_some("the pod exists", || stage.pods("gpu").pop());
    let binding = json!({"metadata": {"name": pod.name}, "target": {"name": stage.node.name()}});
    stage.api().post(&format!("{}/binding", pod.path()), &binding).ok();
    wait::until("the pod serves", || stage.serving("gpu") == 1);
    stage.add_node("fresh");
    // A cluster without Dynamic Resource Allocation drops the field.
    let template = stage.api().get(&stage.deployment_path("gpu")).ok()["spec"]["template"].take();
    let of_gpu = (!template["spec"]["resourceClaims"].is_null()).then_some("device_claim");

    let plan = stage.plan(json!({}));
    assert_eq!(planned_pod(&stage, &plan, "keyed")["not_replaced_first"], "spread");
    assert_eq!(planned_pod(&stage, &plan, "gpu")["not_replaced_first"].as_str(), of_gpu);
}

#[test]
fn not_a_pod_that_a_network_policy_selects_by_hash() {
    let mut stage = Stage::unstarted([web(1)]);
    let policy =
        json!({"metadata": {"name": "web"}, "spec": {"podSelector": {"matchLabels": {HASH: hash(&stage, "web")}}}});
    stage
        .api()
        .post(&format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", stage.name()), &policy)
        .ok();
    stage.start();

    // No replacement can start, so the drain ends only if it does not wait for one.
    let pod = stage.pods("web").remove(0);
    stage.hold(Hold::Start, "web");
    stage.drain().ends("done");
    stage.assert_answers(&pod.name, &[201]);
    assert_eq!(pod_patches(&stage), 0);
}

#[test]
fn anti_affinity_by_hostname_is_no_obstacle() {
    assert_replaced_first(&Stage::with([repelling("web", "kubernetes.io/hostname")]), json!({}));
}

#[track_caller]
fn assert_overruled_only_by_always(budget: Value) {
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
    assert_overruled_only_by_always(json!({"maxUnavailable": 0}));
}

#[test]
fn not_under_min_available_of_all_unless_always() {
    assert_overruled_only_by_always(json!({"minAvailable": "100%"}));
}
