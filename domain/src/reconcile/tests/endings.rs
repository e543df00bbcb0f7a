//! Pauses and cancels, and the clean-up that comes before a drain shows as paused or ended.

use crate::{rules::PodReason, scenario::*};

#[test]
fn a_paused_drain_evicts_nothing_until_it_is_resumed_also_after_a_restart() {
    let mut scene = Scenario::with([App::stateful_set("db", 2).starts_in(20)]);
    scene.drain(json!({}));
    scene.wait(10);
    scene.pause();
    scene.restart_server();
    scene.wait(90);
    assert_eq!((scene.state(), scene.blockers()), (DrainState::Paused, vec![BlockerCode::Paused]));
    assert!(scene.marks("a").cordoned);
    scene.resume();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("db-1", 100.0)]);
}

#[test]
fn a_paused_drain_can_be_cancelled() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.pause();
    scene.run_until(DrainState::Paused);
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_drain_shows_as_paused_or_cancelled_only_when_no_eviction_is_in_flight() {
    let commands: [fn(&mut Scenario); 2] = [Scenario::pause, Scenario::cancel];
    for (command, state) in commands.into_iter().zip([DrainState::Paused, DrainState::Cancelled]) {
        let mut scene = Scenario::with([App::job("report")]);
        scene.reply(Evict, Reply::Stall);
        scene.drain(json!({}));
        scene.wait(1);
        command(&mut scene);
        scene.wait(99);
        assert_eq!(scene.state(), DrainState::Running);
        scene.reply(Evict, Reply::Normal);
        assert_eq!(scene.run_until(state), 100.0);
    }
}

#[test]
fn a_refused_clean_up_holds_the_end_up_for_30_seconds_and_is_finished_later() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.reply(Mark, Reply::Refuse("forbidden"));
    scene.cancel();
    assert_eq!(scene.run_until(DrainState::Cancelled), 30.0);
    assert_mentions(scene.warning(WarningCode::CleanupIncomplete), &["forbidden"]);
    scene.reply(Mark, Reply::Normal);
    scene.wait(10);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_node_shows_as_released_only_when_its_marks_are_gone() {
    let mut scene = Scenario::with([]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    scene.reply(Mark, Reply::Refuse("forbidden"));
    scene.release();
    scene.wait(600);
    assert_eq!(scene.phase("a"), NodePhase::Done);
    scene.reply(Mark, Reply::Normal);
    scene.run_until_phase("a", NodePhase::Released);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn nothing_is_changed_while_the_watches_are_broken() {
    let mut scene = Scenario::with([App::job("report")]);
    scene.drain(json!({}));
    scene.break_watches("connection refused");
    scene.wait(60);
    assert_eq!(scene.blockers(), [BlockerCode::ClusterUnreachable]);
    scene.restore_watches();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("report", 60.0)]);
}

#[test]
fn a_changed_pod_policy_applies_to_the_pods_that_remain() {
    let mut scene = Scenario::with([App::stateful_set("db", 1).protected()]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.blockers(), [BlockerCode::WaitingForPod]);
    scene.amend(json!({"pods": {"protected": "evict"}}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 60.0)]);
}

#[test]
fn a_skipped_pod_stays_and_its_node_is_done() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    scene.wait(10);
    scene.skip("db-0");
    assert_eq!(scene.run_until(DrainState::Done), 10.0);
    assert_eq!(scene.pod_state("db-0"), PodState::Left);
    assert_eq!(scene.record("db-0").found.verdict.reason, PodReason::Skipped);
}
