//! Leaders whose successor is Ready only once it has the Lease.

use crate::scenario::*;

fn leader(app: App) -> Scenario {
    let mut scene = Scenario::with([app.starts_in(4)]);
    scene.give_lease("plugin-0", None);
    scene
}

fn plugin() -> App {
    App::deployment("plugin", 1).never_ready_again()
}

#[test]
fn a_leader_goes_once_its_successor_has_run_unready_15_seconds_longer_than_the_leader_took() {
    let mut scene = leader(plugin());
    assert_eq!(scene.plan(json!({})).warnings[0].code, WarningCode::LeaseHolder);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("plugin-0", 4.0 + 4.0 + 15.0)]);
    assert_eq!(scene.warnings(), [WarningCode::LeaseHolder]);
}

#[test]
fn a_successor_that_becomes_ready_is_waited_for() {
    let mut scene = leader(App::deployment("plugin", 1));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.fewest_serving("plugin"), 1);
}

#[test]
fn a_standby_that_has_long_been_unready_takes_over_at_once() {
    for app in [App::deployment("plugin", 2), App::stateful_set("plugin", 2)] {
        let mut scene = leader(app.on(&["a", "spare"]).never_ready_again());
        scene.edit_pod("plugin-1", |pod| pod.ready_since = None);
        assert!(scene.plan(json!({})).can_finish);
        scene.drain(json!({}));
        assert!(scene.run_until(DrainState::Done) < 5.0);
    }
}

#[test]
fn a_pod_with_no_lease_and_a_successor_that_has_restarted_are_no_reason_to_go() {
    let (mut without_lease, mut crashing) =
        (Scenario::with([plugin()]), leader(plugin().pods(|pod| pod.has_restarted = true)));
    for scene in [&mut without_lease, &mut crashing] {
        scene.drain(json!({}));
        scene.wait(600);
        assert_eq!(scene.calls(Evict), []);
    }
}

#[test]
fn a_leader_does_not_go_past_its_budget_or_while_other_pods_are_ready_without_the_lease() {
    let mut under_budget = leader(plugin());
    under_budget.set_budget(Pdb::min_available("plugin", 1));
    let mut with_peers = leader(App::stateful_set("plugin", 3).on(&["a", "spare", "spare"]));
    with_peers.edit_pod("plugin-1", |pod| pod.ready_since = None);
    for scene in [&mut under_budget, &mut with_peers] {
        scene.drain(json!({}));
        scene.wait(600);
        assert_eq!(scene.calls(Evict), []);
    }
}

#[test]
fn a_leader_hands_over_to_a_standby_on_a_node_that_is_queued_behind_its_own() {
    let mut scene = leader(App::stateful_set("plugin", 2).on(&["a", "b"]).never_ready_again());
    scene.edit_pod("plugin-1", |pod| pod.ready_since = None);
    scene.drain(json!({"nodes": ["a", "b"], "max_parallel": 1}));
    assert!(scene.run_until_phase("a", NodePhase::Done) < 5.0);
}

#[test]
fn a_lease_counts_until_it_expires_and_a_plan_expects_it_to_be_renewed() {
    let mut scene = leader(plugin());
    scene.give_lease("plugin-0", Some(at(15)));
    assert!(scene.plan(json!({})).can_finish);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.calls(Evict), []);
    scene.give_lease("plugin-0", Some(at(75)));
    scene.run_until(DrainState::Done);
}

#[test]
fn a_leader_that_only_its_budget_holds_names_that_budget() {
    let mut scene = leader(plugin());
    scene.set_budget(Pdb::min_available("plugin", 1));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::BudgetExhausted), ["plugin-0"]);
}

#[test]
fn a_detached_leader_still_hands_over_after_its_deployment_was_orphaned() {
    let mut scene = leader(plugin());
    scene.drain(json!({}));
    scene.wait(2);
    scene.orphan("plugin");
    scene.run_until(DrainState::Done);
}
