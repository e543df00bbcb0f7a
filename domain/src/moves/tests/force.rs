//! Deletions past a budget, which only an admin can ask for.

use crate::{
    call::{Action, Operation},
    request::OnTimeout,
    scenario::*,
};

#[test]
fn on_timeout_force_deletes_what_remains_with_its_grace_period_of_at_least_a_second() {
    for (grace_period, expected) in [(json!(null), 30), (json!("0s"), 1)] {
        let mut scene = Scenario::with_frozen_db();
        scene.drain(json!({"timeout": "100s", "on_timeout": "force", "grace_period": grace_period}));
        assert_eq!(scene.run_until(DrainState::Done), 101.0);
        assert_mentions(scene.warning(WarningCode::TimedOut), &["on_timeout is force"]);
        assert_eq!(times!(scene, NodeEvent::NodeTimedOut { action: OnTimeout::Force }), [100.0]);
        assert_eq!(times!(scene, PodEvent::DeletionRequested { grace_seconds } if grace_seconds == expected), [100.0]);
        let [Action::Change(Operation::Delete { grace_seconds, .. })] = scene.actions(Delete)[..] else { panic!() };
        assert_eq!((*grace_seconds, scene.pods_on("a").len()), (expected, 0));
    }
}

#[test]
fn a_forced_node_deletes_critical_pods_without_waiting_for_the_others() {
    let mut scene = Scenario::with([App::job("report").slow_to_stop(), App::stateful_set("dns", 1).critical()]);
    scene.drain(json!({"timeout": "10s", "on_timeout": "force"}));
    scene.wait(20);
    assert_eq!((scene.calls(Delete), scene.pods_on("a")), (vec![("report", 10.0), ("dns-0", 10.0)], vec!["report"]));
    scene.lift(Hold::Stop, "report");
    scene.run_until(DrainState::Done);
}

#[test]
fn a_forced_node_whose_deletions_are_refused_fails_after_a_minute() {
    let mut scene = Scenario::with_frozen_db();
    scene.reply(Delete, Reply::Refuse("forbidden"));
    scene.drain(json!({"timeout": "10s", "on_timeout": "force"}));
    assert_eq!(scene.run_until(DrainState::Failed), 70.0);
}

#[test]
fn a_forced_node_deletes_a_pod_that_comes_straight_back_only_once() {
    let mut scene = Scenario::with([App::deployment("agent", 1).tolerating()]);
    scene.drain(json!({"timeout": "10s", "on_timeout": "force", "pods": {"tolerating": "wait"}}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Delete), scene.pod_state("agent-1")), (vec![("agent-0", 10.0)], PodState::Left));
}

#[test]
fn no_pod_is_deleted_once_force_is_switched_off() {
    let mut scene = Scenario::with_frozen_db();
    scene.reply(Delete, Reply::Refuse("forbidden"));
    scene.drain(json!({"timeout": "30s", "on_timeout": "force"}));
    scene.wait(35);
    scene.amend(json!({"on_timeout": "pause"}));
    scene.reply(Delete, Reply::Normal);
    assert_eq!(scene.run_until(DrainState::Paused), 60.0);
    assert!(scene.pod("db-0").is_serving());
}

#[test]
fn force_does_not_count_the_time_in_which_the_cluster_could_not_be_read() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({"timeout": "100s", "on_timeout": "force"}));
    for outage in [200, 30] {
        scene.wait(20);
        scene.break_watches("connection refused");
        scene.wait(outage);
        scene.restore_watches();
    }
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Delete), [("db-0", 330.0)]);
}

#[test]
fn force_waits_a_whole_timeout_under_a_new_leader_also_across_a_pause() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({"timeout": "100s", "on_timeout": "force"}));
    scene.wait(20);
    scene.kill_server();
    scene.wait(480);
    scene.start_server();
    scene.wait(10);
    scene.pause();
    scene.wait(1000);
    scene.resume();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Delete), [("db-0", 1600.0)]);
}

#[test]
fn force_does_not_count_an_outage_that_the_engine_reports() {
    let mut scene = Scenario::with_frozen_db();
    let id = scene.drain(json!({"timeout": "100s", "on_timeout": "force"}));
    let mut planner = scene.into_planner();
    planner.step(at(20));
    planner.report_outage();
    for (time, expected) in [(500, false), (579, false), (580, true)] {
        planner.step(at(time));
        assert_eq!(planner.drain(id).unwrap().node(0).forced, expected, "at {time} s");
    }
}

#[test]
fn force_deletes_only_the_named_pod() {
    let mut scene = Scenario::with([App::stateful_set("db", 2)]);
    scene.set_budget(Pdb::max_unavailable("db", 0));
    scene.drain(json!({}));
    scene.wait(10);
    scene.force("db-0");
    scene.wait(60);
    assert_eq!((scene.calls(Delete), scene.pods_on("a")), (vec![("db-0", 10.0)], vec!["db-1"]));
}

#[test]
fn a_force_in_a_pause_waits_for_the_resume() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    scene.wait(10);
    scene.pause();
    scene.force("db-0");
    scene.wait(50);
    scene.resume();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Delete), [("db-0", 60.0)]);
}
