//! When a pod is not replaced first.

use serde_json::Value;

use crate::{
    marks::HASH_LABEL,
    rules::replace_first::Obstacle,
    scenario::*,
    snapshot::{HOSTNAME_LABEL, NodeAffinity, OwnerKind},
};

fn web() -> App {
    App::deployment("web", 1).slow_to_start()
}

/// The plan names `obstacle`, and the drain evicts the pod without waiting for a replacement.
#[track_caller]
fn assert_simply_evicted(mut scene: Scenario, options: Value, obstacle: Obstacle) {
    assert_eq!(scene.plan(options.clone()).pods[0].not_replaced_first, Some(obstacle));
    scene.drain(options);
    assert_eq!(scene.run_until(DrainState::Done), 2.0, "{obstacle:?}");
    assert_eq!(scene.writes(), [(Mark, "a"), (Evict, "web-0")], "{obstacle:?}");
}

#[test]
fn not_where_the_pod_or_its_controller_rules_it_out() {
    let pinned = NodeAffinity(vec![label_in(HOSTNAME_LABEL, &["a"])]);
    for (app, obstacle) in [
        (App::new(OwnerKind::ReplicaSet, "web", 1), Obstacle::NotADeployment),
        (web().unready(), Obstacle::NotReady),
        (web().pods(|pod| pod.opted_out = true), Obstacle::OptedOut),
        (web().controller(|deployment| deployment.max_surge = 0), Obstacle::NoSurge),
        (web().disk(Disk::ReadWriteOnce), Obstacle::ExclusiveVolume),
        (web().pods(|pod| pod.shares_device_claim = true), Obstacle::DeviceClaim),
        (web().pods(|pod| pod.affinity = pinned), Obstacle::Pinned),
        (web().pods(|pod| pod.crowds_replacement = true), Obstacle::Spread),
    ] {
        assert_simply_evicted(Scenario::with([app]), json!({}), obstacle);
    }
}

#[test]
fn not_when_the_request_says_never() {
    assert_simply_evicted(Scenario::with([web()]), json!({"replace_first": "never"}), Obstacle::SwitchedOff);
}

#[test]
fn not_during_a_rollout() {
    let mut scene = Scenario::with([web()]);
    scene.cordon("a");
    scene.roll_out("web");
    assert_simply_evicted(scene, json!({}), Obstacle::Rollout);
}

#[test]
fn not_a_pod_that_a_service_selects_by_hash() {
    let mut scene = Scenario::with([web()]);
    scene.add_service_by_hash(label_in(HASH_LABEL, &["1"]));
    assert_simply_evicted(scene, json!({}), Obstacle::SelectedByHash);
}

#[test]
fn not_a_pod_that_a_budget_selects_by_hash() {
    let mut scene = Scenario::with([web()]);
    scene.set_budget(Pdb::max_unavailable("web", 1).selecting(HASH_LABEL, &["1"]));
    assert_simply_evicted(scene, json!({}), Obstacle::SelectedByHash);
}

#[test]
fn not_while_the_replica_set_cannot_create_pods() {
    let mut scene = Scenario::with([web()]);
    scene.limit_pods(1);
    scene.scale("web", 2);
    assert_eq!(scene.plan(json!({})).pods[0].not_replaced_first, Some(Obstacle::ReplicaFailure));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::KeepServing), ["web-0"]);
    assert_eq!(scene.writes(), [(Mark, "a")]);
}

#[test]
fn not_under_a_budget_that_forbids_eviction_unless_the_request_says_always() {
    let mut scene = Scenario::with([App::deployment("web", 1)]);
    scene.set_budget(Pdb::max_unavailable("web", 0));
    assert_eq!(scene.plan(json!({})).pods[0].not_replaced_first, Some(Obstacle::BudgetForbids));
    scene.drain(json!({}));
    scene.wait(30);
    assert_eq!(scene.blockers(), [BlockerCode::BudgetNeverAllows]);
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!(scene.calls(Detach), []);

    scene.drain(json!({"replace_first": "always"}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Detach), scene.fewest_serving("web")), (vec![("web-0", 30.0)], 1));
}

#[test]
fn a_shared_claim_or_a_selector_for_another_hash_is_no_obstacle() {
    let mut scene = Scenario::with([App::deployment("web", 1).disk(Disk::ReadWriteMany)]);
    scene.add_service_by_hash(label_in(HASH_LABEL, &["2"]));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Detach), scene.fewest_serving("web")), (vec![("web-0", 0.0)], 1));
}
