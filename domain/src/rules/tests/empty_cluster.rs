//! The workers that a request and the drains before it leave together.

use serde_json::Value;
use uuid::Uuid;

use crate::{
    names::DrainId,
    rules::{
        empty_cluster::{Holding, Workers},
        validation::chosen_nodes,
    },
    scenario::*,
};

fn drain(number: u128) -> DrainId {
    DrainId(Uuid::from_u128(number))
}

/// The workers `a`, `b` and `spare`.
fn three_workers() -> Scenario {
    let mut scene = Scenario::with([]);
    scene.add_node("b");
    scene
}

/// `held` has the nodes of each drain, and how many of them it has out at once. The drains are numbered from 1.
fn check(scene: &Scenario, options: Value, held: &[(&[&str], usize)]) -> Result<(), Vec<DrainId>> {
    let (request, snapshot) = (request(options), scene.snapshot());
    let holdings = held.iter().zip(1..).map(|((names, out_at_once), number)| Holding {
        drain: drain(number),
        nodes: names.iter().map(|name| snapshot.node_named(name).unwrap().uid.clone()).collect(),
        out_at_once: *out_at_once,
    });
    Workers::beside(&request, &chosen_nodes(&request, &snapshot).unwrap(), &snapshot)
        .check(&holdings.collect::<Vec<_>>())
}

#[test]
fn nodes_that_are_held_and_not_cordoned_yet_count_as_out() {
    let scene = three_workers();
    assert_eq!(check(&scene, json!({}), &[(&["b"], 1)]), Ok(()));
    assert_eq!(check(&scene, json!({}), &[(&["b"], 1), (&["spare"], 1)]), Err(vec![drain(1), drain(2)]));
}

#[test]
fn a_rolling_drain_counts_only_with_the_nodes_that_are_out_at_once() {
    let scene = three_workers();
    assert_eq!(check(&scene, json!({}), &[(&["b", "spare"], 1)]), Ok(()));
    assert!(check(&scene, json!({}), &[(&["b", "spare"], 2)]).is_err());
    assert_eq!(check(&scene, json!({"nodes": ["a", "b"], "mode": "rolling"}), &[(&["spare"], 1)]), Ok(()));
}

#[test]
fn the_node_that_a_rolling_drain_has_out_uses_up_its_share_unless_it_will_stay_cordoned() {
    let mut scene = three_workers();
    let rolling: [(&[&str], usize); 1] = [(&["b", "spare"], 1)];
    scene.cordon("b");
    assert!(check(&scene, json!({}), &rolling).is_err());
    scene.uncordon("b");
    scene.drain(json!({"nodes": ["b", "spare"], "mode": "rolling"}));
    scene.wait(5);
    assert_eq!(scene.phases(), [NodePhase::Done, NodePhase::Queued]);
    assert_eq!(check(&scene, json!({}), &rolling), Ok(()));
}

#[test]
fn a_node_that_is_being_taken_over_counts_once() {
    let scene = three_workers();
    assert_eq!(check(&scene, json!({"on_conflict": "take_over"}), &[(&["a", "b"], 2)]), Ok(()));
    assert_eq!(check(&scene, json!({}), &[(&["b"], 1), (&["b"], 1)]), Ok(()));
}
