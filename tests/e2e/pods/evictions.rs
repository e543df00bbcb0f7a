//! Answers to an eviction that no watch foresees. A webhook keeps the request in flight while the test changes the
//! cluster, so the API server gives each answer for real.

use ebbtide_sandbox::{Admission, Drain, Hold, Webhook, wait};
use serde_json::json;

use crate::support::{Stage, db, movable};

/// Starts a drain, and makes `change` after its first eviction was sent and before the API server acts on it.
#[track_caller]
fn drain_overtaken_by(stage: &Stage, change: impl FnOnce()) -> Drain {
    let webhook = Webhook::install(stage, Admission::Stall);
    let drain = stage.drain();
    webhook.wait_for_reviews(1);
    change();
    webhook.answer(Admission::Allow);
    drain
}

#[test]
fn a_pod_that_somebody_else_deletes_first_is_still_waited_for() {
    let stage = Stage::with([db(1)]);
    stage.hold(Hold::Stop, "db");
    let drain = drain_overtaken_by(&stage, || _ = stage.api().delete(&stage.path("pods/db-0")).ok());
    stage.wait_for_answer("db", 201);
    drain.is_blocked_by("terminating", &["db-0"]);
    stage.remove_hold(Hold::Stop, "db");
    drain.ends("done");
}

#[test]
fn a_pod_that_is_not_found_is_gone() {
    let stage = Stage::with([movable("brief")]);
    let drain = drain_overtaken_by(&stage, || {
        stage.api().delete(&stage.path("pods/brief?gracePeriodSeconds=0")).ok();
    });
    drain.ends("done");
    stage.wait_for_answer("brief", 404);
    assert_eq!(drain.pod_states()["brief"], "gone");
}

#[test]
fn an_eviction_that_arrives_late_spares_a_new_pod_with_the_same_name() {
    let stage = Stage::with([db(1)]);
    let drain = drain_overtaken_by(&stage, || {
        stage.api().delete(&stage.path("pods/db-0")).ok();
        wait::until("the new pod serves", || stage.pods("db").get(1).is_some_and(|pod| pod.serving));
    });
    drain.ends("done");
    stage.wait_for_answer("db", 409);
    stage.catch_up();
    assert!(stage.pods("db")[1].serving);
}

#[test]
fn a_budget_that_appears_meanwhile_is_waited_for() {
    let stage = Stage::with([db(1)]);
    let drain = drain_overtaken_by(&stage, || stage.add_budget("sudden", "db", json!({"minAvailable": 1})));
    stage.wait_for_answer("db", 429);
    drain.is_blocked_by("budget_never_allows", &["sudden"]);
    stage.edit_budget("sudden", json!({"minAvailable": 0}));
    drain.ends("done");
}

#[test]
fn a_second_budget_that_appears_meanwhile_is_named() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("first", "db", json!({"maxUnavailable": 1}));
    let drain = drain_overtaken_by(&stage, || stage.add_budget("second", "db", json!({"maxUnavailable": 1})));
    stage.wait_for_answer("db", 500);
    drain.is_blocked_by("overlapping_budgets", &["first", "second"]);
    stage.remove_budget("second");
    drain.ends("done");
    stage.assert_answers("db", &[500, 201]);
}

#[test]
fn a_budget_whose_status_lags_is_tried_again_when_the_status_changes() {
    let stage = Stage::on_own_cluster([db(1)]);
    stage.add_budget("lagging", "db", json!({"maxUnavailable": 1}));
    let drain = drain_overtaken_by(&stage, || {
        stage.cluster().freeze_controllers();
        stage.edit_budget("lagging", json!({"maxUnavailable": 2}));
    });
    stage.wait_for_answer("db", 429);
    drain.is_blocked_by("budget_exhausted", &["lagging"]);
    stage.cluster().thaw_controllers();
    drain.ends("done");
    stage.assert_answers("db", &[429, 201]);
}

#[test]
fn the_pods_of_a_terminating_namespace_are_left_to_its_controller() {
    let stage = Stage::on_own_cluster([db(1)]);
    let drain = stage.delayed_drain();
    stage.cluster().freeze_controllers();
    stage.api().delete(&format!("/api/v1/namespaces/{}", stage.name())).ok();
    let probe = json!({"metadata": {"name": "probe"}});
    wait::until("the namespace is closed", || {
        !stage.api().post(&stage.path("configmaps?dryRun=All"), &probe).succeeds()
    });

    stage.end_delay();
    stage.wait_for_answer("db", 403);
    stage.cluster().thaw_controllers();
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn a_missing_permission_is_shown_and_the_eviction_is_retried() {
    let stage = Stage::with([db(1)]);
    stage.account.allow_writes_to(&["nodes"]);
    let drain = stage.drain();
    drain.is_blocked_by("eviction_refused", &["db-0", "cannot create resource"]);
    stage.account.allow_everything();
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn a_throttled_eviction_is_retried() {
    let stage = Stage::with([movable("first"), movable("second")]);
    stage.account.throttle_evictions();
    let webhook = Webhook::install(&stage, Admission::Stall);
    let drain = stage.drain();
    stage.wait_for_answer("", 429);
    webhook.answer(Admission::Allow);
    drain.ends("done");
    stage.assert_empty();
}

/// Whatever status a webhook picks, the pod is still there, and only asking again helps.
#[track_caller]
fn assert_denial_is_shown_and_retried(status: u16) {
    let stage = Stage::with([db(1)]);
    let webhook = Webhook::install(&stage, Admission::Refuse(status, "the guest is \u{0}migrating"));
    let drain = stage.drain();
    drain.is_blocked_by("eviction_refused", &["db-0", "the guest is ", "migrating"]);
    webhook.wait_for_reviews(2);
    assert_eq!(drain.pod_states()["db-0"], "pending");

    webhook.answer(Admission::Allow);
    drain.ends("done");
    stage.assert_empty();
    assert_eq!(stage.answers("db")[0], u64::from(status));
    assert_eq!(drain.events_of("eviction_requested").len(), 1);
}

#[test]
fn a_webhooks_403_is_shown_and_the_eviction_is_retried() {
    assert_denial_is_shown_and_retried(403);
}

#[test]
fn a_webhooks_404_does_not_mean_that_the_pod_is_gone() {
    assert_denial_is_shown_and_retried(404);
}

#[test]
fn a_webhooks_409_does_not_mean_that_the_pod_is_another() {
    assert_denial_is_shown_and_retried(409);
}

#[test]
fn a_webhooks_429_is_not_taken_for_a_budget() {
    assert_denial_is_shown_and_retried(429);
}

#[test]
fn a_webhooks_500_is_not_taken_for_overlapping_budgets() {
    assert_denial_is_shown_and_retried(500);
}
