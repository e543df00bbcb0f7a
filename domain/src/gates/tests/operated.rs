//! The pods of a custom controller keep their majority.

use crate::{scenario::*, snapshot::OwnerKind};

#[test]
fn three_or_more_pods_of_a_custom_controller_keep_their_majority() {
    for (replicas, fewest) in [(2, 0), (3, 2), (5, 3)] {
        for nodes in [&["a"][..], &["a", "b", "c"]] {
            let mut scene = Scenario::with([App::operated("broker", replicas).starts_in(5).on(nodes)]);
            scene.drain(json!({"nodes": nodes}));
            assert!(scene.run_until(DrainState::Done) < 16.0);
            assert_eq!(scene.fewest_serving("broker"), fewest, "{replicas} on {nodes:?}");
        }
    }
}

#[test]
fn the_majority_holds_across_a_restart_at_any_time() {
    for time in [1.5, 2.0, 4.0, 7.5, 8.0] {
        let mut scene = Scenario::with([App::operated("broker", 3).starts_in(5)]);
        scene.drain(json!({}));
        scene.wait(time);
        scene.restart_server();
        scene.run_until(DrainState::Done);
        assert_eq!(scene.fewest_serving("broker"), 2, "{time}");
    }
}

#[test]
fn if_the_controller_shows_no_successor_within_15_seconds_the_rest_go() {
    let mut scene = Scenario::with([App::new(OwnerKind::Custom, "broker", 7)]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(
        scene.calls(Evict).iter().map(|(_, time)| *time).collect::<Vec<_>>(),
        [1.0, 1.0, 1.0, 17.0, 17.0, 17.0, 17.0]
    );
}

#[test]
fn unready_pods_and_pods_that_are_meant_to_finish_go_at_once_and_so_do_all_with_keep_serving_off() {
    let app = || App::operated("broker", 3).starts_in(5);
    for (app, options) in [
        (app().unready(), json!({})),
        (app().pods(|pod| pod.is_one_off = true), json!({})),
        (app(), json!({"keep_serving": "0%"})),
    ] {
        let mut scene = Scenario::with([app]);
        scene.drain(options);
        assert_eq!(scene.run_until(DrainState::Done), 2.0);
    }
}

#[test]
fn a_member_that_is_shutting_down_counts_towards_the_size_of_the_majority() {
    let app = App::new(OwnerKind::Custom, "broker", 3).on(&["a", "spare", "spare"]).slow_to_stop();
    let mut scene = Scenario::with([app]);
    scene.delete_pod("broker-1");
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::KeepServing), ["broker-0"]);
}

#[test]
fn a_refused_eviction_does_not_keep_the_wait_for_a_successor_from_ending() {
    let mut scene = Scenario::with([App::new(OwnerKind::Custom, "broker", 5).slow_to_stop()]);
    scene.reply(Evict, Reply::Stall);
    scene.drain(json!({}));
    scene.wait(2);
    scene.answer_next(Evict);
    scene.edit_pod("broker-4", |pod| pod.ready_since = None);
    scene.reply(Evict, Reply::Refuse("denied"));
    scene.skip("broker-4");
    scene.wait(2);
    scene.reply(Evict, Reply::Normal);
    scene.lift(Hold::Stop, "broker");
    scene.run_until(DrainState::Done);
}
