//! In a rolling drain, a node counts against `max_parallel` until it has been released and is Ready.

use NodePhase::{Cancelled, Done, Failed, Gone, Queued, Released};

use crate::{scenario::*, snapshot::TaintEffect};

/// A rolling drain of empty nodes, whose first node waits to be released.
fn first_is_done(nodes: &[&str]) -> Scenario {
    let mut scene = Scenario::with([]);
    for node in &nodes[1..] {
        scene.add_node(node);
    }
    scene.drain(json!({"nodes": nodes, "mode": "rolling"}));
    scene.wait(60);
    scene
}

#[test]
fn the_next_node_starts_at_the_release_and_the_drain_is_done_at_the_last() {
    let mut scene = first_is_done(&["a", "b"]);
    assert_eq!((scene.phases(), scene.blockers()), (vec![Done, Queued], vec![BlockerCode::AwaitingRelease]));
    assert_eq!(scene.marks("b").queued, Some(TaintEffect::PreferNoSchedule));
    scene.release_node("a");
    assert_eq!(scene.run_until_phase("b", Done), 61.0);
    assert_eq!(scene.state(), DrainState::Running);
    scene.release_node("b");
    assert_eq!(scene.state(), DrainState::Done);
    assert!(scene.is_unmarked("a") && scene.is_unmarked("b"));
}

#[test]
fn a_released_node_counts_until_it_is_ready() {
    let mut scene = first_is_done(&["a", "b"]);
    scene.edit_node("a", |node| node.ready = false);
    scene.release_node("a");
    scene.wait(60);
    assert_eq!((scene.phases(), scene.blockers()), (vec![Released, Queued], vec![BlockerCode::NodeNotReady]));
    scene.edit_node("a", |node| node.ready = true);
    assert_eq!(scene.run_until_phase("b", Done), 121.0);
}

#[test]
fn a_deleted_node_stops_counting_before_or_after_its_release() {
    let mut scene = first_is_done(&["a", "b", "c"]);
    scene.edit_node("a", |node| node.ready = false);
    scene.release_node("a");
    scene.delete_node("a");
    for node in ["b", "c"] {
        scene.run_until_phase(node, Done);
        scene.delete_node(node);
    }
    scene.run_until(DrainState::Done);
    assert_eq!((scene.phases(), scene.current().progress.nodes.gone), (vec![Released, Gone, Gone], 2));
}

#[test]
fn removing_the_annotation_releases_a_node_that_is_done() {
    let mut scene = first_is_done(&["a", "b"]);
    scene.edit_node("a", |node| node.marks.annotation = None);
    scene.run_until_phase("b", Done);
    assert_eq!(scene.phase("a"), Released);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_cancel_frees_the_queue_and_leaves_the_node_under_repair_cordoned() {
    let mut scene = first_is_done(&["a", "b"]);
    scene.cancel();
    assert_eq!((scene.state(), scene.phases()), (DrainState::Cancelled, vec![Done, Cancelled]));
    assert!(scene.marks("a").cordoned && scene.is_unmarked("b"));
    scene.release_node("a");
    assert!(scene.phase("a") == Released && scene.is_unmarked("a"));
}

#[test]
fn the_next_zone_waits_until_the_last_node_of_this_zone_is_back() {
    let mut scene = Scenario::with([]);
    for (node, zone) in [("b", "east"), ("c", "east"), ("d", "west")] {
        scene.add_node(node);
        scene.label_node(node, "zone", zone);
    }
    scene.drain(json!({"nodes": ["b", "c", "d"], "mode": "rolling", "max_parallel": 3, "one_at_a_time_by": "zone"}));
    scene.wait(10);
    scene.release_node("b");
    scene.wait(10);
    assert_eq!(scene.phases(), [Released, Done, Queued]);
    assert_eq!(times!(scene, NodeEvent::NodeReturned {}), [10.0]);
    scene.release_node("c");
    assert_eq!(scene.run_until_phase("d", Done), 21.0);
}

#[test]
fn a_failed_node_counts_while_it_is_cordoned() {
    let mut scene = Scenario::with_busy_nodes(&["a", "b"]);
    scene.drain(json!({"nodes": ["a", "b"], "mode": "rolling", "max_failures": 1, "timeout": "60s"}));
    scene.wait(600);
    assert_eq!((scene.phases(), scene.blockers()), (vec![Failed, Queued], vec![BlockerCode::FailedNodeOut]));
    scene.release_node("a");
    assert_eq!(scene.run_until(DrainState::Failed), 660.0);
    assert_eq!(scene.phases(), [Released, Failed]);
}
