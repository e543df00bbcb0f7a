//! A workload's last pod leaves a retired node only when there is room for it.

use crate::{scenario::*, snapshot::HOSTNAME_LABEL};

fn lone(name: &str, cores: u64) -> App {
    App::stateful_set(name, 1).cores(cores)
}

/// The spare node has 10 cores left.
fn tight(apps: impl IntoIterator<Item = App>) -> Scenario {
    Scenario::with(apps.into_iter().chain([lone("filler", 22).on(&["spare"])]))
}

#[test]
fn a_last_pod_with_no_room_asks_for_it_and_goes_once_a_node_is_added() {
    for app in
        [lone("db", 12), App::operated("db", 1).cores(12), App::deployment("db", 1).cores(12).disk(Disk::ReadWriteOnce)]
    {
        let mut scene = tight([app]);
        scene.drain(json!({}));
        scene.wait(60);
        assert_eq!((scene.calls(Evict), scene.placeholders().len()), (vec![], 1));
        let blocker = scene.blocker(BlockerCode::NoRoom);
        assert!(!blocker.routine && !blocker.hopeless);
        assert_mentions(&blocker.remedy, &["autoscaler", "rolling", "keep_serving to 0%"]);
        scene.add_node("new");
        assert!(scene.run_until(DrainState::Done) < 63.0);
        assert!(scene.placeholders().is_empty());
    }
}

#[test]
fn a_last_pod_outstays_capacity_timeout_until_the_outage_is_accepted() {
    for reserve_capacity in [false, true] {
        let mut scene = tight([lone("db", 12)]);
        scene.drain(json!({"capacity_timeout": "1m", "reserve_capacity": reserve_capacity}));
        scene.wait(120);
        assert!(scene.calls(Evict).is_empty() && scene.blocker(BlockerCode::NoRoom).hopeless);
        scene.amend(json!({"keep_serving": "0%"}));
        scene.run_until(DrainState::Done);
    }
}

#[test]
fn where_placeholders_are_not_installed_a_person_has_to_add_the_room() {
    let mut scene = tight([lone("db", 12)]);
    scene.reply(Reserve, Reply::Refuse("no such namespace"));
    scene.drain(json!({}));
    scene.wait(5);
    assert!(scene.blocker(BlockerCode::NoRoom).hopeless);
    scene.add_node("new");
    scene.run_until(DrainState::Done);
}

#[test]
fn two_last_pods_do_not_count_on_the_same_room() {
    for nodes in [["a", "a"], ["a", "b"]] {
        let mut scene = tight([lone("db", 8).on(&[nodes[0]]), lone("queue", 8).on(&[nodes[1]])]);
        scene.drain(json!({"nodes": nodes}));
        scene.wait(60);
        assert_eq!((scene.calls(Evict), scene.fewest_serving("queue")), (vec![("db-0", 1.0)], 1));
        assert_eq!(scene.pods_blocked_by(BlockerCode::NoRoom), ["queue-0"]);
    }
}

#[test]
fn a_last_pod_does_not_count_on_room_that_a_replacement_is_about_to_take() {
    let mut scene = tight([lone("db", 8), App::deployment("web", 1).cores(8)]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.fewest_serving("db"), scene.fewest_serving("web")), (1, 1));
}

#[test]
fn a_last_pod_that_names_the_node_goes_in_either_mode_and_the_plan_says_so() {
    for (mode, replicas) in [("retire", 1), ("retire", 4), ("rolling", 1), ("rolling", 4)] {
        let mut scene = Scenario::with([App::deployment("web", replicas).only_on(HOSTNAME_LABEL, "a")]);
        let plan = scene.plan(json!({"mode": mode}));
        assert_eq!((plan.can_finish, plan.downtime.len()), (true, 1), "{mode} {replicas}");
        scene.drain(json!({"mode": mode}));
        assert!(scene.run_until_phase("a", NodePhase::Done) < 10.0);
    }
}

#[test]
fn a_plan_lists_the_wait_for_room_and_goes_on() {
    let plan = tight([lone("db", 8), lone("queue", 8)]).plan(json!({}));
    let waits: Vec<_> = plan
        .blockers
        .iter()
        .map(|blocker| (blocker.cause.code(), &*blocker.pods[0].name))
        .collect();
    assert_eq!(waits, [(BlockerCode::NoRoom, "queue-0")]);
    assert!(plan.can_finish && !plan.capacity.fits && plan.pods.iter().all(|pod| pod.round.is_some()));
}

#[test]
fn a_detached_last_pod_goes_once_the_outage_is_accepted() {
    let mut scene = tight([App::deployment("web", 1).cores(12)]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_mentions(&scene.blocker(BlockerCode::ReplacementPending).remedy, &["rolling", "keep_serving to 0%"]);
    scene.amend(json!({"keep_serving": "0%"}));
    scene.run_until(DrainState::Done);
}

#[test]
fn a_placeholder_that_is_bound_where_the_pod_cannot_go_is_no_room() {
    let mut scene = Scenario::with([lone("db", 1).host_port(80), lone("proxy", 1).host_port(80).on(&["spare"])]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!((scene.calls(Evict), scene.pods_blocked_by(BlockerCode::NoRoom)), (vec![], vec!["db-0"]));
    scene.add_node("new");
    scene.run_until(DrainState::Done);
}

#[test]
fn a_paused_drain_gives_up_the_room_of_a_pod_that_is_no_longer_the_last() {
    let mut scene = tight([lone("db", 12)]);
    scene.drain(json!({}));
    scene.wait(5);
    scene.pause();
    scene.add_node("new");
    scene.scale("db", 2);
    scene.wait(30);
    assert!(scene.placeholders().is_empty());
}
