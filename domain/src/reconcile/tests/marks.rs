//! What Ebbtide leaves on a node, and what it does when people change the node meanwhile.

use crate::{marks::Marks, scenario::*};

/// A drain that has cordoned the node `a`, and waits for a delay annotation before it evicts `db-0`.
fn delayed_drain() -> Scenario {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.set_delays("a", &["backup"]);
    scene.drain(json!({}));
    scene.wait(10);
    scene
}

#[test]
fn a_cancelled_drain_removes_its_marks_and_evicts_no_more() {
    let mut scene = delayed_drain();
    scene.cancel();
    assert_eq!((scene.state(), scene.phase("a")), (DrainState::Cancelled, NodePhase::Cancelled));
    assert!(scene.is_unmarked("a"));
    scene.set_delays("a", &[]);
    scene.wait(600);
    assert_eq!(scene.calls(Evict), []);
}

#[test]
fn marks_that_were_there_before_stay_even_after_a_restart() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    let by_hand = Marks { cordoned: true, balancer_label: Some("by-hand".into()), ..Marks::default() };
    scene.edit_node("a", |node| node.marks = by_hand.clone());
    scene.drain(json!({}));
    scene.restart_server();
    scene.cancel();
    assert_eq!((scene.state(), scene.marks("a")), (DrainState::Cancelled, &by_hand));
}

#[test]
fn cancelling_leaves_a_node_that_is_done_cordoned_until_it_is_released() {
    let mut scene = Scenario::with_busy_nodes(&["slow"]);
    scene.drain(json!({"nodes": ["a", "slow"]}));
    scene.run_until_phase("a", NodePhase::Done);
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert!(scene.marks("a").cordoned && scene.is_unmarked("slow"));
    scene.release();
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_second_drain_inherits_the_marks_and_the_first_can_no_longer_release_them() {
    let mut scene = Scenario::with_frozen_db();
    let first = scene.drain(json!({"timeout": "10s"}));
    scene.run_until(DrainState::Failed);
    scene.remove_budget("db");
    let second = scene.drain(json!({}));
    scene.run_until(DrainState::Done);

    scene.select(first).release();
    scene.wait(60);
    assert_eq!((scene.marks("a").cordoned, scene.marks("a").marked_by()), (true, Some(second)));
    scene.select(second).release();
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_cordon_that_is_lifted_midway_is_set_again_and_the_node_settles_again() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"settle": "5s"}));
    scene.wait(60);
    scene.uncordon("a");
    assert!(scene.marks("a").cordoned);
    assert_eq!(times!(scene, NodeEvent::CordonRestored {}), [60.0]);

    scene.lift(Hold::Stop, "a");
    assert_eq!(scene.run_until(DrainState::Done), 65.0);
    scene.release();
    assert!(scene.is_unmarked("a"));
}

#[test]
fn removing_the_annotation_takes_the_node_out_of_the_drain() {
    let mut scene = delayed_drain();
    scene.edit_node("a", |node| {
        node.marks.annotation = None;
        node.marks.cordoned = false;
        node.delays.clear();
    });
    scene.wait(600);
    assert_eq!((scene.state(), scene.phase("a")), (DrainState::Cancelled, NodePhase::Cancelled));
    assert!(scene.is_unmarked("a"));
    assert_eq!(scene.calls(Evict), []);
}

#[test]
fn a_node_that_is_deleted_midway_is_gone_which_counts_as_success() {
    let mut scene = delayed_drain();
    scene.delete_node("a");
    assert_eq!((scene.state(), scene.phase("a")), (DrainState::Done, NodePhase::Gone));
}

#[test]
fn a_new_node_with_the_old_name_is_never_touched() {
    let mut scene = delayed_drain();
    scene.kill_server();
    scene.delete_node("a");
    scene.add_app(App::job("report"));
    scene.start_server();
    assert_eq!((scene.state(), scene.phase("a")), (DrainState::Done, NodePhase::Gone));
    assert_eq!(scene.calls(Mark), [("a", 0.0)]);
    assert_eq!(scene.calls(Evict), []);
}

#[test]
fn nothing_is_evicted_while_the_cluster_refuses_the_cordon() {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.reply(Mark, Reply::Refuse("forbidden"));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(
        scene.blocker(BlockerCode::NodePatchRefused).cause,
        Cause::NodePatchRefused { message: "forbidden".into() }
    );
    assert_eq!(scene.calls(Evict), []);
    scene.reply(Mark, Reply::Normal);
    scene.run_until(DrainState::Done);
}
