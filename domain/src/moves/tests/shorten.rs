//! Grace periods that are running already.

use crate::scenario::*;

/// Somebody has deleted the pod `a`, which has a day to stop.
fn terminating() -> Scenario {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.delete_pod("a");
    scene
}

fn grace(scene: &Scenario) -> i64 {
    scene.pod("a").deletion_grace_seconds
}

#[test]
fn grace_period_shortens_a_running_grace_period_by_one_eviction_and_never_lengthens_it() {
    for (asked, expected, evictions) in [("20s", 20, 1), ("2d", 24 * 3600, 0)] {
        let mut scene = terminating();
        scene.drain(json!({"grace_period": asked}));
        scene.wait(30);
        assert_eq!((grace(&scene), scene.calls(Evict).len(), scene.calls(Delete).len()), (expected, evictions, 0));
    }
}

#[test]
fn a_changed_grace_period_applies_to_a_pod_that_the_drain_has_evicted() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(20);
    scene.amend(json!({"grace_period": "40s"}));
    assert_eq!((grace(&scene), scene.pod_state("a")), (40, PodState::Terminating));
}

#[test]
fn forcing_a_terminating_pod_ends_its_grace_period() {
    let mut scene = terminating();
    scene.drain(json!({}));
    scene.wait(5);
    scene.force("a");
    assert_eq!((grace(&scene), times!(scene, PodEvent::DeletionRequested { grace_seconds: 1 })), (1, vec![5.0]));
}

#[test]
fn a_repeated_force_does_not_end_the_grace_period_that_the_first_gave() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"settle": "1m"}));
    for _ in 0..2 {
        scene.wait(15);
        scene.force("a");
    }
    assert_eq!((grace(&scene), scene.calls(Delete).len()), (24 * 3600, 1));
}

#[test]
fn a_forced_node_leaves_a_terminating_pod_30_seconds_and_any_other_its_own_grace_period() {
    let mut scene = terminating();
    scene.add_app(App::job("guarded").protected().slow_to_stop());
    scene.drain(json!({"timeout": "10s", "on_timeout": "force"}));
    scene.wait(60);
    assert_eq!((grace(&scene), scene.pod("guarded").deletion_grace_seconds), (30, 24 * 3600));
}

#[test]
fn a_budgets_earlier_refusal_does_not_delay_the_shortening() {
    let mut scene = Scenario::with([App::stateful_set("a", 1).slow_to_stop()]);
    scene.set_budget(Pdb::max_unavailable("a", 0));
    scene.drain(json!({"grace_period": "20s"}));
    scene.wait(5);
    scene.delete_pod("a-0");
    assert_eq!(scene.pod("a-0").deletion_grace_seconds, 20);
}
