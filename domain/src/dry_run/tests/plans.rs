//! What a plan says that a drain would do.

use crate::{dry_run::Method, request::PodAction, rules::replace_first::Obstacle, scenario::*};

#[test]
fn each_budget_says_whether_its_pods_can_go_at_once_and_which_one_cannot() {
    let mut scene = Scenario::with([App::stateful_set("db", 3), App::stateful_set("queue", 2)]);
    scene.set_budget(Pdb::max_unavailable("db", 1));
    scene.set_budget(Pdb::max_unavailable("queue", 2));
    let plan = scene.plan(json!({}));
    let verdicts = plan.budgets.iter().map(|verdict| {
        let blocking = verdict.blocking_pod.as_ref().map(|pod| &*pod.name);
        (&*verdict.budget.name, verdict.pods, verdict.can_go, verdict.at_once, blocking)
    });
    assert_eq!(verdicts.collect::<Vec<_>>(), [("db", 3, true, false, Some("db-1")), ("queue", 2, true, true, None)]);
    assert_eq!(plan.pods.iter().map(|pod| pod.round).collect::<Vec<_>>(), [1, 2, 3, 1, 2].map(Some));
    assert!(plan.downtime.is_empty());
}

#[test]
fn a_plan_follows_the_options_of_its_request() {
    let scene = Scenario::with([App::stateful_set("db", 2), App::deployment("web", 1)]);
    for (options, rounds, outages, method, obstacle) in [
        (json!({}), 2, 0, Method::ReplaceFirst, None),
        (json!({"replace_first": "never"}), 2, 1, Method::Evict, Some(Obstacle::SwitchedOff)),
        (json!({"keep_serving": "0%"}), 1, 2, Method::Evict, None),
    ] {
        let plan = scene.plan(options);
        assert_eq!((plan.rounds, plan.downtime.len()), (rounds, outages));
        assert_eq!((plan.pods[2].method, plan.pods[2].not_replaced_first), (Some(method), obstacle));
    }
}

#[test]
fn waits_of_unknown_length_are_named_and_do_not_count_as_never() {
    let mut scene = Scenario::with([App::job("batch").protected()]);
    scene.set_delays("a", &["backup"]);
    let plan = scene.plan(json!({}));
    assert_eq!((plan.can_finish, plan.pods[0].verdict.action), (true, PodAction::Wait));
    let codes: Vec<_> = plan.blockers.iter().map(|blocker| blocker.cause.code()).collect();
    assert_eq!(codes, [BlockerCode::DelayAnnotation, BlockerCode::WaitingForPod]);
}

#[test]
fn nodes_behind_one_that_can_never_finish_are_planned_too() {
    let mut scene = Scenario::with_frozen_db();
    scene.add_app(App::job("report").on(&["b"]));
    let plan = scene.plan(json!({"nodes": ["a", "b"], "max_parallel": 1}));
    assert!(!plan.can_finish);
    assert_eq!(plan.pods.iter().map(|pod| pod.method).collect::<Vec<_>>(), [None, Some(Method::Evict)]);
}

#[test]
fn a_plan_names_the_pods_that_fit_nowhere() {
    let mut scene = Scenario::with([App::stateful_set("db", 2).cores(12)]);
    assert!(scene.plan(json!({})).capacity.fits);
    scene.add_app(App::job("filler").cores(12).on(&["spare"]));
    let capacity = scene.plan(json!({})).capacity;
    assert_eq!((capacity.fits, capacity.homeless.len()), (false, 1));
}
