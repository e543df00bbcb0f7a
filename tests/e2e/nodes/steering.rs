//! Commands to a drain that is under way.

use ebbtide_sandbox::{Call, Drain, Hold};
use serde_json::json;

use crate::support::{Stage, amend, db, fleet, frozen_db, names, pause, problem, resume, wait_until_unmarked};

fn command_for_pod(drain: &Drain, pod: &str, verb: &str) -> Call {
    drain.command(&format!("pods/{pod}/{verb}"), &json!({"reason": "on call"}))
}

#[track_caller]
fn assert_recorded_once(drain: &Drain, kind: &str) {
    let events = drain.events_of(kind);
    assert_eq!(events.len(), 1, "{kind}");
    assert_eq!([&events[0]["actor"], &events[0]["data"]["reason"]], ["admin", "on call"]);
}

#[test]
fn a_paused_drain_evicts_nothing_until_it_is_resumed_also_after_a_kill() {
    let mut stage = Stage::with([db(2)]);
    stage.hold(Hold::Start, "db");
    let drain = stage.drain();
    drain.is_blocked_by("keep_serving", &[]);
    pause(&drain);
    pause(&drain);
    drain.is_blocked_by("paused", &[]);
    stage.server.kill();
    stage.start();
    stage.remove_hold(Hold::Start, "db");
    stage.wait_until_all_serving();
    stage.give_the_server_a_turn();
    assert_eq!((stage.answers("db"), &drain.read()["state"]), (vec![201], &json!("paused")));
    assert!(stage.node.is_cordoned());

    resume(&drain);
    resume(&drain);
    drain.ends("done");
    assert_recorded_once(&drain, "pause_requested");
    assert_recorded_once(&drain, "resume_requested");
    problem(drain.command("pause", &json!({})).send(), 409, "wrong_state");
}

#[test]
fn a_paused_drain_can_be_cancelled() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    pause(&drain);
    drain.cancel();
    drain.ends("cancelled");
    wait_until_unmarked(&stage.node);
}

#[test]
fn a_higher_max_parallel_starts_more_nodes() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 2]);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "max_parallel": 1}));
    stage.wait_for_stops(pool[0].name(), 1);
    for _ in 0..2 {
        let changed = amend(&stage, &drain, json!({"max_parallel": 2, "reason": "on call"})).ok();
        assert_eq!(changed["request"]["max_parallel"], 2);
    }
    stage.wait_for_stops(pool[1].name(), 1);
    assert_recorded_once(&drain, "request_changed");
}

#[test]
fn a_shorter_timeout_applies_at_once_and_an_ended_drain_cannot_be_changed() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    amend(&stage, &drain, json!({"timeout": "1s"})).ok();
    drain.ends("failed");
    problem(amend(&stage, &drain, json!({"timeout": "1h"})).send(), 409, "wrong_state");
}

#[test]
fn a_field_that_cannot_change_or_a_wrong_value_is_named() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    for (field, value) in [("mode", json!("rolling")), ("nodes", json!(["other"])), ("max_parallel", json!(0))] {
        assert_eq!(problem(amend(&stage, &drain, json!({field: value})).send(), 422, "invalid_field")["field"], field);
    }
    assert!(drain.events_of("request_changed").is_empty());
}

#[test]
fn a_skipped_pod_stays_and_its_node_is_done() {
    let stage = frozen_db();
    let (drain, pod) = (stage.drain(), stage.pods("db").remove(0));
    drain.is_blocked_by("budget_never_allows", &[]);
    problem(command_for_pod(&drain, "no-such-uid", "skip").send(), 404, "not_found");
    command_for_pod(&drain, &pod.uid, "skip").ok();
    drain.ends("done");
    command_for_pod(&drain, &pod.uid, "skip").ok();

    assert_eq!([&drain.pods()[0]["state"], &drain.pods()[0]["reason"]], ["left", "skipped"]);
    assert!(stage.stopped("db").is_empty());
    assert_recorded_once(&drain, "skip_requested");
}

#[test]
fn force_deletes_the_one_pod_past_its_budget() {
    let stage = Stage::with([db(2)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let (drain, pods) = (stage.drain(), stage.pods("db"));
    drain.is_blocked_by("budget_never_allows", &[]);
    command_for_pod(&drain, &pods[0].uid, "force").ok();
    drain.records("pod_gone");
    command_for_pod(&drain, &pods[0].uid, "force").ok();

    assert_eq!(stage.node.pods(), [pods[1].name.as_str()]);
    assert_recorded_once(&drain, "force_requested");
    assert_eq!(drain.records("deletion_requested")["pod"]["uid"], pods[0].uid);
}

#[test]
fn a_force_in_a_pause_waits_for_the_resume() {
    let stage = frozen_db();
    let drain = stage.drain();
    drain.is_blocked_by("budget_never_allows", &[]);
    pause(&drain);
    command_for_pod(&drain, &stage.pods("db")[0].uid, "force").ok();
    stage.give_the_server_a_turn();
    assert!(stage.stopped("db").is_empty());
    resume(&drain);
    drain.ends("done");
}
