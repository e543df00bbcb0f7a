//! Pods that can start only when their node is back.

use crate::{dry_run::Loss, rules::replace_first::Obstacle, scenario::*, snapshot::HOSTNAME_LABEL};

fn dedicated(app: App, nodes: &[&str]) -> Scenario {
    let mut scene = Scenario::with([app.on(nodes).only_on("gpu", "yes")]);
    for node in nodes {
        scene.label_node(node, "gpu", "yes");
    }
    scene
}

#[test]
fn a_rolling_drain_empties_the_only_node_of_its_kind_and_the_plan_says_so() {
    for replicas in [1, 2, 5] {
        let mut scene = dedicated(App::deployment("web", replicas), &["a"]);
        let plan = scene.plan(json!({"mode": "rolling"}));
        let last = plan.pods.iter().find(|pod| pod.pod == plan.downtime[0].pod).unwrap();
        assert_eq!((plan.can_finish, last.not_replaced_first), (true, Some(Obstacle::NoOtherNode)));
        scene.drain(json!({"mode": "rolling"}));
        assert!(scene.run_until_phase("a", NodePhase::Done) < 10.0 && scene.calls(Detach).is_empty());
    }
}

#[test]
fn a_rolling_drain_evicts_a_lone_replica_that_the_other_nodes_are_too_full_for() {
    let mut scene = Scenario::with([App::deployment("web", 1).cores(20), App::job("filler").cores(20).on(&["spare"])]);
    assert_eq!(scene.plan(json!({"mode": "rolling"})).downtime.len(), 1);
    scene.drain(json!({"mode": "rolling"}));
    scene.run_until_phase("a", NodePhase::Done);
}

#[test]
fn a_last_pod_waits_for_a_peer_that_is_starting_in_the_only_room() {
    let mut scene = Scenario::with([App::deployment("web", 2).cores(20).starts_in(9).on(&["a"])]);
    scene.drain(json!({"mode": "rolling"}));
    scene.run_until_phase("a", NodePhase::Done);
    assert_eq!(scene.fewest_serving("web"), 1);
}

#[test]
fn a_last_pod_waits_for_the_other_node_of_its_kind_to_return() {
    let mut scene = dedicated(App::deployment("web", 2), &["a", "b"]);
    scene.drain(json!({"mode": "rolling", "nodes": ["a", "b"], "max_parallel": 2}));
    scene.wait(60);
    assert_eq!(scene.phases(), [NodePhase::Done, NodePhase::EvictingNonCritical]);
    scene.release_node("a");
    scene.run_until_phase("b", NodePhase::Done);
    assert_eq!(scene.fewest_serving("web"), 1);
}

#[test]
fn a_majority_yields_where_no_successor_can_start_before_the_node_returns_and_the_plan_says_so() {
    let mut scene = Scenario::with([App::stateful_set("db", 3)
        .on(&["a", "a", "spare"])
        .disk(Disk::BoundTo(HOSTNAME_LABEL, "a"))]);
    let plan = scene.plan(json!({"mode": "rolling"}));
    let downtime: Vec<_> = plan.downtime.iter().map(|entry| (&*entry.pod.name, entry.loses)).collect();
    assert_eq!((plan.can_finish, downtime), (true, vec![("db-1", Loss::Majority)]));
    scene.drain(json!({"mode": "rolling"}));
    scene.run_until_phase("a", NodePhase::Done);
}

#[test]
fn a_plan_knows_that_a_member_returns_with_its_node() {
    let scene = dedicated(App::stateful_set("db", 3).cores(20), &["a", "b", "c"]);
    let plan = scene.plan(json!({"mode": "rolling", "nodes": ["a", "b", "c"]}));
    assert!(plan.can_finish && plan.downtime.is_empty() && plan.pods.iter().all(|pod| pod.round.is_some()));
}

#[test]
fn two_drains_that_each_have_the_node_that_the_other_needs_say_so() {
    let mut scene = dedicated(App::deployment("web", 2), &["a", "b"]);
    scene.add_app(App::deployment("api", 2).on(&["b", "a"]).only_on("gpu", "yes"));
    let first = scene.drain(json!({"nodes": ["a"]}));
    scene.drain(json!({"nodes": ["b"]}));
    scene.set_budget(Pdb::min_available("web", 2));
    scene.wait(6);
    let blocker = scene.blocker(BlockerCode::DrainsBlockEachOther);
    assert!(blocker.hopeless && blocker.remedy.contains(&format!("ebbtide cancel {first}")));
    scene.cancel();
    scene.select(first).wait(3);
    assert!(!scene.blockers().contains(&BlockerCode::DrainsBlockEachOther));
    scene.run_until(DrainState::Done);
}

#[test]
fn a_rolling_drain_does_not_wait_for_a_replacement_that_every_other_node_repels_or_lacks_a_gpu_for() {
    let one_on_each = App::deployment("web", 3).on(&["a", "b", "spare"]).away_from("web", HOSTNAME_LABEL);
    for app in [one_on_each, App::deployment("web", 3).gpus(1)] {
        let mut scene = Scenario::with([app]);
        scene.give_gpus("a", 3);
        scene.drain(json!({"mode": "rolling"}));
        scene.run_until_phase("a", NodePhase::Done);
        assert_eq!(scene.calls(Detach), []);
    }
}

#[test]
fn a_majority_is_not_given_up_while_a_budget_would_hold_the_last_member() {
    let mut scene = dedicated(App::stateful_set("db", 3), &["a"]);
    scene.set_budget(Pdb::min_available("db", 1));
    assert!(!scene.plan(json!({"mode": "rolling"})).can_finish);
    scene.drain(json!({"mode": "rolling"}));
    scene.wait(60);
    assert_eq!(scene.fewest_serving("db"), 2);
    scene.remove_budget("db");
    scene.run_until_phase("a", NodePhase::Done);
}
