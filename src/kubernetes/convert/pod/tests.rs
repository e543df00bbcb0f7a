use serde_json::{Value, json};

use super::*;
use crate::domain::snapshot::TaintEffect;

const DRAIN: &str = "01900000-0000-7000-8000-000000000001";
const ZONE: &str = "topology.kubernetes.io/zone";

fn read(object: Value) -> Pod {
    pod(serde_json::from_value(object).unwrap())
}

fn annotated(annotations: Value) -> Pod {
    read(json!({"metadata": {"annotations": annotations}}))
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn texts(names: &[Name]) -> Vec<&str> {
    names.iter().map(|name| &**name).collect()
}

fn reference(api_version: &str, kind: &str, is_controller: bool) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": "web", "uid": kind, "controller": is_controller})
}

#[test]
fn a_pod_with_no_fields_is_pending_and_has_the_default_grace_period() {
    let expected = Pod { grace_seconds: 30, requests: Resources { pods: 1, ..Resources::default() }, ..Pod::default() };
    assert_eq!(read(json!({"spec": {"nodeName": ""}})), expected);
}

#[test]
fn a_pod_in_an_unknown_phase_may_still_be_running() {
    let phases = ["Pending", "Running", "Unknown", "Succeeded", "Failed"];
    assert_eq!(
        phases.map(|phase| read(json!({"status": {"phase": phase}})).phase),
        [PodPhase::Pending, PodPhase::Running, PodPhase::Running, PodPhase::Finished, PodPhase::Finished]
    );
}

#[test]
fn a_pod_is_ready_since_its_condition_became_true() {
    let ready_since = |condition: Value| read(json!({"status": {"conditions": [condition]}})).ready_since;
    let since = "2026-01-01T10:00:00Z";
    assert_eq!(ready_since(json!({"type": "Ready", "status": "True", "lastTransitionTime": since})), Some(time(since)));
    assert_eq!(ready_since(json!({"type": "Ready", "status": "True"})), Some(Timestamp::UNIX_EPOCH));
    assert_eq!(ready_since(json!({"type": "Ready", "status": "False", "lastTransitionTime": since})), None);
    assert_eq!(ready_since(json!({"type": "ContainersReady", "status": "True"})), None);
}

#[test]
fn a_pod_is_critical_by_its_priority_or_by_a_system_class() {
    let is_critical = |spec: Value| read(json!({"spec": spec})).critical;
    assert!(is_critical(json!({"priority": 2_000_000_000})));
    assert!(is_critical(json!({"priorityClassName": "system-node-critical"})));
    assert!(is_critical(json!({"priorityClassName": "system-cluster-critical"})));
    assert!(!is_critical(json!({"priority": 1_999_999_999, "priorityClassName": "business-critical"})));
}

#[test]
fn a_static_pod_is_known_by_its_mirror_annotation() {
    assert!(annotated(json!({MIRROR: "abc"})).mirror);
}

#[test]
fn only_an_empty_dir_on_disk_that_is_not_declared_safe_holds_local_data() {
    let pod = read(json!({
        "metadata": {"annotations": {SAFE_VOLUMES: "cache, logs"}},
        "spec": {"volumes": [
            {"name": "data", "emptyDir": {}},
            {"name": "log", "emptyDir": {"medium": ""}},
            {"name": "logs", "emptyDir": {}},
            {"name": "cache", "emptyDir": {}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            {"name": "settings", "configMap": {"name": "settings"}},
        ]},
    }));
    assert_eq!(texts(&pod.empty_dirs), ["data", "log"]);
}

#[test]
fn an_ephemeral_claim_is_named_after_its_pod_and_volume() {
    let pod = read(json!({
        "metadata": {"name": "db-0"},
        "spec": {"volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}},
            {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {}}},
        ]},
    }));
    assert_eq!(texts(&pod.claims), ["data-db-0"]);
    assert_eq!(texts(&pod.ephemeral_claims), ["db-0-tmp"]);
}

#[test]
fn the_annotations_of_autoscalers_protect_a_pod_or_allow_its_eviction() {
    let protected = Consent { safe_to_evict: false, protected_until: Some(Timestamp::MAX) };
    for (annotations, expected) in [
        (json!({SAFE_TO_EVICT: "false"}), protected),
        (json!({SAFE_TO_EVICT: "on-completion"}), protected),
        (json!({DO_NOT_DISRUPT: "true"}), protected),
        (json!({SAFE_TO_EVICT: " true "}), Consent { safe_to_evict: true, protected_until: None }),
        (json!({SAFE_TO_EVICT: "true", DO_NOT_DISRUPT: "true"}), Consent { safe_to_evict: true, ..protected }),
        (json!({DO_NOT_DISRUPT: "false"}), Consent::default()),
        (json!({SAFE_TO_EVICT: "maybe"}), Consent::default()),
    ] {
        assert_eq!(annotated(annotations.clone()).consent, expected, "{annotations}");
    }
}

#[test]
fn a_timed_protection_counts_from_the_start_or_else_from_the_creation() {
    let until = |status: Value| {
        let metadata = json!({"creationTimestamp": "2026-01-01T10:00:00Z", "annotations": {DO_NOT_DISRUPT: "30m"}});
        read(json!({"metadata": metadata, "status": status})).consent.protected_until
    };
    assert_eq!(until(json!({"startTime": "2026-01-01T11:00:00Z"})), Some(time("2026-01-01T11:30:00Z")));
    assert_eq!(until(json!({})), Some(time("2026-01-01T10:30:00Z")));
}

#[test]
fn a_timed_protection_takes_any_positive_duration_of_go() {
    let until = |span: &str| {
        let metadata = json!({"creationTimestamp": "2026-01-01T00:00:00Z", "annotations": {DO_NOT_DISRUPT: span}});
        read(json!({"metadata": metadata})).consent.protected_until
    };
    for (span, expected) in [
        ("17520h", "2028-01-01T00:00:00Z"),
        ("1.5h30m", "2026-01-01T02:00:00Z"),
        ("+30s.5h", "2026-01-01T00:30:30Z"),
        ("2000000µs", "2026-01-01T00:00:02Z"),
        ("2d", "2026-01-03T00:00:00Z"),
    ] {
        assert_eq!(until(span), Some(time(expected)), "{span}");
    }
    assert_eq!(until("99999999999999999999999h"), Some(Timestamp::MAX));
    for span in ["", "-1h", "5", "h", "1..5h", "1x"] {
        assert_eq!(until(span), None, "{span}");
    }
}

#[test]
fn the_autoscalers_annotation_marks_a_pod_as_a_daemon() {
    let is_daemon = |value: &str| annotated(json!({DAEMON_SET_POD: value})).marked_as_daemon;
    assert!(is_daemon("true") && !is_daemon("false"));
}

#[test]
fn a_pod_opts_out_of_replacing_first_by_an_annotation_or_a_label() {
    for place in ["annotations", "labels"] {
        let opted_out = |value: &str| read(json!({"metadata": {place: {OPT_OUT_KEY: value}}})).opted_out;
        assert!(opted_out("false") && !opted_out("true"), "{place}");
    }
}

#[test]
fn the_owner_is_the_controller_and_its_api_group_matters() {
    let kind =
        |reference: Value| read(json!({"metadata": {"ownerReferences": [reference]}})).owner.map(|owner| owner.kind);
    assert_eq!(kind(reference("apps/v1", "StatefulSet", true)), Some(OwnerKind::StatefulSet));
    assert_eq!(kind(reference("apps.kruise.io/v1", "StatefulSet", true)), Some(OwnerKind::Custom));
    assert_eq!(kind(reference("apps.kruise.io/v1", "DaemonSet", true)), Some(OwnerKind::DaemonSet));
    assert_eq!(kind(reference("apps/v1", "Deployment", false)), None);
}

#[test]
fn a_detached_pod_has_an_owner_at_each_stage_of_its_return() {
    let annotation = json!({"drain": DRAIN, HASH_LABEL: "abc", "replicas": 1, "serving": 1}).to_string();
    let stage_and_owner = |labels: Value, owners: Value| {
        let pod = read(
            json!({"metadata": {"annotations": {DETACHED_KEY: annotation}, "labels": labels, "ownerReferences": owners}}),
        );
        (pod.detachment.unwrap().stage, pod.owner.unwrap().kind)
    };
    let deployment = |is_controller| reference("apps/v1", "Deployment", is_controller);
    assert_eq!(stage_and_owner(json!({}), json!([deployment(true)])), (DetachStage::Detached, OwnerKind::Deployment));
    assert_eq!(
        stage_and_owner(json!({HASH_LABEL: "abc"}), json!([deployment(false)])),
        (DetachStage::Offered, OwnerKind::Deployment)
    );
    assert_eq!(
        stage_and_owner(
            json!({HASH_LABEL: "abc"}),
            json!([deployment(false), reference("apps/v1", "ReplicaSet", true)])
        ),
        (DetachStage::Adopted, OwnerKind::ReplicaSet)
    );
}

#[test]
fn an_unreadable_annotation_does_not_make_a_pod_detached() {
    assert_eq!(annotated(json!({DETACHED_KEY: "yes"})).detachment, None);
}

#[test]
fn a_placeholder_needs_both_its_labels() {
    let placeholder = |labels: Value| read(json!({"metadata": {"labels": labels}})).placeholder.map(|found| *found);
    let expected = Placeholder { pod: "1".into(), installation: None, drain: DRAIN.parse().unwrap() };
    assert_eq!(placeholder(json!({PLACEHOLDER_LABEL: "1", DRAIN_KEY: DRAIN})), Some(expected));
    assert_eq!(placeholder(json!({PLACEHOLDER_LABEL: "1", DRAIN_KEY: "no id"})), None);
    assert_eq!(placeholder(json!({DRAIN_KEY: DRAIN})), None);
}

#[test]
fn a_toleration_matches_anything_in_the_parts_that_it_leaves_out() {
    let with = |toleration: Value| read(json!({"spec": {"tolerations": [toleration]}}));
    assert!(with(json!({"key": "", "operator": "Exists"})).tolerates_cordon());
    assert!(!with(json!({"operator": "Exists", "effect": "NoExecute"})).tolerates_cordon());
    let gpu = with(json!({"key": "gpu", "value": "a100"}));
    assert!(gpu.tolerates("gpu", "a100", TaintEffect::NoExecute));
    assert!(!gpu.tolerates("gpu", "t4", TaintEffect::NoExecute));
    assert!(!with(json!({"key": "gpu"})).tolerates("gpu", "t4", TaintEffect::NoSchedule));
    assert!(
        with(json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists"}))
            .tolerations
            .is_empty()
    );
}

#[test]
fn the_node_selector_applies_to_every_term_of_the_node_affinity() {
    let term = |zone: &str| json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]});
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term("a"), term("b")]}});
    let pod = read(json!({"spec": {"nodeSelector": {"disk": "ssd"}, "affinity": {"nodeAffinity": required}}}));
    let fits = |zone: &str, disk: &str| {
        let node: Labels = [("zone", zone), ("disk", disk)].into_iter().collect();
        pod.affinity.0.iter().any(|term| term.matches(&node))
    };
    assert_eq!([fits("a", "ssd"), fits("b", "ssd"), fits("b", "hdd"), fits("c", "ssd")], [true, true, false, false]);
}

fn crowds_its_replacement(spec: Value) -> bool {
    read(json!({"metadata": {"labels": {"app": "web", HASH_LABEL: "abc"}}, "spec": spec})).crowds_replacement
}

#[test]
fn a_zone_spread_crowds_the_replacement_unless_it_depends_on_the_hash() {
    let crowds = |topology: &str, selected: Value, keys: Value| {
        let spread = json!({
            "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "topologyKey": topology,
            "labelSelector": {"matchLabels": selected}, "matchLabelKeys": keys,
        });
        crowds_its_replacement(json!({"topologySpreadConstraints": [spread]}))
    };
    assert!(crowds(ZONE, json!({"app": "web"}), json!([])));
    assert!(!crowds(HOSTNAME_LABEL, json!({"app": "web"}), json!([])));
    assert!(!crowds(ZONE, json!({"app": "db"}), json!([])));
    assert!(!crowds(ZONE, json!({"app": "web"}), json!([HASH_LABEL])));
    assert!(!crowds(ZONE, json!({"app": "web", HASH_LABEL: "abc"}), json!([])));
}

#[test]
fn only_a_required_anti_affinity_beyond_the_node_crowds_the_replacement() {
    let term = |topology: &str| json!({"topologyKey": topology, "labelSelector": {"matchLabels": {"app": "web"}}});
    let crowds = |rules: Value| crowds_its_replacement(json!({"affinity": {"podAntiAffinity": rules}}));
    assert!(crowds(json!({"requiredDuringSchedulingIgnoredDuringExecution": [term(ZONE)]})));
    assert!(!crowds(json!({"requiredDuringSchedulingIgnoredDuringExecution": [term(HOSTNAME_LABEL)]})));
    let preferred = json!([{"weight": 1, "podAffinityTerm": term(ZONE)}]);
    assert!(!crowds(json!({"preferredDuringSchedulingIgnoredDuringExecution": preferred})));
}

#[test]
fn a_zone_anti_affinity_crowds_the_replacement_whatever_it_says_of_the_hash() {
    let crowds = |app: &str, operator: &str| {
        let by_hash = json!({"key": HASH_LABEL, "operator": operator, "values": ["abc"]});
        let selector = json!({"matchLabels": {"app": app}, "matchExpressions": [by_hash]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": ZONE, "labelSelector": selector}]});
        crowds_its_replacement(json!({"affinity": {"podAntiAffinity": required}}))
    };
    assert_eq!([crowds("web", "In"), crowds("web", "NotIn"), crowds("db", "In")], [true, true, false]);
}

#[test]
fn a_device_claim_is_shared_unless_it_comes_from_a_template() {
    let shares = |claim: Value| read(json!({"spec": {"resourceClaims": [claim]}})).shares_device_claim;
    assert!(shares(json!({"resourceClaimName": "gpu"})));
    assert!(shares(json!({"source": {"resourceClaimName": "gpu"}})));
    assert!(!shares(json!({"resourceClaimTemplateName": "gpu"})));
}

#[test]
fn an_unschedulable_pod_has_the_reason_of_the_scheduler_without_its_attempts() {
    let message = "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available";
    let pod =
        read(json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}}));
    assert_eq!(pod.not_running_reason.as_deref(), Some("0/3 nodes are available: 3 Insufficient cpu."));
}

#[test]
fn a_waiting_container_is_trouble_unless_it_is_only_starting() {
    let not_running_reason = |init: &str, main: &str| {
        let waiting = |reason: &str| json!([{"state": {"waiting": {"reason": reason}}}]);
        read(json!({"status": {"initContainerStatuses": waiting(init), "containerStatuses": waiting(main)}}))
            .not_running_reason
    };
    assert_eq!(not_running_reason("ImagePullBackOff", "PodInitializing").as_deref(), Some("ImagePullBackOff"));
    assert_eq!(not_running_reason("PodInitializing", "CrashLoopBackOff").as_deref(), Some("CrashLoopBackOff"));
    assert_eq!(not_running_reason("ContainerCreating", "PodInitializing"), None);
}
