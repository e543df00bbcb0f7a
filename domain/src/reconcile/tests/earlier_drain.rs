//! A drain of a node that an earlier drain has left out of service.

use crate::{drain::command::Command, marks::Marks, names::DrainId, scenario::*};

/// A drain has finished the node `a`. The node `slow` never finishes.
fn finished_node() -> (Scenario, DrainId, Marks) {
    let mut scene = Scenario::with_busy_nodes(&["slow"]);
    let earlier = scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    let marks = scene.marks("a").clone();
    (scene, earlier, marks)
}

#[track_caller]
fn assert_returned(mut scene: Scenario, earlier: DrainId, found: &Marks) {
    scene.wait(60);
    assert_eq!(scene.marks("a"), found);
    scene.select(earlier).release_node("a");
    assert!(scene.phase("a") == NodePhase::Released && scene.is_unmarked("a"));
}

#[test]
fn a_cancel_returns_the_node_to_the_earlier_drain_also_after_a_restart() {
    let (mut scene, earlier, found) = finished_node();
    scene.drain(json!({"settle": "60s"}));
    scene.wait(10);
    scene.restart_server();
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_returned(scene, earlier, &found);
}

#[test]
fn the_failure_of_another_node_returns_a_queued_node() {
    let (mut scene, earlier, found) = finished_node();
    scene.drain(json!({"nodes": ["slow", "a"], "max_parallel": 1, "timeout": "10s"}));
    scene.run_until(DrainState::Failed);
    assert_returned(scene, earlier, &found);
}

#[test]
fn on_failure_uncordon_returns_the_node() {
    let mut scene = Scenario::with_frozen_db();
    let earlier = scene.drain(json!({"timeout": "10s"}));
    scene.run_until(DrainState::Failed);
    let found = scene.marks("a").clone();
    scene.drain(json!({"timeout": "10s", "on_failure": "uncordon"}));
    scene.run_until(DrainState::Failed);
    assert_eq!(scene.current().progress.nodes.releasable(), 0);
    assert_returned(scene, earlier, &found);
}

#[test]
fn a_release_after_maintenance_returns_the_node_and_the_rolling_drain_goes_on() {
    let (mut scene, earlier, found) = finished_node();
    scene.drain(json!({"nodes": ["a", "spare"], "mode": "rolling", "max_parallel": 1}));
    for node in ["a", "spare"] {
        scene.run_until_phase(node, NodePhase::Done);
        scene.send(Command::ReleaseNodeAsFound(node.into())).unwrap();
    }
    scene.run_until(DrainState::Done);
    assert!(scene.is_unmarked("spare"));
    assert_returned(scene, earlier, &found);
}

#[test]
fn a_take_over_in_between_does_not_lose_the_earlier_drain() {
    let (mut scene, earlier, found) = finished_node();
    scene.drain(json!({"settle": "60s"}));
    scene.drain(json!({"settle": "60s", "on_conflict": "take_over"}));
    scene.cancel();
    assert_returned(scene, earlier, &found);
}

#[test]
fn a_node_that_somebody_uncordoned_meanwhile_stays_in_service() {
    let (mut scene, ..) = finished_node();
    scene.drain(json!({"nodes": ["slow", "a"], "max_parallel": 1}));
    scene.uncordon("a");
    scene.cancel();
    assert!(scene.is_unmarked("a"));
}
