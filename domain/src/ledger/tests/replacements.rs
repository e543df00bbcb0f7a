//! A detached pod's replacement is for that pod alone. No other pod may go on its account.

use crate::scenario::*;

#[test]
fn a_ready_replacement_is_no_allowance_for_another_pod() {
    for budget in [None, Some(Pdb::min_available("web", 2))] {
        let mut scene = Scenario::with([App::deployment("web", 2).on(&["a", "b"])]);
        if let Some(budget) = budget {
            scene.set_budget(budget);
        }
        scene.cordon("b");
        scene.drain(json!({"settle": "100s", "keep_serving": "100%"}));
        scene.wait(10);
        scene.drain(json!({"nodes": ["b"], "keep_serving": "100%"}));
        scene.run_until(DrainState::Done);
        assert_eq!(scene.calls(Evict), [("web-0", 100.0), ("web-1", 101.0)]);
        assert_eq!(scene.fewest_serving("web"), 2);
    }
}

#[test]
fn no_other_pod_is_evicted_while_a_detached_pod_lacks_its_replacement() {
    let mut scene = Scenario::with([App::deployment("web", 4).on(&["a", "b", "spare", "spare"]).slow_to_start()]);
    scene.cordon("b");
    scene.drain(json!({"keep_serving": "100%"}));
    scene.drain(json!({"nodes": ["b"]}));
    scene.wait(60);
    assert_eq!((scene.detached(), scene.calls(Evict)), (vec!["web-0"], vec![]));
    assert_eq!(scene.pods_blocked_by(BlockerCode::ReplacementPending), ["web-1"]);
}

/// The worked example of `docs/architecture.md`.
#[test]
fn under_one_budget_the_first_pod_is_evicted_and_the_second_is_replaced_first() {
    let mut scene = Scenario::with([App::deployment("web", 4).on(&["a", "a", "spare", "spare"]).starts_in(5)]);
    scene.set_budget(Pdb::min_available("web", 3));
    scene.drain(json!({}));
    scene.wait(2);
    assert_eq!(scene.pod("web-1").detached().map(|annotation| annotation.serving), Some(3));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Detach), [("web-1", 1.0)]);
    assert_eq!(scene.calls(Evict), [("web-0", 1.0), ("web-1", 6.0)]);
    assert_eq!(scene.fewest_serving("web"), 3);
}
