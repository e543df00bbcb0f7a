//! A pool that gains a node while it is drained.

use crate::{call::Operation, scenario::*, snapshot::NodeAffinity};

/// Drains `pool=old`, which the node `late` joins with the pod `report`. All that is left is for the drain to end.
fn grown_pool(request: serde_json::Value) -> Scenario {
    let mut scene = Scenario::with([App::job("slow").slow_to_stop(), App::job("report").on(&["late"])]);
    scene.label_node("a", "pool", "old");
    scene.drain(request);
    scene.wait(10);
    scene.label_node("late", "pool", "old");
    scene.lift(Hold::Stop, "slow");
    scene
}

#[test]
fn a_retired_pool_that_gained_a_node_with_pods_to_move_fails_the_drain() {
    let mut scene = grown_pool(json!({"selector": "pool=old"}));
    scene.run_until(DrainState::Failed);
    assert_mentions(scene.error(), &["late", "cap the pool", "name the nodes"]);
    assert!(scene.phase("a") == NodePhase::Done && scene.is_unmarked("late"));
}

#[test]
fn pods_that_would_stay_anyway_do_not_fail_the_drain() {
    let mut scene = grown_pool(json!({"selector": "pool=old", "pod_selector": "app=slow"}));
    scene.run_until(DrainState::Done);
}

#[test]
fn a_rolling_drain_only_warns() {
    let mut scene = grown_pool(json!({"selector": "pool=old", "mode": "rolling"}));
    scene.run_until_phase("a", NodePhase::Done);
    scene.release();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.warnings(), [WarningCode::LateMatch]);
}

#[test]
fn placeholders_avoid_every_node_that_the_selector_matches() {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    let label = |scene: &mut Scenario, node, pool, size| {
        scene.label_node(node, "pool", pool);
        scene.label_node(node, "size", size);
    };
    label(&mut scene, "a", "old", "8");
    scene.drain(json!({"selector": "pool=old,size>4", "reserve_capacity": true}));
    let Some(Operation::Reserve { affinities, .. }) = scene.actions(Reserve)[0].operation().cloned() else {
        panic!("the call creates no placeholder");
    };
    for (pool, size, is_admitted) in [("old", "5", false), ("old", "4", true), ("new", "8", true)] {
        label(&mut scene, "spare", pool, size);
        let snapshot = scene.snapshot();
        let admits = |affinity: &NodeAffinity| affinity.admits(snapshot.node_named("spare").unwrap());
        assert_eq!(affinities.iter().all(admits), is_admitted, "{pool} {size}");
    }
}
