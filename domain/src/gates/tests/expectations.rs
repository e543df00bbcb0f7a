//! Whether a wait is routine, needs a look, or cannot end.

use crate::{scenario::*, snapshot::Kind};

/// The wait is routine until `time`, and then no longer.
#[track_caller]
fn assert_overdue_at(scene: &mut Scenario, code: BlockerCode, time: f64) {
    scene.wait(time - 1.0 - scene.now());
    assert!(scene.blocker(code).routine);
    scene.wait(2);
    assert!(!scene.blocker(code).routine);
    assert_mentions(&scene.blocker(code).message, &["longer than expected"]);
}

#[test]
fn a_successor_that_runs_and_is_never_ready_stops_being_routine_and_is_named() {
    for (app, budget, code, time) in [
        (App::deployment("app", 1), false, BlockerCode::ReplacementPending, 5.0 + 10.0 + 30.0),
        (App::stateful_set("app", 2), false, BlockerCode::KeepServing, 7.0 + 10.0 + 30.0),
        (App::stateful_set("app", 2), true, BlockerCode::BudgetExhausted, 7.0 + 10.0 + 30.0),
    ] {
        let mut scene = Scenario::with([app.starts_in(5).never_ready_again()]);
        if budget {
            scene.set_budget(Pdb::max_unavailable("app", 1));
        }
        scene.drain(json!({}));
        assert_overdue_at(&mut scene, code, time);
        assert_mentions(&scene.blocker(code).remedy, &["kubectl -n shop describe pod app-"]);
    }
}

#[test]
fn a_long_chain_of_moves_stays_routine() {
    let mut scene = Scenario::with([App::stateful_set("db", 12).starts_in(60)]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(times!(scene, NodeEvent::NodeBlocked(ref blocker) if !blocker.routine), [0.0; 0]);
}

#[test]
fn a_successor_that_is_never_created_stops_being_routine() {
    let mut scene = Scenario::with([App::stateful_set("db", 2)]);
    scene.limit_pods(1);
    scene.drain(json!({}));
    assert_overdue_at(&mut scene, BlockerCode::KeepServing, 1.0 + 30.0 + 1.0 + 30.0);
}

#[test]
fn a_pod_that_outlasts_its_grace_period_stops_being_routine() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"grace_period": "20s"}));
    assert_overdue_at(&mut scene, BlockerCode::Terminating, 31.0);
}

#[test]
fn a_pod_that_its_template_protects_is_hopeless_at_once_and_in_the_plan() {
    let mut scene = Scenario::with([App::deployment("web", 1).protected().controller(|web| web.protects_pods = true)]);
    let plan = scene.plan(json!({}));
    assert_eq!((plan.can_finish, plan.blockers.len()), (false, 1));
    scene.drain(json!({}));
    scene.wait(3);
    assert!(scene.blocker(BlockerCode::PodNeverFinishes).hopeless);

    let by_hand = Scenario::with([App::deployment("web", 1).protected()]);
    assert!(by_hand.plan(json!({})).can_finish);
}

#[test]
fn a_node_that_is_not_ready_is_named_and_its_pods_grace_is_not_sat_out() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.edit_node("a", |node| node.ready = false);
    let plan = scene.plan(json!({}));
    assert_eq!((plan.can_finish, plan.blockers[0].cause.code()), (true, BlockerCode::NodeDown));
    scene.drain(json!({}));
    scene.wait(5);
    assert_eq!(scene.blockers(), [BlockerCode::NodeDown]);
    assert_mentions(
        &scene.blocker(BlockerCode::NodeDown).remedy,
        &["switched off", "kubectl taint node a", "out-of-service"],
    );
    assert_eq!((scene.run_until(DrainState::Done), scene.pod_state("a")), (61.0, PodState::Unconfirmed));
    assert_mentions(scene.warning(WarningCode::PodUnconfirmed), &["never seen to stop", "out-of-service"]);
}

#[test]
fn a_node_that_is_down_for_a_moment_keeps_its_pods_grace() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(100);
    scene.edit_node("a", |node| (node.ready, node.ready_changed_at) = (false, at(100)));
    scene.wait(50);
    scene.edit_node("a", |node| node.ready = true);
    scene.wait(100);
    assert_eq!(scene.pod_state("a"), PodState::Terminating);
}

#[test]
fn a_server_clock_that_runs_ahead_does_not_end_a_grace_period_early() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.set_clock_lead(300);
    scene.drain(json!({"grace_period": "10s"}));
    assert_eq!(scene.run_until(DrainState::Done), 300.0 + 1.0 + 10.0 + 60.0);
}

#[test]
fn a_controller_that_cannot_be_found_is_named_as_that() {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.edit_pod("db-0", |pod| pod.owner.as_mut().unwrap().uid = "unseen".into());
    scene.drain(json!({}));
    scene.wait(5);
    assert_eq!(scene.blockers(), [BlockerCode::ControllerMissing]);
}

#[test]
fn a_plan_says_which_rules_a_missing_right_switches_off() {
    let scene = Scenario::with([App::job("report")]);
    let mut snapshot = scene.snapshot();
    for kind in [Kind::Job, Kind::Lease] {
        snapshot.apply(crate::snapshot::Change::Forbidden(kind));
    }
    let plan = crate::dry_run::plan(&request(json!({})), &Default::default(), snapshot, at(0)).unwrap();
    assert!(plan.can_finish && plan.pods[0].round.is_some());
    assert_eq!(
        plan.warnings
            .iter()
            .filter(|warning| warning.code == WarningCode::RuleSwitchedOff)
            .count(),
        2
    );
}

#[test]
fn a_plan_says_that_operators_react_to_the_cordon_of_queued_nodes() {
    let scene = Scenario::with([App::operated("db", 2).on(&["a", "b"])]);
    let warnings = |mode, most| scene.plan(json!({"nodes": ["a", "b"], "mode": mode, "max_parallel": most})).warnings;
    assert_mentions(&warnings("retire", 1)[0].message, &["(b)", "operators", "shop/db-1"]);
    assert_eq!((warnings("retire", 2), warnings("rolling", 1)), (vec![], vec![]));
}

#[test]
fn no_wait_is_routine_in_the_last_five_minutes_before_the_timeout() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(24 * 60);
    assert!(scene.blocker(BlockerCode::Terminating).routine);
    scene.wait(61);
    assert!(!scene.blocker(BlockerCode::Terminating).routine);
}

#[test]
fn a_blocker_follows_the_readiness_of_the_node_that_its_unready_pod_is_on() {
    let mut scene = Scenario::with([App::stateful_set("db", 2).on(&["a", "spare"]).never_ready_again()]);
    scene.edit_pod("db-1", |pod| pod.ready_since = None);
    scene.drain(json!({}));
    scene.wait(4);
    scene.edit_node("spare", |node| node.ready = false);
    scene.wait(1);
    assert_mentions(&scene.blocker(BlockerCode::KeepServing).message, &["its node spare is not Ready"]);
}
