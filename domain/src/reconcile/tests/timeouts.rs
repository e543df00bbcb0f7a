//! When a node's timeout is paused, and what happens when it runs out.

use crate::scenario::*;

const SIX_NODES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Each node has one pod of `db`, whose budget lets one pod go at a time.
fn sharing_a_budget(nodes: &[&str], customise: impl FnOnce(App) -> App) -> Scenario {
    let mut scene = Scenario::with([customise(App::stateful_set("db", nodes.len()).on(nodes))]);
    scene.set_budget(Pdb::max_unavailable("db", 1));
    scene
}

#[test]
fn a_node_that_runs_out_of_time_fails_stays_cordoned_and_loses_no_pod_afterwards() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({"timeout": "5m"}));
    assert_eq!(scene.run_until(DrainState::Failed), 300.0);
    assert_mentions(scene.error(), &["node a", "timeout", "shop/db"]);
    assert_eq!(scene.phases(), [NodePhase::Failed]);

    scene.remove_budget("db");
    scene.wait(600);
    assert!(scene.marks("a").cordoned && scene.pod("db-0").is_serving());
}

#[test]
fn on_failure_uncordon_removes_the_marks_of_a_failed_node() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({"timeout": "5m", "on_failure": "uncordon"}));
    scene.run_until(DrainState::Failed);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_pod_that_is_still_terminating_at_the_timeout_is_no_success() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"timeout": "5m"}));
    assert_eq!(scene.run_until(DrainState::Failed), 300.0);
    assert_eq!((scene.pods_on("a"), scene.pod_state("a")), (vec!["a"], PodState::Terminating));
}

#[test]
fn a_timeout_of_zero_sets_no_limit() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"timeout": "0s"}));
    scene.wait(10 * 3600);
    assert_eq!(scene.state(), DrainState::Running);
}

#[test]
fn a_shorter_timeout_applies_at_once_and_its_error_names_the_blocker() {
    let mut scene = Scenario::with([App::stateful_set("db", 2).slow_to_start()]);
    scene.drain(json!({}));
    scene.wait(60);
    scene.amend(json!({"timeout": "3s"}));
    assert_eq!(scene.run_until(DrainState::Failed), 60.0);
    assert_mentions(scene.error(), &["timeout", "must keep 1", "db-1"]);
}

#[test]
fn a_pause_does_not_count_against_the_timeout() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"timeout": "60s"}));
    scene.wait(20);
    scene.pause();
    scene.wait(1000);
    scene.resume();
    assert_eq!(scene.run_until(DrainState::Failed), 1060.0);
}

#[test]
fn a_restart_does_not_reset_the_timeout() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"timeout": "60s"}));
    scene.wait(50);
    scene.restart_server();
    assert_eq!(scene.run_until(DrainState::Failed), 60.0);
}

#[test]
fn the_timeout_is_paused_in_the_queue_at_a_budget_that_keeps_recovering() {
    let mut scene = sharing_a_budget(&SIX_NODES, |db| db.starts_in(19));
    scene.drain(json!({"nodes": SIX_NODES, "timeout": "30s"}));
    assert_eq!(scene.run_until(DrainState::Done), 102.0);
    assert_eq!(times!(scene, NodeEvent::ClockStopped {}), [1.0; 5]);
    assert_eq!(scene.fewest_serving("db"), 5);
}

#[test]
fn the_timeout_runs_out_once_the_budget_stops_recovering() {
    let mut scene = sharing_a_budget(&["a", "b"], App::slow_to_start);
    scene.drain(json!({"nodes": ["a", "b"], "timeout": "30s"}));
    // The budget was last used after one second, and has had a whole timeout to recover.
    assert_eq!(scene.run_until(DrainState::Failed), 31.0);
    assert_mentions(scene.error(), &["timeout", "shop/db"]);
    assert_eq!(scene.phases(), [NodePhase::Done, NodePhase::Failed]);
}

#[test]
fn a_pause_does_not_count_as_time_in_which_a_budget_failed_to_recover() {
    let mut scene = sharing_a_budget(&["a", "b"], App::slow_to_start);
    scene.drain(json!({"nodes": ["a", "b"], "timeout": "30s"}));
    scene.wait(10);
    scene.pause();
    scene.wait(990);
    scene.resume();
    scene.wait(29);
    scene.lift(Hold::Start, "db");
    assert_eq!(scene.run_until(DrainState::Done), 1030.0);
}

#[test]
fn on_timeout_pause_waits_for_a_person_and_then_gives_every_node_its_whole_time_again() {
    let mut scene = Scenario::with_busy_nodes(&["a", "b"]);
    scene.drain(json!({"nodes": ["a", "b"], "timeout": "60s", "on_timeout": "pause"}));
    assert_eq!(scene.run_until(DrainState::Paused), 60.0);
    assert_mentions(scene.warning(WarningCode::TimedOut), &["on_timeout is pause"]);

    scene.wait(940);
    scene.resume();
    scene.wait(59);
    scene.lift(Hold::Stop, "a");
    scene.lift(Hold::Stop, "b");
    scene.run_until(DrainState::Done);
    assert_eq!(times!(scene, NodeEvent::NodeTimedOut { .. }), [60.0]);
}
