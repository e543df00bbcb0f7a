//! Which pods go, stay, are waited for, or refuse the request.

use ebbtide_sandbox::{App, Drain, Hold, text, wait};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::{SAFE_TO_EVICT, Stage, assert_mentions, column, db, movable, problem, time};

const CLUSTER_API: &str = "cluster.x-k8s.io/drain";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

fn tolerating(app: App) -> App {
    let toleration = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"});
    app.pod_spec(json!({"tolerations": [toleration]}))
}

fn with_volume(name: &str, volume: Value) -> App {
    App::stateful_set(name, 1).pod_spec(json!({"volumes": [volume]}))
}

fn with_scratch(name: &str) -> App {
    with_volume(name, json!({"name": "scratch", "emptyDir": {}}))
}

/// A pod whose controller is of a kind that Ebbtide does not know.
fn operated(stage: &Stage, name: &str) -> App {
    App::pod(name)
        .controlled_by(&stage.api().post(&stage.path("configmaps"), &json!({"metadata": {"name": name}})).ok())
}

/// A claim whose volume can be used only on nodes with this label.
fn claim_bound_to(stage: &Stage, label: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": label, "operator": "In", "values": [value]}]});
    let source = json!({"driver": "disk.sandbox.test", "volumeHandle": stage.name()});
    stage.add_claim("data", json!({"csi": source, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}))
}

/// The first pod of each app is untouched, and listed as left with a reason.
#[track_caller]
fn assert_left(stage: &Stage, drain: &Drain, apps: &[&str]) {
    let listed = drain.pods();
    for app in apps {
        stage.assert_untouched(app);
        let uid = stage.pods(app).remove(0).uid;
        let pod = listed
            .iter()
            .find(|pod| pod["uid"] == uid)
            .unwrap_or_else(|| panic!("{app} is not listed"));
        assert!(pod["state"] == "left" && !pod["reason"].is_null(), "{pod}");
    }
}

/// Asks for a drain that must be refused, and returns the refused pods in order of name.
#[track_caller]
fn refused(stage: &Stage, options: Value) -> Vec<Value> {
    let mut pods = problem(stage.ask(options), 422, "pods_refused")["pods"].as_array().unwrap().clone();
    pods.sort_by_key(|pod| text(&pod["name"]));
    pods
}

#[test]
fn pods_that_belong_to_the_node_or_have_finished_stay() {
    let stage =
        Stage::with([App::daemon_set("agent"), App::pod("finished"), App::pod("skipped").label(CLUSTER_API, "skip")]);
    stage.finish("finished");
    stage.place([
        App::pod("mirror").annotation("kubernetes.io/config.mirror", "digest"),
        App::pod("static").controlled_by(&stage.node.read()),
    ]);
    let drain = stage.drain();
    drain.ends("done");
    assert_left(&stage, &drain, &["agent", "finished", "skipped", "mirror", "static"]);
}

#[test]
fn pods_outside_the_pod_selector_stay_and_refuse_nothing() {
    let stage = Stage::with([db(1).label("tier", "data"), App::pod("other").label("tier", "web"), App::pod("plain")]);
    let drain = stage.drain_with(json!({"pod_selector": "tier in (data, cache), !pinned"}));
    drain.ends("done");
    assert_eq!(stage.node.pods(), ["other", "plain"]);
    assert_left(&stage, &drain, &["other", "plain"]);
}

#[test]
fn a_pod_that_tolerates_the_cordon_stays_and_is_not_refused_for_another_reason() {
    let anywhere = App::pod("anywhere").pod_spec(json!({"tolerations": [{"operator": "Exists"}]}));
    let stage = Stage::with([tolerating(with_scratch("sticky")), anywhere]);
    let drain = stage.drain();
    drain.ends("done");
    assert_left(&stage, &drain, &["sticky", "anywhere"]);
}

#[test]
fn a_tolerating_pod_is_evicted_once_on_request_and_its_successor_stays() {
    let stage = Stage::with([db(1)]);
    stage.place([tolerating(App::stateful_set("sticky", 1))]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain_with(json!({"pods": {"tolerating": "evict"}}));
    wait::until("the pod has come back", || stage.pods("sticky").get(1).is_some_and(|pod| pod.serving));
    stage.remove_hold(Hold::Stop, "db");

    drain.ends("done");
    stage.assert_answers("sticky", &[201]);
    assert_eq!(stage.node.pods(), ["sticky-0"]);
}

#[test]
fn protected_pods_are_waited_for_until_they_finish_while_the_others_go() {
    let protected = [
        ("unsafe", App::job("unsafe").annotation(SAFE_TO_EVICT, "false")),
        ("batch", App::job("batch").annotation(SAFE_TO_EVICT, "on-completion")),
        ("render", App::job("render").annotation(DO_NOT_DISRUPT, "true")),
        ("young", App::job("young").annotation(DO_NOT_DISRUPT, "1h")),
        ("backup", App::job("backup").label(CLUSTER_API, "wait-completed")),
    ];
    let stage = Stage::with(protected.iter().map(|(_, app)| app.clone()).chain([db(1)]));
    let drain = stage.drain();
    drain.records("pod_gone");
    drain.is_blocked_by("waiting_for_pod", &[]);

    for (app, _) in &protected {
        assert_eq!(drain.read()["state"], "running");
        stage.finish(app);
    }
    drain.ends("done");
    protected.iter().for_each(|(app, _)| stage.assert_untouched(app));
}

#[test]
fn a_pod_that_is_protected_for_a_while_goes_when_that_is_over() {
    let stage = Stage::with([db(1).annotation(DO_NOT_DISRUPT, "8s")]);
    let started = time(&stage.pods("db")[0].object["status"]["startTime"]);
    stage.drain().ends("done");
    assert!(stage.account.wait_for_evictions(1)[0].received >= started + SignedDuration::from_secs(8));
}

#[test]
fn a_pod_goes_once_its_owner_lifts_the_protection() {
    let stage = Stage::with([db(1).annotation(DO_NOT_DISRUPT, "true")]);
    let drain = stage.drain();
    drain.is_blocked_by("waiting_for_pod", &["db-0"]);
    stage
        .api()
        .patch(&stage.path("pods/db-0"), &json!({"metadata": {"annotations": {DO_NOT_DISRUPT: null}}}))
        .ok();
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn pods_whose_loss_is_for_good_refuse_the_request_until_it_names_their_fate() {
    let stage = Stage::with([App::pod("bare"), with_scratch("cache"), db(1)]);
    let disk = claim_bound_to(&stage, "kubernetes.io/hostname", stage.node.name());
    stage.run([with_volume("disk", disk)]);

    let pods = refused(&stage, json!({}));
    assert_eq!(column(&pods, "name"), ["bare", "cache-0", "disk-0"]);
    for (pod, field) in pods.iter().zip(["unreplicated", "local_storage", "local_volume"]) {
        assert_mentions(pod, &[field]);
    }
    assert_eq!(column(&refused(&stage, json!({"pods": {"local_storage": "evict"}})), "name"), ["bare", "disk-0"]);
    assert!(stage.account.writes().is_empty());
    assert!(stage.server.api().list("/v1/drains", 10).is_empty());

    let fates = json!({"unreplicated": "leave", "local_storage": "evict", "local_volume": "evict"});
    stage.drain_with(json!({"pods": fates})).ends("done");
    assert_eq!(stage.node.pods(), ["bare"]);
}

#[test]
fn storage_that_is_expendable_or_can_move_refuses_nothing() {
    let stage = Stage::with([
        with_volume("memory", json!({"name": "scratch", "emptyDir": {"medium": "Memory"}})),
        with_volume("meshed", json!({"name": "istio-data", "emptyDir": {}})),
        with_scratch("named").annotation(&format!("{SAFE_TO_EVICT}-local-volumes"), "logs, scratch"),
        with_scratch("safe").annotation(SAFE_TO_EVICT, "true"),
    ]);
    let zone = "topology.kubernetes.io/zone";
    stage.node.set_label(zone, "north");
    stage.run([with_volume("zonal", claim_bound_to(&stage, zone, "north"))]);
    stage.spare.set_label(zone, "north");

    stage.drain().ends("done");
    stage.assert_empty();
}

#[test]
fn the_pods_of_jobs_and_operators_go_unless_the_request_says_otherwise() {
    let stage = Stage::with([App::job("report")]);
    stage.place([operated(&stage, "primary")]);

    let pods = refused(&stage, json!({"pods": {"job": "refuse", "custom_controller": "refuse"}}));
    assert_eq!(pods.len(), 2);
    assert_mentions(&pods[0], &["primary", "custom_controller"]);
    assert_mentions(&pods[1], &["report", "job"]);

    stage.drain().ends("done");
    stage.assert_empty();
}

#[test]
fn safe_to_evict_lifts_the_classes_that_guess_at_a_pods_worth() {
    let stage = Stage::with([movable("bare"), App::job("report").annotation(SAFE_TO_EVICT, "true")]);
    stage.place([operated(&stage, "primary").annotation(SAFE_TO_EVICT, "true")]);
    stage
        .drain_with(json!({"pods": {"job": "refuse", "custom_controller": "refuse"}}))
        .ends("done");
    stage.assert_empty();
}

#[test]
fn the_strictest_class_of_a_pod_decides() {
    let stage = Stage::with([App::pod("both").annotation(DO_NOT_DISRUPT, "true")]);
    assert_eq!(column(&refused(&stage, json!({"pods": {"protected": "leave"}})), "name"), ["both"]);

    let leaving = stage.drain_with(json!({"pods": {"unreplicated": "leave"}}));
    leaving.ends("done");
    assert_left(&stage, &leaving, &["both"]);

    let waiting = stage.drain_with(json!({"pods": {"unreplicated": "evict"}}));
    waiting.is_blocked_by("waiting_for_pod", &["both"]);
    waiting.cancel();
    waiting.ends("cancelled");
    stage.assert_untouched("both");

    stage
        .drain_with(json!({"pods": {"unreplicated": "evict", "protected": "evict"}}))
        .ends("done");
    stage.assert_empty();
}

#[test]
fn a_pod_that_is_terminating_already_is_waited_for_and_not_refused() {
    let stage = Stage::with([App::pod("leaving")]);
    stage.hold(Hold::Stop, "leaving");
    stage.api().delete(&stage.path("pods/leaving")).ok();
    let drain = stage.drain();

    drain.is_blocked_by("terminating", &["leaving"]);
    stage.remove_hold(Hold::Stop, "leaving");
    drain.ends("done");
    stage.assert_empty();
    assert!(stage.answers("leaving").is_empty());
}

#[test]
fn a_pod_whose_kubelet_is_silent_is_reported_as_unconfirmed_and_never_forced() {
    let stage = Stage::with([db(1).pod_spec(json!({"terminationGracePeriodSeconds": 1}))]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain_with(json!({"stuck_timeout": "2s"}));
    drain.ends("done");

    assert_eq!(drain.pod_states()["db-0"], "unconfirmed");
    let due = time(&stage.api().get(&stage.path("pods/db-0")).ok()["metadata"]["deletionTimestamp"]);
    assert!(time(&drain.records("done")["time"]) >= due + SignedDuration::from_secs(2));
    assert!(stage.account.writes().iter().all(|write| write.resource != "pods"));
}

/// A kubelet reports a stopped pod as finished, so that is how a pod held by a finalizer looks.
#[test]
fn a_finalizer_that_holds_an_evicted_pod_is_named_and_never_stripped() {
    let stage = Stage::with([movable("held").pod_metadata(json!({"finalizers": ["sandbox.test/backup"]}))]);
    let drain = stage.drain();
    wait::until("the pod has stopped", || stage.pods("held")[0].phase() == "Succeeded");
    stage.give_the_server_a_turn();

    drain.is_blocked_by("terminating", &["held", "sandbox.test/backup"]);
    assert_eq!(stage.node.pods(), ["held"]);
    stage
        .api()
        .patch(&stage.path("pods/held"), &json!({"metadata": {"finalizers": null}}))
        .ok();
    drain.ends("done");
    assert_eq!(drain.pod_states()["held"], "gone");
}
