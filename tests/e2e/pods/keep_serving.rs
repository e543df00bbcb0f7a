//! No PodDisruptionBudget is not consent to an outage.

use ebbtide_sandbox::{App, Drain, Hold};
use serde_json::{Value, json};

use crate::support::{Stage, amend, assert_mentions, db};

/// Drains while no replacement of `app` can start, and checks that `stops` pods go before the rule holds the rest.
#[track_caller]
fn held_drain(stage: &Stage, app: &str, mut options: Value, stops: usize) -> Drain {
    options["replace_first"] = json!("never");
    stage.hold(Hold::Start, app);
    let drain = stage.drain_with(options);
    stage.wait_for_stops(app, stops);
    drain.is_blocked_by("keep_serving", &[app]);
    stage.give_the_server_a_turn();
    assert_eq!(stage.stopped(app).len(), stops);
    drain
}

#[track_caller]
fn keeps(app: App, options: Value, fewest: usize) {
    let stage = Stage::with([app]);
    let drain = held_drain(&stage, "web", options, stage.serving("web") - fewest);
    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    stage.catch_up();
    stage.assert_empty();
    assert_eq!(stage.fewest_serving("web"), fewest);
}

#[test]
fn a_deployment_keeps_half_of_its_replicas_rounded_up() {
    keeps(App::deployment("web", 5), json!({}), 3);
}

#[test]
fn a_replica_set_keeps_the_share_that_was_asked_for() {
    keeps(App::replica_set("web", 4), json!({"keep_serving": "75%"}), 3);
}

#[test]
fn a_replication_controller_keeps_half_of_its_replicas() {
    keeps(App::replication_controller("web", 4), json!({}), 2);
}

#[test]
fn a_stateful_set_loses_one_pod_at_a_time() {
    keeps(App::stateful_set("web", 4), json!({}), 3);
}

#[test]
fn zero_percent_lifts_both_rules() {
    let stage = Stage::with([App::deployment("web", 3), db(3)]);
    stage.hold(Hold::Start, "web");
    stage.hold(Hold::Start, "db");
    let drain = stage.drain_with(json!({"keep_serving": "0%"}));
    drain.ends("done");
    stage.assert_empty();
    assert!(drain.events_of("detach_requested").is_empty());
}

#[test]
fn unready_pods_go_freely() {
    let stage = Stage::with([App::deployment("web", 3).never_ready(), db(3).never_ready()]);
    let drain = stage.drain();
    drain.ends("done");
    stage.assert_empty();
    assert!(drain.events_of("detach_requested").is_empty());
}

#[test]
fn a_lone_replica_that_cannot_be_replaced_first_is_evicted() {
    let stage = Stage::with([App::replica_set("web", 1), db(1)]);
    stage.hold(Hold::Start, "web");
    stage.hold(Hold::Start, "db");
    stage.drain().ends("done");
    stage.assert_empty();
}

#[test]
fn two_drains_share_one_allowance() {
    let stage = Stage::with([]);
    let spread = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": "web"}}});
    stage.run([App::replica_set("web", 2).pod_spec(json!({"topologySpreadConstraints": [spread]}))]);
    assert_eq!((stage.node.pods().len(), stage.spare.pods().len()), (1, 1));
    stage.spare.cordon();
    stage.add_node("third");
    stage.hold(Hold::Start, "web");
    let (first, second) = (stage.drain(), stage.drain_with(json!({"nodes": [stage.spare.name()]})));
    stage.wait_for_stops("web", 1);
    stage.give_the_server_a_turn();
    assert_eq!(stage.stopped("web").len(), 1);

    stage.remove_hold(Hold::Start, "web");
    first.ends("done");
    second.ends("done");
    stage.catch_up();
    assert_eq!(stage.fewest_serving("web"), 1);
}

#[test]
fn the_rule_is_kept_across_kills() {
    let mut stage = Stage::with([App::replica_set("web", 6).starts_in("500ms"), db(3).starts_in("500ms")]);
    let drain = stage.drain();
    for stops in [1, 4] {
        stage.wait_for_stops("web", stops);
        stage.server.kill();
        stage.start();
    }
    drain.ends("done");
    stage.catch_up();
    // A kill can spread the evictions out, so the whole allowance need not be in use at any one time.
    assert!(stage.fewest_serving("web") >= 3, "web fell to {}", stage.fewest_serving("web"));
    assert_eq!(stage.fewest_serving("db"), 2);
    stage.assert_history_is_whole(&drain);
}

#[test]
fn the_error_of_a_timeout_names_the_blocker() {
    let stage = Stage::with([db(2)]);
    stage.hold(Hold::Start, "db");
    let drain = stage.drain();
    drain.is_blocked_by("keep_serving", &["db-1"]);
    amend(&stage, &drain, json!({"timeout": "3s"})).ok();
    assert_mentions(&drain.ends("failed")["error"], &["timeout", "must keep 1", "db-1"]);
}
