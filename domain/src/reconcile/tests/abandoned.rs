//! Detached pods whose Deployment, ReplicaSet or drain has gone.

use crate::scenario::*;

/// `web-0` is detached, and its replacement does not start.
fn mid_replacement() -> Scenario {
    let mut scene = Scenario::with([App::deployment("web", 1).slow_to_start()]);
    scene.drain(json!({}));
    scene.wait(5);
    assert_eq!(scene.detached(), ["web-0"]);
    scene
}

#[test]
fn a_detached_pod_serves_until_it_is_replaced_though_its_deployment_was_orphaned() {
    let mut scene = mid_replacement();
    scene.orphan("web");
    scene.wait(120);
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.fewest_serving("web"), 1);
}

#[test]
fn an_orphaned_replica_set_takes_its_pod_back_on_a_cancel() {
    let mut scene = mid_replacement();
    scene.orphan("web");
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!((scene.live_pods("web"), scene.detached()), (vec!["web-0"], vec![]));
}

#[test]
fn a_detached_pod_that_nothing_would_recreate_is_not_evicted() {
    let mut scene = mid_replacement();
    scene.orphan("web");
    scene.prune_replica_set("web");
    scene.run_until(DrainState::Failed);
    assert_eq!((scene.live_pods("web"), scene.detached()), (vec!["web-0"], vec![]));
}

#[test]
fn a_pod_whose_drain_was_lost_in_a_restore_is_handed_back() {
    let mut scene = mid_replacement();
    scene.restore_empty_backup();
    assert_eq!((scene.live_pods("web"), scene.detached()), (vec!["web-0"], vec![]));
}

#[test]
fn a_pod_whose_replica_set_was_pruned_is_evicted_once_its_deployment_is_whole_without_it() {
    let mut scene = mid_replacement();
    scene.kill_server();
    scene.roll_out("web");
    scene.prune_replica_set("web");
    scene.cancel();
    scene.start_server();
    scene.run_until(DrainState::Cancelled);
    scene.wait(60);
    assert_eq!(scene.calls(Evict), []);
    scene.lift(Hold::Start, "web");
    scene.wait(5);
    assert_eq!((scene.pods_on("a").contains(&"web-0"), scene.fewest_serving("web")), (false, 1));
}

#[test]
fn a_pause_does_not_wait_for_a_pod_that_has_no_replica_set_to_go_back_to() {
    let mut scene = mid_replacement();
    scene.kill_server();
    scene.roll_out("web");
    scene.prune_replica_set("web");
    scene.pause();
    scene.start_server();
    assert!(scene.run_until(DrainState::Paused) < 10.0);
}

#[test]
fn a_skipped_pod_that_has_no_replica_set_to_go_back_to_does_not_hold_its_node() {
    let mut scene = mid_replacement();
    scene.kill_server();
    scene.roll_out("web");
    scene.prune_replica_set("web");
    scene.skip("web-0");
    scene.start_server();
    scene.run_until(DrainState::Done);
}

#[test]
fn a_last_pod_whose_replica_set_was_pruned_waits_for_the_rollout_under_a_lax_budget_too() {
    let mut scene = mid_replacement();
    scene.set_budget(Pdb::max_unavailable("web", 1));
    scene.kill_server();
    scene.roll_out("web");
    scene.prune_replica_set("web");
    scene.pause();
    scene.start_server();
    scene.wait(5);
    scene.resume();
    scene.wait(60);
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.fewest_serving("web"), 1);
}

#[test]
fn a_budget_does_not_count_on_both_an_orphaned_pod_and_its_replacement() {
    let mut scene = Scenario::with([App::deployment("web", 2).on(&["a", "b"]).slow_to_start()]);
    scene.set_budget(Pdb::min_available("web", 2));
    scene.drain(json!({}));
    scene.wait(5);
    scene.orphan("web");
    scene.reply(Offer, Reply::Stall);
    scene.cancel();
    scene.lift(Hold::Start, "web");
    scene.drain(json!({"nodes": ["b"]}));
    scene.wait(5);
    assert_eq!(scene.calls(Evict), []);
}

#[test]
fn the_sweep_repeats_a_refused_eviction_as_soon_as_the_budget_is_gone() {
    let mut scene = mid_replacement();
    scene.kill_server();
    scene.roll_out("web");
    scene.prune_replica_set("web");
    scene.set_budget(Pdb::min_available("web", 2));
    scene.cancel();
    scene.start_server();
    scene.lift(Hold::Start, "web");
    scene.wait(10);
    scene.remove_budget("web");
    scene.wait(2);
    assert!(!scene.pods_on("a").contains(&"web-0"));
}

#[test]
fn an_eviction_in_flight_still_counts_once_the_deployment_is_orphaned() {
    let mut scene = Scenario::with([App::deployment("web", 2).slow_to_start()]);
    scene.reply(Evict, Reply::Stall);
    scene.drain(json!({"replace_first": "never"}));
    scene.wait(2);
    scene.orphan("web");
    scene.wait(2);
    assert_eq!(scene.calls(Evict).len(), 1);
}
