//! Which nodes are out at once when a pool is retired.

use NodePhase::{Cancelled, Done, EvictingNonCritical as Evicting, Failed, Queued};

use crate::{reconcile::Policy, scenario::*};

const POOL: [&str; 3] = ["a", "b", "c"];

fn capped_at(most_draining: usize) -> Scenario {
    let apps = POOL.map(|node| App::job(node).on(&[node]).slow_to_stop());
    Scenario::with_policy(Policy { most_draining, ..Policy::default() }, apps)
}

#[test]
fn max_parallel_nodes_drain_at_once_in_the_order_asked() {
    for max_parallel in [json!(2), json!("50%"), json!("26%")] {
        let nodes = ["d", "c", "b", "a"];
        let mut scene = Scenario::with_busy_nodes(&nodes);
        scene.drain(json!({"nodes": nodes, "max_parallel": max_parallel}));
        scene.wait(10);
        assert_eq!(scene.phases(), [Evicting, Evicting, Queued, Queued]);
        scene.lift(Hold::Stop, "c");
        scene.wait(10);
        assert_eq!(scene.phases(), [Evicting, Done, Evicting, Queued]);
        assert_eq!(nodes.map(|node| scene.marks(node).balancer_label.is_some()), [true, true, true, false]);
        for node in ["d", "b", "a"] {
            scene.lift(Hold::Stop, node);
        }
        scene.run_until(DrainState::Done);
    }
}

#[test]
fn a_higher_max_parallel_starts_more_nodes() {
    let mut scene = Scenario::with_busy_nodes(&POOL);
    scene.drain(json!({"nodes": POOL, "max_parallel": 1}));
    scene.wait(10);
    scene.amend(json!({"max_parallel": 2}));
    scene.wait(10);
    assert_eq!(scene.calls(Evict), [("a", 1.0), ("b", 11.0)]);
}

#[test]
fn no_pod_moves_until_the_queued_nodes_are_closed_so_each_pod_moves_once() {
    let mut scene = Scenario::with([App::stateful_set("db", 3).on(&POOL)]);
    scene.reply(Mark, Reply::Stall);
    scene.drain(json!({"nodes": POOL, "max_parallel": 1, "settle": "0s"}));
    scene.answer_next(Mark);
    scene.wait(10);
    assert_eq!((scene.phase("a"), scene.calls(Evict)), (Evicting, vec![]));

    scene.reply(Mark, Reply::Normal);
    assert_eq!((scene.marks("c").queued, scene.marks("c").cordoned), (None, true));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 10.0), ("db-1", 12.0), ("db-2", 14.0)]);
}

#[test]
fn only_one_zone_is_out_at_a_time() {
    let mut scene = Scenario::with_busy_nodes(&POOL);
    for (node, zone) in POOL.into_iter().zip(["east", "west", "east"]) {
        scene.label_node(node, "zone", zone);
    }
    scene.drain(json!({"nodes": POOL, "one_at_a_time_by": "zone"}));
    scene.lift(Hold::Stop, "a");
    scene.wait(10);
    assert_eq!(scene.phases(), [Done, Queued, Evicting]);
    scene.lift(Hold::Stop, "c");
    scene.lift(Hold::Stop, "b");
    assert_eq!(scene.run_until(DrainState::Done), 12.0);
}

#[test]
fn nodes_start_until_more_than_max_failures_have_failed() {
    for (max_failures, phases) in [(0, [Failed, Cancelled, Cancelled]), (1, [Failed, Failed, Cancelled])] {
        let mut scene = Scenario::with_busy_nodes(&POOL);
        scene.drain(json!({"nodes": POOL, "max_parallel": 1, "max_failures": max_failures, "timeout": "60s"}));
        scene.run_until(DrainState::Failed);
        assert_eq!(scene.phases(), phases);
        assert_mentions(scene.error(), &["node a", "node b"][..=max_failures]);
        assert!(scene.is_unmarked("c") && scene.pod("c").is_serving());
    }
}

#[test]
fn the_cap_holds_across_drains() {
    let mut scene = capped_at(2);
    scene.drain(json!({}));
    scene.drain(json!({"nodes": ["b", "c"]}));
    scene.wait(10);
    assert_eq!(scene.phases(), [Evicting, Queued]);
    assert_eq!(scene.blocker(BlockerCode::ClusterBusy).cause, Cause::ClusterBusy { cap: 2 });
    scene.lift(Hold::Stop, "a");
    assert_eq!(scene.run_until_phase("c", Evicting), 11.0);
}

#[test]
fn take_over_skips_the_cap() {
    let mut scene = capped_at(1);
    scene.drain(json!({}));
    scene.drain(json!({"nodes": ["spare"], "on_conflict": "take_over"}));
    assert_eq!(scene.run_until(DrainState::Done), 1.0);
}

#[test]
fn a_node_that_matches_the_selector_only_later_is_named_in_a_warning() {
    let mut scene = Scenario::with_busy_nodes(&["b"]);
    scene.label_node("b", "pool", "old");
    scene.drain(json!({"selector": "pool=old"}));
    scene.wait(10);
    scene.label_node("a", "pool", "old");
    assert_eq!(scene.warnings(), [WarningCode::LateMatch]);
    scene.lift(Hold::Stop, "b");
    scene.run_until(DrainState::Done);
    let named: Vec<_> = scene.current().warnings.iter().map(|warning| warning.node.as_deref()).collect();
    assert_eq!(named, [Some("a")]);
    assert!(scene.is_unmarked("a"));
}

#[test]
fn a_drain_that_waits_for_the_cap_leaves_its_nodes_open() {
    let mut scene = capped_at(1);
    scene.drain(json!({}));
    scene.drain(json!({"nodes": ["b", "c"]}));
    scene.wait(10);
    assert!(scene.is_unmarked("b") && scene.is_unmarked("c"));
    scene.lift(Hold::Stop, "a");
    scene.run_until_phase("b", Evicting);
    assert_eq!((scene.phase("c"), scene.marks("c").cordoned), (Queued, true));
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert!(scene.is_unmarked("c"));
}
