//! Pods that tolerate the cordon. The scene's scheduler takes the first node by name, so their successors land on `a`.

use crate::scenario::*;

fn members(replicas: usize) -> App {
    App::stateful_set("db", replicas).tolerating()
}

#[test]
fn each_tolerating_pod_is_moved_once_and_a_successor_that_comes_back_is_named() {
    let mut scene = Scenario::with([members(3)]);
    scene.set_budget(Pdb::max_unavailable("db", 1));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Evict).len(), scene.fewest_serving("db")), (3, 2));
    assert_eq!(scene.warnings(), [const { WarningCode::SuccessorLeft }; 3]);
}

#[test]
fn a_deployments_tolerating_pod_is_replaced_first_and_only_once() {
    let mut scene = Scenario::with([App::deployment("web", 1).tolerating().starts_in(5)]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Detach), scene.calls(Evict)), (vec![("web-0", 0.0)], vec![("web-0", 5.0)]));
    assert_mentions(scene.warning(WarningCode::SuccessorLeft), &["shop/web-1"]);
}

#[test]
fn a_successor_on_a_drained_node_counts_as_down_until_that_node_is_gone() {
    for has_budget in [true, false] {
        let mut scene = Scenario::with([members(3).on(&["a", "b", "spare"])]);
        if has_budget {
            scene.set_budget(Pdb::max_unavailable("db", 1));
        }
        scene.drain(json!({"nodes": ["a", "b"]}));
        scene.wait(30);
        scene.restart_server();
        scene.wait(30);
        assert_eq!((scene.phase("a"), scene.calls(Evict).len()), (NodePhase::Done, 1));
        let blocker = scene.blocker(BlockerCode::SuccessorDown);
        assert!(blocker.hopeless && blocker.remedy.contains("kubectl delete node a"));
        scene.add_node("_new");
        scene.delete_node("a");
        scene.run_until(DrainState::Done);
    }
}

#[test]
fn a_successor_counts_as_down_for_a_later_drain_and_its_plan() {
    let mut scene = Scenario::with([members(3).on(&["a", "b", "spare"])]);
    let first = scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    scene.wait(5);
    assert!(!scene.plan(json!({"nodes": ["b"]})).can_finish);
    let second = scene.drain(json!({"nodes": ["b"]}));
    scene.wait(30);
    assert_eq!(scene.blockers(), [BlockerCode::SuccessorDown]);
    scene.select(first).release();
    scene.select(second).run_until(DrainState::Done);
}

#[test]
fn a_successor_that_lands_on_another_node_that_is_done_is_named_too() {
    let mut scene = Scenario::with([members(1).on(&["b"])]);
    scene.drain(json!({"nodes": ["a", "b"]}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.pods_on("a"), scene.current().warnings[0].node.as_deref()), (vec!["db-0"], Some("a")));
}

#[test]
fn a_successor_that_is_shutting_down_is_waited_for() {
    let mut scene = Scenario::with([members(1), App::job("busy").slow_to_stop()]);
    scene.drain(json!({}));
    scene.wait(10);
    scene.hold(Hold::Stop, "db");
    scene.delete_pod("db-0");
    scene.lift(Hold::Stop, "busy");
    scene.wait(10);
    assert_eq!(scene.pods_blocked_by(BlockerCode::Terminating), ["db-0"]);
}

#[test]
fn a_pod_that_came_to_a_done_node_is_named_as_soon_as_the_drain_moves_one_of_its_peers() {
    let mut scene = Scenario::with([App::deployment("web", 3).tolerating().on(&["b", "spare", "spare"])]);
    scene.set_delays("b", &["backup"]);
    scene.drain(json!({"nodes": ["a", "b"]}));
    scene.run_until_phase("a", NodePhase::Done);
    scene.delete_pod("web-1");
    scene.wait(3);
    scene.hold(Hold::Stop, "web");
    scene.refuse_pods(Some("denied"));
    scene.set_delays("b", &[]);
    scene.wait(2);
    assert_mentions(scene.warning(WarningCode::SuccessorLeft), &["shop/web-3"]);
}
