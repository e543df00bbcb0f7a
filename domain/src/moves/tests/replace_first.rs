//! A Deployment's pod serves until its replacement is Available.

use crate::{duration::Duration, scenario::*};

const SHOP: [&str; 3] = ["api", "cart", "web"];

fn web(replicas: usize) -> App {
    App::deployment("web", replicas)
}

/// Three Deployments under one budget, which lets one pod go at a time. No replacement starts.
fn sharing_a_budget(replicas: usize) -> Scenario {
    let mut scene = Scenario::with(SHOP.map(|name| App::deployment(name, replicas).slow_to_start()));
    scene.set_budget(Pdb::max_unavailable("shop", 1).over(&SHOP));
    scene
}

#[test]
fn a_lone_replica_moves_with_no_outage_whatever_its_budget_allows() {
    for budget in [None, Some(Pdb::max_unavailable("web", 1)), Some(Pdb::min_available("web", 1))] {
        let mut scene = Scenario::with([web(1).starts_in(20)]);
        if let Some(budget) = budget {
            scene.set_budget(budget);
        }
        scene.drain(json!({}));
        scene.wait(10);
        assert_eq!(scene.pods_blocked_by(BlockerCode::ReplacementPending), ["web-0"]);
        scene.run_until(DrainState::Done);
        assert_eq!((scene.calls(Detach), scene.calls(Evict)), (vec![("web-0", 0.0)], vec![("web-0", 20.0)]));
        assert_eq!((scene.fewest_serving("web"), scene.live_pods("web")), (1, vec!["web-1"]));
    }
}

#[test]
fn the_replacement_starts_during_settle_and_nothing_is_evicted_then() {
    let mut scene = Scenario::with([web(1)]);
    scene.drain(json!({"settle": "10m"}));
    scene.wait(599);
    assert!(scene.phase("a") == NodePhase::DelayWait && scene.pod("web-1").is_serving());
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("web-0", 600.0)]);
}

#[test]
fn a_detached_pod_stays_for_the_min_ready_seconds_of_its_replacement() {
    let mut scene = Scenario::with([web(1).starts_in(5).controller(|web| web.min_ready = Duration::seconds(40))]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("web-0", 45.0)]);
}

#[test]
fn the_budget_is_spent_at_once_and_no_more_than_max_surge_pods_are_detached() {
    let mut scene = Scenario::with([web(8).slow_to_start().controller(|web| web.max_surge = 2)]);
    scene.set_budget(Pdb::max_unavailable("web", 1));
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.detached().len(), scene.calls(Evict).len(), scene.live_pods("web").len()), (2, 1, 10));
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert_eq!((scene.fewest_serving("web"), scene.live_pods("web").len()), (7, 8));
}

#[test]
fn under_a_shared_budget_each_pod_waits_for_a_replacement_of_its_own() {
    let mut scene = sharing_a_budget(1);
    scene.drain(json!({}));
    for app in SHOP {
        scene.wait(10);
        scene.lift(Hold::Start, app);
    }
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("api-0", 10.0), ("cart-0", 20.0), ("web-0", 30.0)]);
}

#[test]
fn a_shared_budget_is_never_overspent() {
    let mut scene = sharing_a_budget(3);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.detached().len(), scene.calls(Evict).len()), (3, 1));
    for app in SHOP {
        scene.lift(Hold::Start, app);
    }
    scene.run_until(DrainState::Done);
    // One request for each pod, so the budget refused none.
    assert_eq!(scene.calls(Evict).len(), 9);
    assert!(SHOP.iter().all(|app| scene.fewest_serving(app) >= 2 && scene.live_pods(app).len() == 3));
}

#[test]
fn after_a_restart_a_detached_pod_still_waits_for_its_replacement() {
    let mut scene = Scenario::with([web(1).starts_in(60)]);
    scene.drain(json!({}));
    scene.wait(10);
    scene.restart_server();
    scene.run_until(DrainState::Done);
    assert_eq!((scene.calls(Detach), scene.calls(Evict)), (vec![("web-0", 0.0)], vec![("web-0", 60.0)]));
}

#[test]
fn after_a_refused_patch_the_deployments_pods_go_by_the_ordinary_rules() {
    let mut scene = Scenario::with([web(2).starts_in(20)]);
    scene.reply(Detach, Reply::Refuse("labels are frozen"));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_mentions(scene.warning(WarningCode::ReplaceFirstAbandoned), &["labels are frozen"]);
    assert_eq!((scene.calls(Detach).len(), scene.fewest_serving("web")), (1, 1));
}

#[test]
fn the_last_pod_keeps_serving_while_its_replacement_is_refused() {
    let mut scene = Scenario::with([App::deployment("web", 1)]);
    scene.refuse_pods(Some("violates PodSecurity"));
    scene.drain(json!({}));
    scene.wait(120);
    let blocker = scene.blocker(BlockerCode::ReplacementPending);
    assert!(!blocker.routine && scene.calls(Evict).is_empty());
    assert_mentions(&blocker.message, &["violates PodSecurity"]);

    scene.refuse_pods(None);
    scene.run_until(DrainState::Done);
    assert_eq!((scene.fewest_serving("web"), scene.warnings()), (1, vec![]));
}

#[test]
fn a_detach_that_meets_a_passing_error_is_retried() {
    let mut scene = Scenario::with([App::deployment("web", 1)]);
    scene.reply(Detach, Reply::Fail("failed calling webhook"));
    scene.drain(json!({}));
    scene.wait(60);
    assert_mentions(&scene.blocker(BlockerCode::PodPatchRefused).message, &["failed calling webhook"]);

    scene.reply(Detach, Reply::Normal);
    scene.run_until(DrainState::Done);
    assert_eq!((scene.fewest_serving("web"), scene.warnings()), (1, vec![]));
}
