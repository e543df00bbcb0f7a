//! A pod that may be about to go does not count as serving.

use crate::{
    marks::{DetachAnnotation, DetachStage, Detachment},
    names::DrainId,
    scenario::*,
    snapshot::{Change, Kind, Object},
};

/// `db` may lose one pod at a time. Its pods are on the nodes `a` and `b`.
fn two_replicas() -> Scenario {
    Scenario::with([App::stateful_set("db", 2).on(&["b", "a"])])
}

#[test]
fn an_accepted_eviction_counts_while_the_watches_still_show_its_pod() {
    let mut scene = Scenario::with([App::stateful_set("db", 2)]);
    scene.drain(json!({}));
    scene.delay_watches();
    scene.wait(60);
    assert!(scene.calls(Evict).iter().all(|(pod, _)| *pod == "db-0"));
    scene.restore_watches();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.fewest_serving("db"), 1);
}

#[test]
fn an_eviction_without_an_answer_counts_while_it_may_still_land() {
    let mut scene = Scenario::with([App::stateful_set("db", 2)]);
    scene.reply(Evict, Reply::LoseResponse);
    scene.drain(json!({}));
    scene.delay_watches();
    scene.wait(15);
    assert!(scene.calls(Evict).iter().all(|(pod, _)| *pod == "db-0"));
    scene.restore_watches();
    scene.run_until(DrainState::Done);
    assert_eq!(scene.fewest_serving("db"), 1);
}

#[test]
fn a_new_leader_counts_an_eviction_that_the_last_one_may_have_sent() {
    let mut scene = two_replicas();
    scene.set_delays("a", &["backup"]);
    scene.reply(Evict, Reply::Stall);
    scene.drain(json!({"nodes": ["a", "b"]}));
    scene.wait(5);
    scene.set_delays("a", &[]);
    // The new leader looks at the node `a` first.
    scene.restart_server();
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("db-0", 5.0)]);
}

#[test]
fn a_shared_budget_does_not_count_on_a_pod_that_a_replica_set_is_about_to_delete() {
    let evicts_db = |replicas_in_the_end| {
        let mut scene = Scenario::with([App::deployment("web", 2).on(&["spare"]), App::stateful_set("db", 1)]);
        scene.set_budget(Pdb::min_available("all", 2).over(&["web", "db"]));
        scene.drain(json!({}));
        let mut returning = scene.pod("web-0").clone();
        let annotation = DetachAnnotation {
            drain: DrainId(uuid::Uuid::max()),
            installation: None,
            hash: "1".into(),
            replicas: 1,
            serving: 1,
        };
        returning.detachment = Some(Detachment { annotation, stage: DetachStage::Adopted }.into());
        let mut set = scene.snapshot().workload(&returning.owner.as_ref().unwrap().uid).unwrap().clone();
        set.replicas = replicas_in_the_end;

        // The scenario's ReplicaSet would delete its extra pod at once, so only the planner sees these changes.
        let mut planner = scene.into_planner();
        planner.observe(Change::Put(Kind::Pod, Object::Pod(returning.into())));
        planner.observe(Change::Put(Kind::ReplicaSet, Object::Workload(set.into())));
        planner.step(at(1)).calls.iter().any(|call| CallKind::of(&call.action) == (Evict, "db-0"))
    };
    assert!(evicts_db(2));
    assert!(!evicts_db(1));
}
