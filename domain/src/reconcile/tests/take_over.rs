//! A drain that takes nodes from another drain.

use crate::{reconcile::Policy, scenario::*};

#[test]
fn the_node_passes_with_its_marks_and_the_older_drain_goes_on_without_it() {
    let mut scene = Scenario::with_busy_nodes(&["a", "b", "c"]);
    let old = scene.drain(json!({"nodes": ["a", "b", "c"], "max_parallel": 1}));
    scene.wait(10);
    let new = scene.drain(json!({"nodes": ["a", "b"], "on_conflict": "take_over"}));
    scene.wait(10);
    for node in ["a", "b", "c"] {
        scene.lift(Hold::Stop, node);
    }
    scene.select(old).run_until(DrainState::Cancelled);
    assert_eq!(scene.phases(), [NodePhase::Cancelled, NodePhase::Cancelled, NodePhase::Done]);
    assert!(times!(scene, NodeEvent::NodeUnmarked {}).is_empty());

    scene.select(new).run_until(DrainState::Done);
    assert!(times!(scene, NodeEvent::CordonRestored {}).is_empty());
    assert_eq!(scene.marks("a").marked_by(), Some(new));
    scene.release();
    assert!(scene.is_unmarked("a") && scene.is_unmarked("b"));
}

#[test]
fn a_node_can_be_taken_from_a_paused_drain() {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    let old = scene.drain(json!({}));
    scene.pause();
    scene.run_until(DrainState::Paused);
    scene.drain(json!({"on_conflict": "take_over"}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.select(old).state(), DrainState::Cancelled);
    assert!(scene.pods_on("a").is_empty() && scene.marks("a").cordoned);
}

#[test]
fn a_node_that_yields_to_another_drain_does_not_hold_up_the_evictions_of_the_others() {
    let mut scene = Scenario::with([App::job("report").on(&["b"])]);
    // The older drain never marks the node `a`, and the newer drain is paused before it marks the node.
    scene.kill_server();
    let old = scene.drain(json!({"nodes": ["a", "b"]}));
    scene.drain(json!({"on_conflict": "take_over"}));
    scene.pause();
    scene.start_server();
    scene.select(old).run_until_phase("b", NodePhase::Done);
    assert_eq!(scene.blockers(), [BlockerCode::YieldingToDrain]);
    assert_eq!(scene.calls(Evict), [("report", 1.0)]);
}

#[test]
fn a_late_cordon_of_a_node_that_was_handed_over_is_taken_off() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    let old_marks = scene.marks("a").clone();
    scene.drain(json!({"on_conflict": "take_over"}));
    scene.cancel();
    assert!(scene.is_unmarked("a"));

    scene.edit_node("a", |node| node.marks = old_marks);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_failed_node_that_was_taken_over_can_be_released_while_its_older_drain_goes_on() {
    let mut scene = Scenario::with([App::stateful_set("db", 1), App::job("slow").on(&["b"]).slow_to_stop()]);
    scene.set_budget(Pdb::max_unavailable("db", 0));
    let old = scene.drain(json!({"nodes": ["a", "b"], "max_parallel": 1, "max_failures": 1, "timeout": "20s"}));
    scene.run_until_phase("a", NodePhase::Failed);
    scene.remove_budget("db");
    scene.drain(json!({"on_conflict": "take_over"}));
    scene.run_until(DrainState::Done);
    scene.release();
    assert!(scene.phase("a") == NodePhase::Released && scene.is_unmarked("a"));
    assert_eq!(scene.select(old).state(), DrainState::Running);
    assert!(!scene.current().node(0).is_held());
    assert_eq!(scene.current().progress.nodes.releasable(), 0);
}

#[test]
fn a_node_that_is_being_yielded_does_not_use_up_the_cap_that_its_next_owner_waits_for() {
    let policy = Policy { most_draining: 1, ..Policy::default() };
    let mut scene = Scenario::with_policy(policy, [App::job("report").slow_to_stop()]);
    scene.drain(json!({}));
    scene.wait(5);
    // The store accepts this if the first request was a take-over that overtook it.
    scene.drain(json!({}));
    scene.wait(5);
    assert_eq!(scene.phase("a"), NodePhase::EvictingNonCritical);
}
