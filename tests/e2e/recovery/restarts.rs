//! A drain outlives the process that runs it.

use ebbtide_sandbox::{Admission, Hold, Webhook};
use serde_json::json;

use crate::support::{Stage, db, wait_until_unmarked};

#[test]
fn a_drain_that_is_killed_twice_keeps_its_budget_and_evicts_each_pod_once() {
    let mut stage = Stage::with([db(5).starts_in("500ms")]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    let drain = stage.drain();
    for stops in [1, 3] {
        stage.wait_for_stops("db", stops);
        stage.server.kill();
        stage.start();
    }
    drain.ends("done");

    stage.catch_up();
    assert_eq!((stage.stopped("db").len(), stage.fewest_serving("db")), (5, 4));
    assert_eq!(drain.events_of("eviction_requested").len(), 5);
    stage.assert_history_is_whole(&drain);
}

#[test]
fn a_drain_survives_a_kill_right_after_it_was_accepted() {
    let mut stage = Stage::with([db(1)]);
    let drain = stage.drain();
    stage.server.kill();
    stage.start();
    drain.ends("done");
    stage.assert_empty();
    drain.release();
    wait_until_unmarked(&stage.node);
}

#[test]
fn an_eviction_that_was_recorded_but_never_granted_is_sent_again() {
    let mut stage = Stage::with([db(1)]);
    let webhook = Webhook::install(&stage, Admission::Refuse(403, "not yet"));
    let drain = stage.drain();
    stage.wait_for_answer("db", 403);
    stage.server.kill();
    webhook.answer(Admission::Allow);
    stage.start();

    drain.ends("done");
    stage.assert_empty();
    assert_eq!(drain.events_of("eviction_requested").len(), 1);
}

#[test]
fn a_pod_that_went_while_the_server_was_down_is_gone_and_a_new_pod_with_its_name_stays() {
    let mut stage = Stage::with([db(1)]);
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_answer("db", 201);
    stage.server.kill();
    stage.remove_hold(Hold::Stop, "db");
    stage.wait_until_all_serving();
    stage.start();

    drain.ends("done");
    assert_eq!(drain.pod_states()["db-0"], "gone");
    stage.assert_answers("db", &[201]);
}

#[test]
fn a_cancel_that_was_accepted_survives_a_kill() {
    let mut stage = Stage::with([]);
    let drain = stage.delayed_drain();
    stage.account.allow_writes_to(&["pods/eviction"]);
    drain.cancel();
    stage.server.kill();
    stage.account.allow_everything();
    stage.start();
    drain.ends("cancelled");
    wait_until_unmarked(&stage.node);
}

#[test]
fn sigterm_ends_open_streams_and_the_next_start_goes_on() {
    let mut stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    let history = drain.events();
    let stream = drain.get("/events").header("Accept", "text/event-stream").lines();

    assert!(stage.server.terminate().success());
    assert!(stream.count() > 0);
    assert!(stage.node.is_cordoned());

    stage.start();
    assert_eq!(drain.events()[..history.len()], history);
    stage.end_delay();
    drain.ends("done");
}

#[test]
fn a_server_that_was_frozen_catches_up_with_the_cluster() {
    let mut stage = Stage::with([db(2)]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 1);
    stage.server.freeze();
    stage.remove_hold(Hold::Stop, "db");
    stage.wait_until_all_serving();
    stage.server.thaw();

    drain.ends("done");
    stage.assert_answers("db", &[201; 2]);
}
