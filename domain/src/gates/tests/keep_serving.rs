//! A workload without a PodDisruptionBudget keeps part of its replicas serving.

use crate::{
    duration::Duration,
    scenario::*,
    snapshot::{NAME_FIELD, NodeAffinity, OwnerKind, Pod},
};

#[test]
fn each_kind_of_workload_keeps_its_share() {
    for (app, share, kept) in [
        (App::deployment("web", 5), "50%", 3),
        (App::new(OwnerKind::ReplicaSet, "web", 4), "75%", 3),
        (App::new(OwnerKind::ReplicationController, "web", 4), "50%", 2),
        (App::stateful_set("web", 4), "50%", 3),
    ] {
        let mut scene = Scenario::with([app.slow_to_start()]);
        scene.drain(json!({"replace_first": "never", "keep_serving": share}));
        scene.wait(60);
        assert_eq!((scene.pods_blocked_by(BlockerCode::KeepServing).len(), scene.pods_on("a").len()), (kept, kept));
        scene.lift(Hold::Start, "web");
        scene.run_until(DrainState::Done);
        assert_eq!((scene.fewest_serving("web"), scene.pods_on("a").len()), (kept, 0));
    }
}

#[test]
fn zero_percent_lifts_the_rule() {
    let mut scene = Scenario::with([App::deployment("web", 3), App::stateful_set("db", 3)].map(App::slow_to_start));
    scene.drain(json!({"keep_serving": "0%"}));
    assert_eq!(scene.run_until(DrainState::Done), 2.0);
    assert_eq!((scene.calls(Evict).len(), scene.calls(Detach)), (6, vec![]));
}

#[test]
fn unready_pods_go_freely() {
    let mut scene = Scenario::with([App::deployment("web", 3), App::stateful_set("db", 3)].map(App::unready));
    scene.drain(json!({}));
    assert_eq!(scene.run_until(DrainState::Done), 2.0);
    assert_eq!((scene.calls(Evict).len(), scene.calls(Detach)), (6, vec![]));
}

#[test]
fn a_lone_replica_that_cannot_be_replaced_first_is_evicted() {
    let apps = [App::new(OwnerKind::ReplicaSet, "web", 1), App::stateful_set("db", 1)];
    let mut scene = Scenario::with(apps.map(App::slow_to_start));
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("web-0", 1.0)]);
}

#[test]
fn two_drains_share_one_allowance() {
    let mut scene = Scenario::with([App::new(OwnerKind::ReplicaSet, "web", 2).on(&["a", "b"]).starts_in(20)]);
    let first = scene.drain(json!({}));
    scene.drain(json!({"nodes": ["b"]}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.select(first).state(), DrainState::Done);
    assert_eq!((scene.calls(Evict), scene.fewest_serving("web")), (vec![("web-0", 1.0), ("web-1", 21.0)], 1));
}

#[test]
fn a_share_that_no_replica_may_leave_is_hopeless() {
    let mut scene = Scenario::with([App::new(OwnerKind::ReplicaSet, "web", 2)]);
    scene.drain(json!({"keep_serving": "100%"}));
    scene.wait(10);
    assert!(scene.blocker(BlockerCode::KeepServing).cause.is_hopeless());
}

#[test]
fn a_stateful_set_keeps_its_majority_or_its_last_pod_under_a_lax_budget() {
    for (replicas, options, fewest) in
        [(2, json!({}), 1), (3, json!({}), 2), (5, json!({}), 3), (5, json!({"keep_serving": "0%"}), 0)]
    {
        let mut scene = Scenario::with([App::stateful_set("db", replicas).starts_in(9)]);
        scene.set_budget(Pdb::max_unavailable("db", replicas));
        scene.drain(options);
        scene.run_until(DrainState::Done);
        assert_eq!(scene.fewest_serving("db"), fewest, "{replicas} replicas");
    }
}

#[test]
fn members_that_can_run_only_on_this_node_are_not_waited_for() {
    let pinned = |pod: &mut Pod| pod.affinity = NodeAffinity(vec![label_in(NAME_FIELD, &["a"])]);
    for has_budget in [false, true] {
        let mut scene = Scenario::with([App::stateful_set("db", 3).pods(pinned)]);
        if has_budget {
            scene.set_budget(Pdb::max_unavailable("db", 3));
        }
        scene.drain(json!({"mode": "rolling"}));
        scene.run_until_phase("a", NodePhase::Done);
    }
}

#[test]
fn a_stateful_set_loses_its_next_pod_once_the_last_one_is_available() {
    for (has_budget, options, second) in
        [(false, json!({}), 53.0), (true, json!({}), 53.0), (true, json!({"keep_serving": "0%"}), 33.0)]
    {
        let db = App::stateful_set("db", 2).controller(|db| db.min_ready = Duration::seconds(20));
        let mut scene = Scenario::with([db]);
        if has_budget {
            scene.set_budget(Pdb::max_unavailable("db", 1));
        }
        scene.wait(30);
        scene.drain(options);
        scene.run_until(DrainState::Done);
        assert_eq!(scene.calls(Evict), [("db-0", 31.0), ("db-1", second)]);
    }
}
