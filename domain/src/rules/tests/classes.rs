//! Which pods go, stay, are waited for, or refuse the request.

use serde_json::Value;

use crate::{
    request::PodAction::{self, Leave, Refuse, Wait},
    rules::PodReason,
    scenario::*,
    snapshot::{HOSTNAME_LABEL, OwnerKind, Retries},
};

const CLUSTER_API: &str = "cluster.x-k8s.io/drain";
const GOES: (PodAction, PodReason) = (PodAction::Evict, PodReason::Replicated);

fn db() -> App {
    App::stateful_set("db", 1)
}

fn bare() -> App {
    App::bare_pod("bare")
}

fn of_kind(kind: OwnerKind) -> App {
    App::new(kind, "app", 1)
}

/// The verdict on the only pod of the node `a`.
fn verdict_in(scene: &Scenario, options: Value) -> (PodAction, PodReason) {
    let (request, snapshot) = (request(options), scene.snapshot());
    let pod = scene.pod(scene.pods_on("a")[0]);
    let verdict = scene.rules(&request, &snapshot).judge(pod, snapshot.node_named("a").unwrap());
    (verdict.action, verdict.reason)
}

fn verdict(app: App, options: Value) -> (PodAction, PodReason) {
    verdict_in(&Scenario::with([app]), options)
}

/// A pod of each class that the request has a field for, with the class's default action.
fn classes() -> Vec<(App, PodAction, PodReason)> {
    vec![
        (db().tolerating(), PodAction::Evict, PodReason::Tolerating),
        (db().protected(), Wait, PodReason::Protected),
        (db().label(CLUSTER_API, "wait-completed"), Wait, PodReason::Protected),
        (bare(), Refuse, PodReason::Unreplicated),
        (of_kind(OwnerKind::Custom), PodAction::Evict, PodReason::CustomController),
        (App::job("report"), PodAction::Evict, PodReason::Job),
        (db().scratch("cache"), Refuse, PodReason::LocalStorage),
        (db().disk(Disk::HostPath), Refuse, PodReason::LocalVolume),
        (db().disk(Disk::BoundTo(HOSTNAME_LABEL, "a")), Refuse, PodReason::LocalVolume),
    ]
}

#[test]
fn pods_that_belong_to_the_node_or_are_labelled_skip_stay() {
    for (app, reason) in [
        (of_kind(OwnerKind::DaemonSet), PodReason::DaemonSet),
        (of_kind(OwnerKind::Custom).pods(|pod| pod.marked_as_daemon = true), PodReason::DaemonSet),
        (of_kind(OwnerKind::Node), PodReason::Mirror),
        (bare().pods(|pod| pod.mirror = true), PodReason::Mirror),
        (bare().label(CLUSTER_API, "skip"), PodReason::SkipLabel),
    ] {
        assert_eq!(verdict(app, json!({})), (Leave, reason));
    }
}

#[test]
fn the_label_of_cluster_api_is_read_in_any_spelling() {
    let labelled = |value| verdict(db().label(CLUSTER_API, value), json!({}));
    for value in ["Skip", "SKIP"] {
        assert_eq!(labelled(value), (Leave, PodReason::SkipLabel));
    }
    for value in ["WaitCompleted", "waitcompleted", "Wait-Completed"] {
        assert_eq!(labelled(value), (Wait, PodReason::Protected));
    }
    assert_eq!(labelled("drain"), GOES);
}

#[test]
fn a_finished_pod_stays() {
    let mut scene = Scenario::with([bare()]);
    scene.complete_pod("bare");
    assert_eq!(verdict_in(&scene, json!({})), (Leave, PodReason::Finished));
}

#[test]
fn each_class_has_its_default_action_and_takes_any_other() {
    for (app, default, reason) in classes() {
        assert_eq!(verdict(app.clone(), json!({})), (default, reason));
        for (word, action) in [("evict", PodAction::Evict), ("wait", Wait), ("leave", Leave), ("refuse", Refuse)] {
            assert_eq!(verdict(app.clone(), json!({"pods": {reason.to_string(): word}})), (action, reason));
        }
    }
}

#[test]
fn safe_to_evict_lifts_the_classes_that_guess_at_a_pods_worth() {
    for (app, action, reason) in classes() {
        let stays_in_class = matches!(reason, PodReason::Tolerating | PodReason::Protected);
        let expected = if stays_in_class { (action, reason) } else { GOES };
        assert_eq!(verdict(app.safe_to_evict(), json!({})), expected, "{reason}");
    }
    let strict = json!({"pods": {"job": "refuse", "custom_controller": "refuse"}});
    for app in [App::job("report"), of_kind(OwnerKind::Custom)] {
        assert_eq!(verdict(app.safe_to_evict(), strict.clone()), GOES);
    }
}

#[test]
fn storage_that_is_expendable_or_can_move_refuses_nothing() {
    for app in [db().scratch("istio-data"), db().disk(Disk::ReadWriteOnce), db().disk(Disk::BoundTo("zone", "north"))] {
        assert_eq!(verdict(app, json!({})), GOES);
    }
}

#[test]
fn a_rolling_drain_evicts_a_pod_with_a_local_volume() {
    let found = verdict(db().disk(Disk::HostPath), json!({"mode": "rolling"}));
    assert_eq!(found, (PodAction::Evict, PodReason::LocalVolume));
}

#[test]
fn the_strictest_class_of_a_pod_decides() {
    for (pods, expected) in [
        (json!({"protected": "leave"}), (Refuse, PodReason::Unreplicated)),
        (json!({"unreplicated": "leave"}), (Leave, PodReason::Unreplicated)),
        (json!({"unreplicated": "evict"}), (Wait, PodReason::Protected)),
        (json!({"unreplicated": "evict", "protected": "evict"}), (PodAction::Evict, PodReason::Protected)),
    ] {
        assert_eq!(verdict(bare().protected(), json!({"pods": pods})), expected);
    }
}

#[test]
fn a_tolerating_pod_that_is_to_be_left_is_not_refused_for_another_reason() {
    for app in [bare(), db().scratch("cache")].map(App::tolerating) {
        assert_eq!(verdict(app.clone(), json!({})).0, Refuse);
        assert_eq!(verdict(app, json!({"pods": {"tolerating": "leave"}})), (Leave, PodReason::Tolerating));
    }
}

#[test]
fn a_pod_whose_template_names_the_node_stays_unless_there_is_a_reason_to_wait_for_it() {
    let job = |retries| App::job("report").retries(Retries::Left(retries));
    for (app, pods, expected) in [
        (db(), json!({}), (Leave, PodReason::Pinned)),
        (db().scratch("cache"), json!({}), (Leave, PodReason::Pinned)),
        (db(), json!({"tolerating": "refuse"}), (Refuse, PodReason::Tolerating)),
        (db().protected(), json!({}), (Wait, PodReason::Protected)),
        (job(6), json!({}), (Leave, PodReason::Pinned)),
        (job(6), json!({"job": "wait"}), (Wait, PodReason::Job)),
        (job(0), json!({}), (Wait, PodReason::LastRetry)),
    ] {
        assert_eq!(verdict(app.controller(|set| set.node = Some("a".into())), json!({"pods": pods})), expected);
    }
}

#[test]
fn a_job_that_an_eviction_would_fail_is_waited_for_unless_the_request_says_otherwise() {
    let (goes, waits) = ((PodAction::Evict, PodReason::Job), (Wait, PodReason::LastRetry));
    let job = |retries| App::job("report").retries(retries);
    for (app, pods, expected) in [
        (job(Retries::Left(1)), json!({}), goes),
        (job(Retries::Unlimited), json!({}), goes),
        (job(Retries::Left(0)), json!({}), waits),
        (job(Retries::Left(0)), json!({"job": "evict"}), goes),
        (job(Retries::Left(0)).safe_to_evict(), json!({}), GOES),
        (job(Retries::PerIndex(1)), json!({}), goes),
        (job(Retries::PerIndex(1)).pods(|pod| pod.index_failures = 1), json!({}), waits),
    ] {
        assert_eq!(verdict(app, json!({"pods": pods})), expected);
    }
}

#[test]
fn a_jobs_pods_are_evicted_only_as_far_as_its_retries_cover_them_all() {
    let job = App::job("report")
        .controller(|job| job.replicas = 2)
        .retries(Retries::Left(1))
        .on(&["a", "b"]);
    let mut scene = Scenario::with([job]);
    scene.drain(json!({"nodes": ["a", "b"]}));
    scene.wait(60);
    assert_eq!(scene.calls(Evict), []);
    assert_mentions(&scene.blocker(BlockerCode::WaitingForPod).remedy, &["pods.job"]);
    scene.complete_pod("report-0");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.writes().last(), Some(&(Evict, "report-1")));
}

#[test]
fn pods_outside_the_pod_selector_stay_and_refuse_nothing() {
    let mut scene = Scenario::with([db().label("tier", "data"), App::bare_pod("other").label("tier", "web"), bare()]);
    scene.drain(json!({"pod_selector": "tier in (data, cache), !pinned"}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0)]);
    for pod in ["other", "bare"] {
        assert_eq!(scene.pod_state(pod), PodState::Left);
        assert_eq!(scene.record(pod).found.verdict.reason, PodReason::NotSelected);
    }
}

#[test]
fn a_tolerating_pod_is_evicted_once_on_request_and_its_replacement_stays() {
    let mut scene = Scenario::with([db().tolerating(), App::job("slow").slow_to_stop()]);
    scene.drain(json!({"pods": {"tolerating": "evict"}}));
    scene.wait(60);
    scene.lift(Hold::Stop, "slow");
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0), ("slow", 1.0)]);
    assert_eq!(scene.pods_on("a"), ["db-0"]);
}

#[test]
fn protected_pods_are_waited_for_until_they_finish_while_the_others_go() {
    let mut scene = Scenario::with([App::job("backup").protected(), App::job("render").protected(), db()]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::WaitingForPod), ["backup", "render"]);
    scene.complete_pod("backup");
    scene.wait(60);
    scene.complete_pod("render");
    assert_eq!(scene.run_until(DrainState::Done), 120.0);
    assert_eq!(scene.calls(Evict), [("db-0", 1.0)]);
}

#[test]
fn a_pod_that_is_protected_for_a_while_goes_when_that_is_over() {
    let mut scene = Scenario::with([db().pods(|pod| pod.consent.protected_until = Some(at(480)))]);
    scene.drain(json!({}));
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 480.0)]);
}

#[test]
fn a_pod_goes_once_its_owner_lifts_the_protection() {
    let mut scene = Scenario::with([db().protected()]);
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::WaitingForPod), ["db-0"]);
    scene.edit_pod("db-0", |pod| pod.consent.protected_until = None);
    scene.run_until(DrainState::Done);
    assert_eq!(scene.calls(Evict), [("db-0", 60.0)]);
}

#[test]
fn a_cancel_leaves_a_pod_that_is_waited_for_untouched() {
    let mut scene = Scenario::with([bare().protected()]);
    scene.drain(json!({"pods": {"unreplicated": "evict"}}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::WaitingForPod), ["bare"]);
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!(scene.calls(Evict), []);
}

#[test]
fn a_pod_that_is_terminating_already_is_waited_for_and_not_refused() {
    let mut scene = Scenario::with([bare().slow_to_stop()]);
    scene.delete_pod("bare");
    scene.drain(json!({}));
    scene.wait(60);
    assert_eq!(scene.pods_blocked_by(BlockerCode::Terminating), ["bare"]);
    scene.lift(Hold::Stop, "bare");
    assert_eq!(scene.run_until(DrainState::Done), 60.0);
    assert_eq!(scene.calls(Evict), []);
}
