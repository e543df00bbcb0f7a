//! PodDisruptionBudgets: the planner foresees their answer.

use crate::scenario::*;

fn db(replicas: usize) -> App {
    App::stateful_set("db", replicas)
}

fn times_of_evictions(scene: &Scenario) -> Vec<f64> {
    scene.calls(Evict).into_iter().map(|(_, time)| time).collect()
}

#[test]
fn a_budget_is_used_to_the_full_and_never_found_by_being_refused() {
    let mut scene = Scenario::with([db(6).starts_in(9)]);
    scene.set_budget(Pdb::max_unavailable("db", 2));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(times_of_evictions(&scene), [1.0, 1.0, 11.0, 11.0, 21.0, 21.0]);
    assert_eq!(scene.fewest_serving("db"), 4);
}

#[test]
fn only_one_request_under_a_budget_is_in_flight() {
    let mut scene = Scenario::with([db(3)]);
    scene.set_budget(Pdb::max_unavailable("db", 3));
    scene.reply(Evict, Reply::Stall);
    scene.drain(json!({"keep_serving": "0%"}));
    scene.wait(5);
    scene.reply(Evict, Reply::Normal);
    assert_eq!(times_of_evictions(&scene), [1.0, 5.0, 5.0]);
}

#[test]
fn a_spent_budget_holds_up_no_other_pod() {
    let mut scene = Scenario::with([db(3).slow_to_start(), App::stateful_set("queue", 2)]);
    scene.set_budget(Pdb::min_available("db", 2));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_on("a"), ["db-1", "db-2"]);
    assert_eq!(scene.pods_blocked_by(BlockerCode::BudgetExhausted), ["db-1", "db-2"]);
    assert!(!scene.blocker(BlockerCode::BudgetExhausted).cause.is_hopeless());
}

#[test]
fn a_budget_that_never_allows_is_hopeless_and_its_pod_is_asked_once_a_minute() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    scene.wait(10);
    assert!(scene.blocker(BlockerCode::BudgetNeverAllows).cause.is_hopeless());
    let events = scene.current().version;
    scene.wait(140);
    assert_eq!(scene.current().version, events);

    scene.set_budget(Pdb::max_unavailable("db", 1));
    scene.run_until(DrainState::Done);
    assert_eq!(times_of_evictions(&scene), [1.0, 61.0, 121.0, 150.0]);
}

#[test]
fn two_drains_share_one_budget() {
    let mut scene = Scenario::with([db(2), App::stateful_set("queue", 2).on(&["b"])]);
    scene.set_budget(Pdb::max_unavailable("all", 1).over(&["db", "queue"]));
    let first = scene.drain(json!({}));
    scene.drain(json!({"nodes": ["b"]}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.select(first).state(), DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("db-1", 3.0), ("queue-0", 5.0), ("queue-1", 7.0)]);
}

#[test]
fn a_pod_under_two_budgets_is_not_asked_until_one_is_removed() {
    let mut scene = Scenario::with([db(1), App::job("free")]);
    for name in ["by-team", "by-policy"] {
        scene.set_budget(Pdb::max_unavailable(name, 1).over(&["db"]));
    }
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::OverlappingBudgets), ["db-0"]);
    scene.remove_budget("by-team");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("free", 1.0), ("db-0", 60.0)]);
}

#[test]
fn unready_pods_wait_until_their_budget_lets_unhealthy_pods_go() {
    let mut scene = Scenario::with([db(3).unready()]);
    scene.set_budget(Pdb::max_unavailable("db", 1));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.blockers(), [BlockerCode::BudgetUnhealthyPods]);
    scene.set_budget(Pdb::max_unavailable("db", 1).with(|budget| budget.frees_unready = true));
    assert_eq!(times_of_evictions(&scene), [60.0; 3]);
}

#[test]
fn a_budget_whose_status_lags_is_not_asked_until_it_has_caught_up() {
    let mut scene = Scenario::with([db(1)]);
    scene.set_budget(Pdb::max_unavailable("db", 1).with(|budget| budget.stale = true));
    scene.drain(json!({}));
    scene.wait(60);
    scene.set_budget(Pdb::max_unavailable("db", 1));
    assert_eq!(times_of_evictions(&scene), [60.0]);
}

#[test]
fn a_pod_goes_once_its_operator_moves_it_out_of_the_budget() {
    let mut scene = Scenario::with([db(1).label("role", "primary")]);
    scene.set_budget(Pdb::min_available("primary", 1).selecting("role", &["primary"]));
    scene.drain(json!({}));
    scene.wait(10);
    scene.edit_pod("db-0", |pod| pod.labels = pod.labels.with("role", "replica".into()));
    scene.run_until(DrainState::Done);
    assert_eq!(times_of_evictions(&scene), [1.0, 10.0]);
}

#[test]
fn a_blocked_pod_that_returns_elsewhere_under_its_name_is_another_pod() {
    let mut scene = Scenario::with_frozen_db();
    scene.drain(json!({}));
    scene.wait(10);
    scene.delete_pod("db-0");
    assert_eq!(scene.run_until(DrainState::Done), 11.0);
    scene.remove_budget("db");
    scene.wait(600);
    assert_eq!((times_of_evictions(&scene), scene.pods_on("spare")), (vec![1.0], vec!["db-0"]));
}

#[test]
fn an_operators_budget_is_a_wait_for_that_operator_in_the_plan_and_in_the_drain() {
    let owned = Pdb::min_available("db", 1).with(|budget| budget.owner = Some("db".into()));
    let custom = App::new(crate::snapshot::OwnerKind::Custom, "db", 1);
    for (app, budget) in [(db(1), owned), (custom, Pdb::min_available("db", 1))] {
        let mut scene = Scenario::with([app]);
        scene.set_budget(budget);
        let plan = scene.plan(json!({}));
        assert!(plan.can_finish && plan.budgets[0].can_go);
        assert!(matches!(&plan.blockers[..], [wait] if !wait.hopeless && wait.message.contains("operator of db")));

        scene.drain(json!({}));
        scene.wait(10);
        let blocker = scene.blocker(BlockerCode::BudgetNeverAllows);
        assert!(!blocker.hopeless && !blocker.routine);
        assert_eq!(times_of_evictions(&scene), [1.0]);
    }
}

#[test]
fn a_finished_pod_under_a_budget_does_not_suppress_the_eviction_signal() {
    let mut scene = Scenario::with([App::bare_pod("vm").safe_to_evict(), App::bare_pod("old").on(&["spare"])]);
    scene.complete_pod("old");
    scene.set_budget(Pdb::min_available("vm", 1).over(&["vm", "old"]));
    scene.drain(json!({}));
    scene.wait(10);
    assert_eq!((scene.blockers(), times_of_evictions(&scene)), (vec![BlockerCode::BudgetNeverAllows], vec![1.0]));
}
