//! An eviction, from its request until the pod is gone.

use crate::{
    call::{Action, Operation},
    scenario::*,
    snapshot::OwnerKind,
};

#[test]
fn a_pod_keeps_its_own_grace_period_unless_the_request_sets_one_and_gets_at_least_a_second() {
    for (options, expected) in
        [(json!({}), None), (json!({"grace_period": "7s"}), Some(7)), (json!({"grace_period": "0s"}), Some(1))]
    {
        let mut scene = Scenario::with([App::job("report")]);
        scene.drain(options);
        scene.run_until(DrainState::Done);
        let [Action::Change(Operation::Evict { grace_seconds, .. })] = scene.actions(Evict)[..] else { panic!() };
        assert_eq!(*grace_seconds, expected);
    }
}

#[test]
fn a_stateful_sets_pods_are_asked_first() {
    let mut scene = Scenario::with([App::job("batch"), App::stateful_set("db", 1)]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("batch", 1.0)]);
}

#[test]
fn a_refused_eviction_is_shown_recorded_once_and_repeated_with_a_backoff() {
    let mut scene = Scenario::with([App::job("report")]);
    scene.reply(Evict, Reply::Refuse("the guest is migrating"));
    scene.drain(json!({}));
    scene.wait(30);
    let cause = Cause::EvictionRefused { message: "the guest is migrating".into() };
    assert_eq!(
        (&scene.blocker(BlockerCode::EvictionRefused).cause, scene.pod_state("report")),
        (&cause, PodState::Pending)
    );
    scene.reply(Evict, Reply::Normal);
    scene.run_until(DrainState::Done);

    let sent: Vec<f64> = scene.calls(Evict).into_iter().map(|(_, time)| time).collect();
    assert_eq!(sent, [1.0, 1.25, 1.75, 2.75, 4.75, 8.75, 16.75, 26.75, 36.75]);
    assert_eq!(times!(scene, PodEvent::EvictionRequested {} | PodEvent::EvictionRefused { .. }), [1.0, 1.0]);
}

#[test]
fn a_pod_whose_kubelet_is_silent_is_reported_as_unconfirmed_and_never_forced() {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.hold(Hold::Stop, "db");
    scene.drain(json!({"stuck_timeout": "100s"}));
    // One second of settle, 30 seconds of grace, and then stuck_timeout.
    assert_eq!(scene.run_until(DrainState::Done), 131.0);
    assert_eq!((scene.pod_state("db-0"), scene.warnings()), (PodState::Unconfirmed, vec![WarningCode::PodUnconfirmed]));
    assert_eq!(scene.writes(), [(Mark, "a"), (Evict, "db-0")]);
}

#[test]
fn a_stopped_pod_with_a_finalizer_is_waited_for_and_does_not_count_as_left() {
    let mut scene = Scenario::with([App::job("held").pods(|pod| pod.finalizers = ["backup".into()].into())]);
    scene.drain(json!({}));
    scene.wait(20);
    assert_eq!(scene.blocker(BlockerCode::Terminating).cause, Cause::Terminating { finalizers: vec!["backup".into()] });
    scene.edit_pod("held", |pod| pod.finalizers = [].into());
    assert_eq!((scene.state(), scene.pod_state("held")), (DrainState::Done, PodState::Gone));
}

#[test]
fn only_a_jobs_own_finalizer_is_routine() {
    let tracking = "batch.kubernetes.io/job-tracking";
    for (finalizers, is_routine) in [(vec![tracking], true), (vec![tracking, "backup"], false)] {
        let finalizers = finalizers.into_iter().map(Into::into).collect();
        let mut scene = Scenario::with([App::job("report").slow_to_stop().pods(|pod| pod.finalizers = finalizers)]);
        scene.drain(json!({}));
        scene.wait(5);
        assert_eq!(scene.blocker(BlockerCode::Terminating).cause.is_routine(), is_routine);
    }
}

#[test]
fn a_pod_whose_eviction_was_accepted_is_waited_for_though_the_policy_then_says_leave() {
    let mut scene = Scenario::with([App::job("report")]);
    scene.drain(json!({}));
    scene.delay_watches();
    scene.wait(1);
    scene.amend(json!({"pods": {"job": "leave"}}));
    assert_eq!((scene.state(), scene.pod_state("report")), (DrainState::Running, PodState::Terminating));
}

#[test]
fn a_pod_waits_30_seconds_for_the_watches_to_show_its_controller() {
    let mut scene = Scenario::with([App::job("orphan")]);
    scene.edit_pod("orphan", |pod| pod.owner.as_mut().unwrap().kind = OwnerKind::ReplicaSet);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("orphan", 30.0)]);
}
