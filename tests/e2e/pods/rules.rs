//! The real fields that decide which pods go. The domain's tests cover the rules themselves.

use ebbtide_sandbox::{App, Drain, Hold, text, wait};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::{SAFE_TO_EVICT, Stage, ZONE, assert_mentions, column, db, movable, planned_pod, problem, time};

const CLUSTER_API: &str = "cluster.x-k8s.io/drain";
const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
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
fn every_field_that_a_pod_rule_relies_on_is_read() {
    let stage = Stage::with([]);
    let local_volumes = format!("{SAFE_TO_EVICT}-local-volumes");
    stage.node.set_label(ZONE, "north");
    let (goes, protected) = (["evict", "replicated"], ["wait", "protected"]);
    let table = [
        ("sticky", tolerating(App::stateful_set("sticky", 1)), ["evict", "tolerating"]),
        (
            "anywhere",
            movable("anywhere").pod_spec(json!({"tolerations": [{"operator": "Exists"}]})),
            ["evict", "tolerating"],
        ),
        ("pinned", with_scratch("pinned").on(&stage.node), ["leave", "pinned"]),
        ("local", App::job("local").on(&stage.node), ["leave", "pinned"]),
        ("fragile", App::job("fragile").spec(json!({"backoffLimit": 0})), ["wait", "last_retry"]),
        ("unsafe", App::job("unsafe").annotation(SAFE_TO_EVICT, "false"), protected),
        ("batch", App::job("batch").annotation(SAFE_TO_EVICT, "on-completion"), protected),
        ("render", App::job("render").annotation(DO_NOT_DISRUPT, "true"), protected),
        ("young", App::job("young").annotation(DO_NOT_DISRUPT, "1h"), protected),
        ("backup", App::job("backup").label(CLUSTER_API, "wait-completed"), protected),
        ("aged", App::job("aged").annotation(DO_NOT_DISRUPT, "1s"), ["evict", "job"]),
        ("report", App::job("report"), ["evict", "job"]),
        ("daemon", operated(&stage, "daemon").annotation(DAEMON_SET_POD, "true"), ["leave", "daemon_set"]),
        ("primary", operated(&stage, "primary"), ["evict", "custom_controller"]),
        ("leaving", App::pod("leaving"), ["wait", "terminating"]),
        ("movable", movable("movable"), goes),
        ("memory", with_volume("memory", json!({"name": "scratch", "emptyDir": {"medium": "Memory"}})), goes),
        ("meshed", with_volume("meshed", json!({"name": "istio-data", "emptyDir": {}})), goes),
        ("named", with_scratch("named").annotation(&local_volumes, "logs, scratch"), goes),
        ("safe", with_scratch("safe").annotation(SAFE_TO_EVICT, "true"), goes),
        ("zonal", with_volume("zonal", claim_bound_to(&stage, ZONE, "north")), goes),
    ];
    // The spare node lacks this label, so every pod runs on the node.
    let on_the_node = json!({"nodeSelector": {ZONE: "north"}});
    stage.run(table.iter().map(|(_, app, _)| app.clone().pod_spec(on_the_node.clone())));
    stage.hold(Hold::Stop, "leaving");
    stage.api().delete(&stage.path("pods/leaving")).ok();

    let verdict = |plan: &Value, app| ["action", "reason"].map(|field| text(&planned_pod(&stage, plan, app)[field]));
    let plan = wait::until_some("the protection of one second is over", || {
        Some(stage.plan(json!({}))).filter(|plan| verdict(plan, "aged")[0] == "evict")
    });
    for (app, _, expected) in table {
        assert_eq!(verdict(&plan, app), expected, "{app}");
    }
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
fn a_tolerating_pod_is_evicted_once_and_a_successor_that_comes_back_is_named() {
    let stage = Stage::with([db(1)]);
    let here = json!({"nodeSelector": {"kubernetes.io/hostname": stage.node.name()}});
    stage.run([tolerating(App::stateful_set("sticky", 1)).pod_spec(here)]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    wait::until("the pod has come back", || stage.pods("sticky").get(1).is_some_and(|pod| pod.serving));
    stage.remove_hold(Hold::Stop, "db");

    assert_eq!(drain.ends("done")["warnings"][0]["code"], "successor_left");
    stage.assert_answers("sticky", &[201]);
    assert_eq!(stage.node.pods(), ["sticky-0"]);
}

#[test]
fn a_pod_that_is_put_back_by_node_name_stays_and_one_that_is_bound_late_goes() {
    let stage = Stage::with([db(1)]);
    let operator = stage
        .api()
        .post(&stage.path("configmaps"), &json!({"metadata": {"name": "operator"}}))
        .ok();
    let pod = |name, spec| App::pod(name).controlled_by(&operator).pod_spec(spec);
    let by_name = json!({"nodeName": stage.node.name()});
    stage.run([pod("first", by_name.clone())]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_stops("first", 1);

    stage.create(&pod("second", by_name));
    stage.create(&pod("late", json!({"schedulerName": "none"})));
    let binding = json!({"metadata": {"name": "late"}, "target": {"name": stage.node.name()}});
    stage.api().post(&stage.path("pods/late/binding"), &binding).ok();
    stage.remove_hold(Hold::Stop, "db");

    assert_mentions(&drain.ends("done")["warnings"], &["successor_left", "second"]);
    assert_eq!(stage.node.pods(), ["second"]);
}

#[test]
fn pods_whose_loss_is_permanent_refuse_the_request_until_it_says_what_to_do() {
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

    let actions = json!({"unreplicated": "leave", "local_storage": "evict", "local_volume": "evict"});
    stage.drain_with(json!({"pods": actions})).ends("done");
    assert_eq!(stage.node.pods(), ["bare"]);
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
