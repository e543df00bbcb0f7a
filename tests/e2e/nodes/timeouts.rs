//! When a node's clock stands, and what happens when it runs out.

use std::time::Duration;

use ebbtide_sandbox::{Drain, Hold, Node, wait};
use serde_json::{Value, json};

use crate::support::{
    Stage, amend, assert_mentions, db, fleet, frozen_db, let_go, names, pause, resume, spread, wait_until_unmarked,
};

/// Lets `time` pass on the server's own clock.
#[track_caller]
fn outlast(stage: &Stage, time: &str) {
    let node = stage.add_node_with("timer", json!({"spec": {"unschedulable": true}}));
    stage.drain_with(json!({"nodes": [node.name()], "settle": time})).ends("done");
}

/// Nodes with one pod of `db` each, under a budget that lets one go at a time.
fn sharing_a_budget(stage: &Stage, size: usize, start: &str) -> Vec<Node> {
    let mut nodes = vec![stage.node.clone(), stage.spare.clone()];
    nodes.extend((2..size).map(|number| stage.add_node(&format!("old-{number}"))));
    stage.run([spread(db(size).starts_in(start), "db")]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    stage.add_node("fresh");
    nodes
}

/// A drain in which one node queues behind the other, whose pod's replacement does not start.
#[track_caller]
fn queueing_drain(stage: &Stage, mut options: Value) -> Drain {
    options["nodes"] = json!(names(&sharing_a_budget(stage, 2, "0s")));
    stage.hold(Hold::Start, "db");
    let drain = stage.drain_with(options);
    drain.records("clock_stopped");
    drain
}

#[test]
fn the_clock_stands_in_a_pause() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"]);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "timeout": "8s", "settle": "0s"}));
    stage.wait_for_stops(pool[0].name(), 1);
    pause(&drain);
    outlast(&stage, "8s");
    resume(&drain);
    let_go(&stage, &pool);
    drain.ends("done");
}

#[test]
fn the_clock_stands_in_the_queue_at_a_budget_that_keeps_recovering() {
    let stage = Stage::with([]);
    let pool = sharing_a_budget(&stage, 6, "2s");
    // The last node's turn comes after five starts, so past its timeout.
    let drain = stage.drain_with(json!({"nodes": names(&pool), "timeout": "9s"}));
    drain.ends("done");
    assert!(drain.events_of("clock_stopped").len() >= 5);
    assert_eq!(stage.fewest_serving("db"), 5);
}

#[test]
fn the_clock_runs_out_once_the_budget_stops_recovering() {
    let stage = Stage::with([]);
    let drain = queueing_drain(&stage, json!({}));
    wait::until("the first node is done", || drain.read()["progress"]["nodes"]["done"] == 1);
    amend(&stage, &drain, json!({"timeout": "3s"})).ok();
    let ended = drain.ends("failed");
    assert_mentions(&ended["error"], &["timeout", "/db"]);
    assert_eq!([&ended["progress"]["nodes"]["done"], &ended["progress"]["nodes"]["failed"]], [1, 1]);
}

#[test]
fn a_pause_does_not_count_as_time_in_which_a_budget_failed_to_recover() {
    let stage = Stage::with([]);
    let drain = queueing_drain(&stage, json!({"timeout": "8s"}));
    pause(&drain);
    outlast(&stage, "8s");
    resume(&drain);
    stage.remove_hold(Hold::Start, "db");
    drain.ends("done");
}

#[test]
fn a_failed_node_stays_cordoned_by_default() {
    let stage = frozen_db();
    stage.drain_with(json!({"timeout": "3s"})).ends("failed");
    assert!(stage.node.is_cordoned() && stage.stopped("db").is_empty());
}

#[test]
fn on_failure_uncordon_hands_a_failed_node_back() {
    let stage = frozen_db();
    stage.drain_with(json!({"timeout": "3s", "on_failure": "uncordon"})).ends("failed");
    wait_until_unmarked(&stage.node);
}

#[test]
fn on_timeout_pause_waits_for_a_person_and_then_gives_every_node_its_time_again() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 2]);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "timeout": "6s", "on_timeout": "pause"}));
    drain.records("paused");
    assert_mentions(&drain.read()["warnings"], &["timed_out", "on_timeout is pause"]);
    resume(&drain);
    let_go(&stage, &pool);
    drain.ends("done");
    assert_eq!(drain.events_of("node_timed_out").len(), 1);
}

#[track_caller]
fn is_forced_with_grace(mut options: Value, seconds: u64) {
    let stage = frozen_db();
    (options["timeout"], options["on_timeout"]) = (json!("3s"), json!("force"));
    let drain = stage.drain_with(options);
    assert_mentions(&drain.ends("done")["warnings"], &["on_timeout is force"]);
    stage.assert_empty();
    stage.catch_up();
    assert_eq!(stage.stopped("db")[0].grace, Some(Duration::from_secs(seconds)));
    assert_eq!(drain.records("node_timed_out")["data"]["action"], "force");
    assert_eq!(drain.records("deletion_requested")["data"]["grace_seconds"], seconds);
}

#[test]
fn on_timeout_force_deletes_what_remains_with_its_own_grace_period() {
    is_forced_with_grace(json!({}), 30);
}

#[test]
fn a_forced_pod_gets_at_least_a_second() {
    is_forced_with_grace(json!({"grace_period": "0s"}), 1);
}
