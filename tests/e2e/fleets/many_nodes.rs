//! Drains of several nodes.

use ebbtide_sandbox::{Node, wait};
use serde_json::{Value, json};

use crate::support::{Stage, column, fleet, let_go, movable, names};

#[test]
fn a_selector_drains_the_nodes_that_match_and_no_other() {
    let stage = Stage::with([movable("bystander")]);
    let pool = fleet(&stage, ["a"; 3]);
    let drain = stage.drain_with(json!({"selector": format!("{},pool in (old)", stage.selector())}));
    pool.iter().for_each(|node| stage.wait_for_stops(node.name(), 1));
    let_go(&stage, &pool);
    drain.ends("done");

    let mut listed = column(&drain.nodes(), "name");
    listed.sort();
    assert_eq!(listed, names(&pool));
    assert!(pool.iter().all(|node| node.is_cordoned() && node.pods().is_empty()));
    assert!(stage.account.writes().iter().all(|write| write.name.contains("-old-")));
}

#[track_caller]
fn two_of_four_nodes_drain_at_once_in_the_order_asked(max_parallel: Value) {
    let stage = Stage::with([]);
    let mut pool = fleet(&stage, ["a"; 4]);
    pool.reverse();
    let drain = stage.drain_with(json!({"nodes": names(&pool), "max_parallel": max_parallel}));
    let cordons = || pool.iter().map(Node::is_cordoned).collect::<Vec<_>>();

    pool[..2].iter().for_each(|node| stage.wait_for_stops(node.name(), 1));
    assert_eq!(cordons(), [true, true, false, false]);
    assert_eq!(drain.phase(&pool[2]), "queued");

    let_go(&stage, &pool[1..2]);
    stage.wait_for_stops(pool[2].name(), 1);
    assert_eq!(cordons(), [true, true, true, false]);

    let_go(&stage, &pool);
    drain.ends("done");
}

#[test]
fn max_parallel_limits_the_nodes_that_drain_at_once() {
    two_of_four_nodes_drain_at_once_in_the_order_asked(json!(2));
}

#[test]
fn max_parallel_may_be_a_share_of_the_nodes() {
    two_of_four_nodes_drain_at_once_in_the_order_asked(json!("50%"));
}

#[test]
fn a_failed_node_fails_the_drain_and_no_further_node_starts() {
    let stage = Stage::with([]);
    let pool = fleet(&stage, ["a"; 2]);
    let drain = stage.drain_with(json!({"nodes": names(&pool), "max_parallel": 1, "timeout": "2s"}));
    drain.ends("failed");

    assert_eq!([drain.phase(&pool[0]), drain.phase(&pool[1])], ["failed", "cancelled"]);
    wait::until("the second node is free", || !pool[1].is_cordoned() && pool[1].taints().is_empty());
    stage.assert_untouched(pool[1].name());
}
