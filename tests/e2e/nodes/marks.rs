//! What Ebbtide leaves on a node: cancel, release, and people who change the node meanwhile.

use ebbtide_sandbox::{Admission, Webhook};
use serde_json::json;

use crate::support::{
    DELAY, NO_BALANCER, OWNER, Stage, amend, assert_mentions, db, movable, problem, wait_until_unmarked,
};

#[test]
fn a_cancelled_drain_removes_its_marks_and_evicts_no_more() {
    let stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    drain.command("cancel", &json!({"reason": "wrong node"})).ok();
    drain.ends("cancelled");

    assert!(!stage.node.is_cordoned(), "a drain ends only after its clean-up");
    wait_until_unmarked(&stage.node);
    assert_eq!(drain.phase(&stage.node), "cancelled");
    assert_mentions(&drain.records("cancel_requested"), &["wrong node"]);
    stage.end_delay();
    stage.give_the_server_a_turn();
    stage.assert_untouched("db");
}

#[test]
fn a_drain_is_not_cancelled_while_its_eviction_is_in_flight() {
    let stage = Stage::with([db(1)]);
    let webhook = Webhook::install(&stage, Admission::Stall);
    let drain = stage.drain();
    webhook.wait_for_reviews(1);
    drain.cancel();

    assert_eq!(drain.get("?wait=1s").ok()["state"], "running");
    webhook.answer(Admission::Allow);
    drain.ends("cancelled");
}

#[test]
fn cancel_and_release_can_be_repeated() {
    let stage = Stage::with([]);
    let cancelled = stage.delayed_drain();
    cancelled.cancel();
    cancelled.cancel();
    cancelled.ends("cancelled");
    cancelled.cancel();
    assert_eq!(cancelled.events_of("cancel_requested").len(), 1);

    stage.end_delay();
    let released = stage.drain();
    released.ends("done");
    released.release();
    released.reaches(&stage.node, "released");
    let events = released.events();
    released.release();
    assert_eq!(released.events(), events);
}

#[test]
fn marks_that_were_there_before_stay_even_after_a_crash() {
    let mut stage = Stage::with([]);
    stage.node.set_label(NO_BALANCER, "by-hand");
    stage
        .node
        .patch(json!({"spec": {"unschedulable": true, "taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    let drain = stage.delayed_drain();
    stage.server.kill();
    stage.start();
    drain.cancel();
    drain.ends("cancelled");

    assert!(stage.node.is_cordoned() && stage.node.taints().contains(&"gpu".to_owned()));
    assert_eq!((stage.node.label(NO_BALANCER).as_deref(), stage.node.annotation(OWNER)), (Some("by-hand"), None));
}

#[test]
fn one_node_can_be_released_but_not_while_it_is_draining() {
    let stage = Stage::with([]);
    let slow = stage.add_node("slow");
    slow.annotate(DELAY, "");
    let drain = stage.drain_with(json!({"nodes": [stage.node.name(), slow.name()]}));
    let release = |name| drain.command(&format!("nodes/{name}/release"), &json!({})).send();
    drain.reaches(&stage.node, "done");

    problem(release(slow.name()), 409, "wrong_state");
    problem(release(stage.spare.name()), 404, "not_found");
    assert!(release(stage.node.name()).is_success());
    drain.reaches(&stage.node, "released");
    wait_until_unmarked(&stage.node);

    slow.remove_annotation(DELAY);
    drain.ends("done");
    assert!(slow.is_cordoned());
}

#[test]
fn a_second_drain_inherits_the_marks_and_the_first_can_no_longer_release_them() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 0}));
    let first = stage.drain();
    first.is_blocked_by("budget_never_allows", &[]);
    amend(&stage, &first, json!({"timeout": "1s"})).ok();
    first.ends("failed");
    stage.remove_budget("db");
    let second = stage.drain();
    second.ends("done");

    assert!(first.command("release", &json!({})).send().status < 500);
    stage.give_the_server_a_turn();
    assert!(stage.node.is_cordoned());
    assert_mentions(&stage.node.annotation(OWNER).unwrap(), &[second.id()]);

    second.release();
    wait_until_unmarked(&stage.node);
}

#[test]
fn removing_the_annotation_works_while_the_server_is_down() {
    let mut stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    stage.server.terminate();
    let annotations = json!({OWNER: null, DELAY: null});
    stage
        .node
        .patch(json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": null}}));
    stage.start();

    drain.reaches(&stage.node, "cancelled");
    assert!(!stage.node.is_cordoned());
    stage.assert_untouched("db");
}

#[test]
fn a_node_that_is_deleted_midway_is_gone_which_counts_as_success() {
    let stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    stage.node.delete();
    drain.ends("done");
    assert_eq!(drain.phase(&stage.node), "gone");
}

#[test]
fn a_new_node_with_the_old_name_is_never_touched() {
    let mut stage = Stage::with([]);
    let drain = stage.delayed_drain();
    stage.server.terminate();
    stage.node.delete();
    let same_name = stage.add_node("a");
    stage.place([movable("db")]);
    let writes = stage.account.writes().len();
    stage.start();

    drain.ends("done");
    assert_eq!(drain.phase(&same_name), "gone");
    assert_eq!(stage.account.writes().len(), writes);
    stage.assert_untouched("db");
}

#[test]
fn a_cordon_that_the_cluster_refuses_is_shown_and_nothing_is_evicted_without_it() {
    let stage = Stage::with([db(1)]);
    stage.account.allow_writes_to(&["pods/eviction"]);
    let drain = stage.drain();
    drain.is_blocked_by("node_patch_refused", &["cannot patch resource"]);
    stage.assert_untouched("db");
    stage.account.allow_everything();
    drain.ends("done");
}
