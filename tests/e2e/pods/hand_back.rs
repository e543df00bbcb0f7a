//! A detached pod goes back to its ReplicaSet whenever its move cannot be finished, also across crashes.

use ebbtide_sandbox::{Admission, App, Drain, Hold, PodRecord, Webhook, text, tools, wait};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{
    DETACHED, HASH, Stage, assert_mentions, change_template, column, detached, surging_drain, wait_until_unmarked, web,
};

/// Waits until the pod, still serving, has no trace of a drain.
#[track_caller]
fn wait_until_handed_back(stage: &Stage, pod: &PodRecord) {
    wait::until("the pod is its ReplicaSet's alone", || {
        let metadata = stage.api().get(&pod.path()).ok()["metadata"].take();
        column(metadata["ownerReferences"].as_array().into_iter().flatten(), "kind") == ["ReplicaSet"]
            && metadata["labels"][HASH].is_string()
            && metadata["annotations"][DETACHED].is_null()
            && metadata["deletionTimestamp"].is_null()
    });
}

#[track_caller]
fn assert_handed_back_for(drain: &Drain, reason: &str) {
    assert_eq!(drain.records("hand_back_requested")["data"]["reason"], reason);
    drain.records("pod_handed_back");
}

#[track_caller]
fn finish_with_no_outage(stage: &Stage, drain: &Drain) {
    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    stage.assert_empty();
    assert!(detached(stage).is_empty());
    assert_eq!(stage.fewest_serving("web"), 1);
}

/// Installs a webhook for the pod changes that come from Ebbtide (`==`), or from anybody else (`!=`).
/// When this returns, the webhook has had one review, of a probe.
fn intercept_pod_changes(stage: &Stage, comparison: &str, admission: Admission) -> Webhook {
    stage.run([App::pod("probe").on(&stage.spare)]);
    let webhook = Webhook::install(stage, Admission::Refuse(403, "probed"));
    let path = format!("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}", stage.name());
    let mut hook = stage.api().get(&path).ok()["webhooks"][0].take();
    hook["rules"] =
        json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}]);
    let sender =
        format!("request.name == 'probe' || request.userInfo.username {comparison} '{}'", stage.account.user());
    hook["matchConditions"] = json!([{"name": "sender", "expression": sender}]);
    stage.api().patch(&path, &json!({"webhooks": [hook]})).ok();
    wait::until("the webhook sees changes to pods", || {
        let change = json!({"metadata": {"annotations": {"probed": Timestamp::now()}}});
        !stage.api().patch(&stage.path("pods/probe"), &change).succeeds()
    });
    webhook.answer(admission);
    webhook
}

#[test]
fn a_cancel_hands_the_pod_back_in_two_patches_before_the_uncordon() {
    let stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    drain.cancel();
    drain.ends("cancelled");
    assert!(detached(&stage).is_empty());
    wait_until_handed_back(&stage, &pod);
    wait_until_unmarked(&stage.node);
    assert_handed_back_for(&drain, "drain_stopped");
    stage.wait_for_stops("web", 1);
    assert_eq!(stage.fewest_serving("web"), 1);

    let mut writes = stage.writes_with_patch(r#""unschedulable":null"#);
    writes.retain(|write| write.status == 200);
    writes.sort_by_key(|write| write.received);
    let [.., offer, forget, uncordon] = &writes[..] else { panic!("too few writes") };
    assert_eq!([&*offer.resource, &forget.resource, &uncordon.resource], ["pods", "pods", "nodes"]);
    let deployment = &pod.object["metadata"]["ownerReferences"][0]["uid"];
    assert_eq!(offer.body["metadata"]["ownerReferences"], json!([{"uid": deployment, "controller": false}]));
    assert_eq!(forget.body["metadata"]["ownerReferences"], json!([{"uid": deployment, "$patch": "delete"}]));
}

#[test]
fn a_new_template_hands_the_pod_to_the_rollout() {
    let stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    change_template(&stage);
    assert_handed_back_for(&drain, "rollout");
    wait_until_handed_back(&stage, &pod);
    finish_with_no_outage(&stage, &drain);
}

#[test]
fn a_detached_pod_does_not_outlive_a_scale_to_zero() {
    let stage = Stage::with([web(1)]);
    let (drain, _) = surging_drain(&stage, json!({}));
    stage.edit_deployment("web", json!({"replicas": 0}));
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn fewer_replicas_hand_the_pod_back_and_the_drain_goes_on() {
    let stage = Stage::with([web(3)]);
    stage.add_budget("web", "web", json!({"minAvailable": 3}));
    let (drain, _) = surging_drain(&stage, json!({}));
    stage.edit_deployment("web", json!({"replicas": 2}));
    assert_eq!(drain.records("hand_back_requested")["data"]["reason"], "scaled_down");
    stage.edit_budget("web", json!({"minAvailable": 2}));
    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    assert!(detached(&stage).is_empty());
    assert_eq!(stage.fewest_serving("web"), 2);
}

#[test]
fn a_full_quota_hands_the_pod_back_and_the_ordinary_rules_apply() {
    let stage = Stage::with([web(1)]);
    stage.limit_pods(1);
    let drain = stage.drain();
    let warnings = drain.ends("done")["warnings"].take();
    assert_mentions(&warnings, &["replace_first_abandoned", "quota"]);
    assert_handed_back_for(&drain, "replica_failure");
    assert_eq!(drain.events_of("detach_requested").len(), 1);
    stage.assert_empty();
}

#[test]
fn the_last_pod_keeps_serving_under_a_quota_that_its_eviction_would_not_free() {
    let stage = Stage::with([web(1)]);
    stage.limit_pods(0);
    let drain = stage.drain();
    drain.is_blocked_by("replacement_pending", &["exceeded quota"]);
    stage.api().delete(&stage.path("resourcequotas/pods")).ok();
    drain.ends("done");
    assert_eq!(stage.fewest_serving("web"), 1);
}

#[test]
fn the_last_pod_stays_detached_and_serving_while_pod_security_refuses_its_replacement() {
    let stage = Stage::with([web(1)]);
    let enforce = |level| {
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
        stage.api().patch(&format!("/api/v1/namespaces/{}", stage.name()), &labels).ok();
    };
    enforce("restricted");
    let drain = stage.drain();
    drain.is_blocked_by("replacement_pending", &["PodSecurity"]);
    enforce("privileged");
    drain.ends("done");
    assert_eq!(stage.fewest_serving("web"), 1);
}

#[test]
fn after_a_patch_that_admission_denies_the_ordinary_rules_apply() {
    let stage = Stage::with([web(2)]);
    let _webhook = intercept_pod_changes(&stage, "==", Admission::Refuse(403, "labels are frozen"));
    stage.hold(Hold::Start, "web");
    let drain = stage.drain();
    assert_mentions(&drain.records("replace_first_abandoned"), &["labels are frozen"]);
    drain.is_blocked_by("keep_serving", &["web"]);
    finish_with_no_outage(&stage, &drain);
}

#[test]
fn a_deleted_deployment_takes_its_detached_pod_along() {
    let stage = Stage::with([web(1)]);
    let (drain, _) = surging_drain(&stage, json!({}));
    stage.api().delete(&stage.deployment_path("web")).ok();
    drain.ends("done");
    stage.assert_empty();
}

#[test]
fn a_kill_between_the_event_and_the_detach_loses_nothing() {
    let mut stage = Stage::with([web(1)]);
    let webhook = intercept_pod_changes(&stage, "==", Admission::Stall);
    let drain = stage.drain();
    webhook.wait_for_reviews(2);
    stage.server.kill();
    assert!(detached(&stage).is_empty());
    drop(webhook);
    stage.start();
    finish_with_no_outage(&stage, &drain);
    assert_eq!((drain.events_of("detach_requested").len(), stage.pods("web").len()), (1, 2));
}

#[test]
fn a_kill_between_the_two_patches_of_a_hand_back_leaves_no_trace() {
    let mut stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    let adoption = intercept_pod_changes(&stage, "!=", Admission::Stall);
    drain.cancel();
    adoption.wait_for_reviews(2);
    stage.server.kill();
    assert!(stage.node.is_cordoned() && detached(&stage).len() == 1);
    drop(adoption);
    stage.start();
    drain.ends("cancelled");
    wait_until_handed_back(&stage, &pod);
    wait_until_unmarked(&stage.node);
}

#[test]
fn a_hand_back_that_outlasts_its_drain_is_finished_after_a_restart() {
    let mut stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    stage.account.allow_writes_to(&["nodes"]);
    drain.cancel();
    assert_mentions(&drain.ends("cancelled")["warnings"], &["cleanup_incomplete"]);
    stage.server.kill();
    stage.account.allow_everything();
    stage.start();
    wait_until_handed_back(&stage, &pod);
    wait_until_unmarked(&stage.node);
}

/// Runs the commands of `docs/availability.md` exactly as they are written there.
#[test]
fn the_documented_commands_undo_a_detachment_by_hand() {
    let mut stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    stage.server.kill();
    let page = include_str!("../../../docs/availability.md");
    let section = page.split_once("### Undoing it by hand").unwrap().1;
    let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let note: Value = serde_json::from_str(&text(&pod.object["metadata"]["annotations"][DETACHED])).unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).env_clear().env("PATH", tools::search_path());
    shell
        .env("HOME", stage.server.folder().path())
        .env("KUBECONFIG", stage.cluster().admin_kubeconfig());
    let output = shell
        .env("NAMESPACE", stage.name())
        .env("POD", &pod.name)
        .env("HASH", text(&note[HASH]))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &[&pod.name, &text(&note[HASH])]);
    wait_until_handed_back(&stage, &pod);
    stage.wait_for_stops("web", 1);

    stage.start();
    finish_with_no_outage(&stage, &drain);
}
