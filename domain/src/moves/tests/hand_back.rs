//! A detached pod goes back to its ReplicaSet whenever its move cannot be finished.

use serde_json::Value;

use crate::{marks::HASH_LABEL, rules::replace_first::HandBackReason, scenario::*, snapshot::OwnerKind};

/// Ten seconds into a drain that has detached `web-0`, whose replacement does not start.
fn detached(options: Value) -> Scenario {
    let mut scene = Scenario::with([App::deployment("web", 1).slow_to_start()]);
    scene.drain(options);
    scene.wait(10);
    assert_eq!(scene.detached(), ["web-0"]);
    scene
}

#[track_caller]
fn assert_handed_back(scene: &Scenario, expected: HandBackReason) {
    assert_eq!(times!(scene, PodEvent::HandBackRequested { reason } if reason == expected).len(), 1);
    assert_eq!(times!(scene, PodEvent::PodHandedBack {}).len(), 1);
    let pod = scene.pod("web-0");
    assert_eq!(pod.owner.as_ref().map(|owner| owner.kind), Some(OwnerKind::ReplicaSet));
    assert!(pod.is_serving() && pod.detachment.is_none() && pod.labels.get(HASH_LABEL).is_some());
}

#[track_caller]
fn finish_with_no_outage(scene: &mut Scenario) {
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert!(scene.pods_on("a").is_empty() && scene.detached().is_empty());
    assert_eq!(scene.fewest_serving("web"), 1);
}

#[test]
fn a_cancel_hands_the_pod_back_in_two_patches_before_the_uncordon() {
    let mut scene = detached(json!({}));
    scene.cancel();
    assert_eq!(scene.run_until(DrainState::Cancelled), 10.0);
    assert_handed_back(&scene, HandBackReason::DrainStopped);
    assert_eq!(scene.writes(), [(Mark, "a"), (Detach, "web-0"), (Offer, "web-0"), (Forget, "web-0"), (Mark, "a")]);
}

#[test]
fn a_timeout_hands_the_pod_back_and_names_what_it_waited_for() {
    let mut scene = detached(json!({"timeout": "60s"}));
    assert_eq!(scene.run_until(DrainState::Failed), 60.0);
    assert_mentions(scene.error(), &["timeout", "web-0", "replacement"]);
    assert_handed_back(&scene, HandBackReason::DrainStopped);
}

#[test]
fn a_pause_hands_the_pod_back_and_a_resume_replaces_it_first_again() {
    let mut scene = detached(json!({}));
    scene.pause();
    scene.run_until(DrainState::Paused);
    assert_handed_back(&scene, HandBackReason::DrainStopped);
    scene.resume();
    scene.wait(10);
    assert_eq!(scene.pods_blocked_by(BlockerCode::ReplacementPending), ["web-0"]);
    finish_with_no_outage(&mut scene);
}

#[test]
fn a_skipped_pod_is_handed_back() {
    let mut scene = detached(json!({}));
    scene.skip("web-0");
    scene.run_until(DrainState::Done);
    assert_handed_back(&scene, HandBackReason::PodStays);
    assert_eq!(scene.pods_on("a"), ["web-0"]);
}

#[test]
fn a_pod_that_becomes_protected_is_handed_back() {
    let mut scene = detached(json!({}));
    scene.edit_pod("web-0", |pod| pod.consent.protected_until = Some(at(3600)));
    assert_handed_back(&scene, HandBackReason::PodStays);
}

#[test]
fn a_new_template_hands_the_pod_to_the_rollout_though_its_budget_allows_an_outage() {
    for budget in [None, Some(Pdb::max_unavailable("web", 1))] {
        let mut scene = detached(json!({}));
        if let Some(budget) = budget {
            scene.set_budget(budget);
        }
        scene.roll_out("web");
        scene.wait(60);
        assert_handed_back(&scene, HandBackReason::Rollout);
        assert_eq!(scene.calls(Evict), []);
        finish_with_no_outage(&mut scene);
    }
}

#[test]
fn fewer_replicas_hand_the_pod_back_and_the_drain_goes_on() {
    let mut scene = Scenario::with([App::deployment("web", 3).slow_to_start()]);
    scene.set_budget(Pdb::min_available("web", 3));
    scene.drain(json!({}));
    scene.wait(10);
    scene.scale("web", 2);
    assert_eq!(times!(scene, PodEvent::HandBackRequested { reason: HandBackReason::ScaledDown }), [10.0]);
    scene.set_budget(Pdb::min_available("web", 2));
    scene.lift(Hold::Start, "web");
    scene.run_until(DrainState::Done);
    assert_eq!((scene.fewest_serving("web"), scene.detached().len()), (2, 0));
}

#[test]
fn a_full_quota_hands_the_pod_back_and_the_ordinary_rules_apply() {
    let mut scene = Scenario::with([App::deployment("web", 1)]);
    scene.limit_pods(1);
    scene.drain(json!({}));
    assert_handed_back(&scene, HandBackReason::ReplicaFailure);
    scene.run_until(DrainState::Done);
    assert_mentions(scene.warning(WarningCode::ReplaceFirstAbandoned), &["quota"]);
    assert_eq!((scene.calls(Detach).len(), scene.calls(Evict)), (1, vec![("web-0", 1.0)]));
}

#[test]
fn with_the_replacement_available_a_cancel_finishes_the_eviction() {
    let mut scene = detached(json!({"settle": "10m"}));
    scene.lift(Hold::Start, "web");
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!((scene.calls(Evict), scene.calls(Offer)), (vec![("web-0", 10.0)], vec![]));
    assert_eq!(scene.live_pods("web"), ["web-1"]);
}

#[test]
fn a_pod_is_not_handed_back_while_its_eviction_may_still_land() {
    let mut scene = detached(json!({}));
    scene.reply(Evict, Reply::LoseRequest);
    scene.lift(Hold::Start, "web");
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!((scene.calls(Evict), scene.calls(Offer)), (vec![("web-0", 10.0)], vec![("web-0", 25.0)]));
}

#[test]
fn removing_the_nodes_annotation_while_the_server_is_down_hands_the_pod_back() {
    let mut scene = detached(json!({}));
    scene.kill_server();
    scene.edit_node("a", |node| node.marks.annotation = None);
    scene.start_server();
    assert_handed_back(&scene, HandBackReason::DrainStopped);
}

#[test]
fn a_refused_hand_back_is_shown_and_is_finished_after_a_restart_even_if_the_drain_has_ended() {
    for (downtime_begins, state) in [(10, DrainState::Running), (30, DrainState::Cancelled)] {
        let mut scene = detached(json!({}));
        scene.reply(Offer, Reply::Refuse("forbidden"));
        scene.cancel();
        scene.wait(10);
        assert_eq!(scene.pods_blocked_by(BlockerCode::PodPatchRefused), ["web-0"]);
        scene.wait(downtime_begins - 10);
        assert_eq!(
            (scene.state(), scene.warnings().contains(&WarningCode::CleanupIncomplete)),
            (state, state.has_ended())
        );

        scene.kill_server();
        scene.reply(Offer, Reply::Normal);
        scene.start_server();
        assert_handed_back(&scene, HandBackReason::DrainStopped);
        assert!(scene.state() == DrainState::Cancelled && scene.is_unmarked("a"));
    }
}
