//! A workload without a PodDisruptionBudget keeps part of its replicas serving.

use ebbtide_sandbox::{App, Drain, Hold};
use serde_json::{Value, json};

use crate::support::{Stage, db};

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
fn assert_keeps(app: App, options: Value, fewest: usize) {
    let stage = Stage::with([app]);
    let drain = held_drain(&stage, "web", options, stage.serving("web") - fewest);
    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    stage.catch_up();
    stage.assert_empty();
    assert_eq!(stage.fewest_serving("web"), fewest);
}

#[test]
fn a_replica_set_keeps_the_share_that_was_asked_for() {
    assert_keeps(App::replica_set("web", 4), json!({"keep_serving": "75%"}), 3);
}

#[test]
fn a_replication_controller_keeps_half_of_its_replicas() {
    assert_keeps(App::replication_controller("web", 4), json!({}), 2);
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
