//! Pods: what their annotations allow, who owns them, and where they can be scheduled.

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;

use super::{
    go_duration,
    managed_fields::ManagedFields,
    needs::{needs, preemption, required_anti_affinity},
    pod_fields::{DeviceClaim, PodResource, PodSpec, PodStatus},
    quantity,
    resource::{Meta, annotation, condition, controller, labels, message, owner},
    scheduling::{effect, node_affinity, selector},
};
use crate::domain::{
    duration::Duration,
    marks::{
        DETACHED_KEY, DRAIN_KEY, DetachStage, Detachment, HASH_LABEL, INSTALLATION_LABEL, OPT_OUT_KEY,
        PLACEHOLDER_LABEL, Placeholder,
    },
    names::{InstallationId, Name, PodRef},
    rules::asks_to_be_waited_for,
    selector::{Labels, Selector},
    snapshot::{Consent, HOSTNAME_LABEL, NodeAffinity, Owner, OwnerKind, Pod, PodPhase, Resources, Toleration},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const MIRROR: &str = "kubernetes.io/config.mirror";
const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
const CRITICAL_CLASSES: [&str; 2] = ["system-cluster-critical", "system-node-critical"];
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

pub fn pod(PodResource { metadata: ref meta, spec, status }: PodResource) -> Pod {
    let volumes = || spec.volumes.iter().flatten();
    let safe_volumes = annotation(meta, SAFE_VOLUMES).unwrap_or_default();
    let scratch = volumes()
        .filter(|volume| {
            volume
                .empty_dir
                .as_ref()
                .is_some_and(|dir| dir.medium.as_deref().is_none_or(str::is_empty))
        })
        .filter(|volume| !safe_volumes.split(',').any(|safe| safe.trim() == &*volume.name));
    let ready = condition(&status.conditions, "Ready", "True");
    let labels = labels(&meta.labels);
    let controller = controller(meta);
    let detachment = detachment(meta, &labels, controller.as_ref());
    let owner = match controller {
        // A pod that is being returned to its ReplicaSet has no controller for a moment. It still counts for its Deployment.
        None if detachment.is_some() => meta
            .owner_references
            .iter()
            .flatten()
            .map(owner)
            .find(|owner| owner.kind == OwnerKind::Deployment),
        controller => controller,
    };
    let started_at = status.start_time.as_ref().or(meta.creation_timestamp.as_ref()).map(|time| time.0);
    let requests = quantity::effective_requests(&spec);
    let opts_out = |value: &str| value == "false";
    Pod {
        id: PodRef { namespace: meta.namespace.clone(), name: meta.name.clone(), uid: meta.uid.clone() },
        version: meta.resource_version.as_str().into(),
        node: spec.node_name.as_deref().filter(|node| !node.is_empty()).map(Into::into),
        skipped_scheduler: meta.managed_fields.iter().flatten().any(ManagedFields::has_node_name),
        owner,
        phase: match status.phase.as_deref() {
            Some("Succeeded" | "Failed") => PodPhase::Finished,
            Some("Pending") | None => PodPhase::Pending,
            Some(_) => PodPhase::Running,
        },
        ip: if spec.host_network == Some(true) { None } else { status.pod_ip.as_ref().and_then(|ip| ip.parse().ok()) },
        started_at: started_at.unwrap_or_default(),
        running_since: running_since(&status),
        has_restarted: status
            .container_statuses
            .iter()
            .flatten()
            .any(|container| container.restart_count > Some(0)),
        is_one_off: spec.restart_policy.as_deref().is_some_and(|policy| policy != "Always"),
        index_failures: annotation(meta, INDEX_FAILURES).and_then(|count| count.parse().ok()).unwrap_or_default(),
        ready_since: ready.map(|ready| ready.since().unwrap_or_default()),
        deletion_time: meta.deletion_timestamp.as_ref().map(|time| time.0),
        deletion_grace_seconds: meta.deletion_grace_period_seconds.unwrap_or_default(),
        grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30),
        finalizers: meta.finalizers.clone().unwrap_or_default().into(),
        critical: spec.priority.is_some_and(|priority| priority >= CRITICAL_PRIORITY)
            || spec.priority_class_name.as_deref().is_some_and(|class| CRITICAL_CLASSES.contains(&class)),
        mirror: annotation(meta, MIRROR).is_some(),
        marked_as_daemon: annotation(meta, DAEMON_SET_POD) == Some("true"),
        consent: consent(meta, started_at),
        empty_dirs: scratch.map(|volume| volume.name.clone()).collect(),
        claims: volumes()
            .filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.as_str().into()))
            .collect(),
        tolerations: spec.tolerations.iter().flatten().filter_map(toleration).collect(),
        ephemeral_claims: volumes()
            .filter(|volume| volume.ephemeral.is_some())
            .map(|volume| format!("{}-{}", meta.name, volume.name).into())
            .collect(),
        shares_device_claim: spec.resource_claims.iter().flatten().any(DeviceClaim::is_shared),
        not_running_reason: not_running_reason(&status),
        affinity: required_nodes(&spec).and(&by_node_selector(&spec)),
        requests: Resources { pods: 1, ..quantity::resources(&requests) },
        needs: needs(meta, &spec, &requests),
        preemption: preemption(&spec),
        opted_out: annotation(meta, OPT_OUT_KEY).is_some_and(opts_out)
            || labels.get(OPT_OUT_KEY).is_some_and(|value| opts_out(value)),
        crowds_replacement: crowds_replacement(meta, &spec),
        detachment,
        placeholder: placeholder(&labels),
        labels,
    }
}

fn detachment(meta: &Meta, labels: &Labels, controller: Option<&Owner>) -> Option<Box<Detachment>> {
    let annotation = serde_json::from_str(annotation(meta, DETACHED_KEY)?).ok()?;
    let stage = match (controller.map(|owner| owner.kind), labels.get(HASH_LABEL)) {
        (None, Some(_)) => DetachStage::Offered,
        (Some(OwnerKind::Deployment) | None, _) => DetachStage::Detached,
        (Some(_), _) => DetachStage::Adopted,
    };
    Some(Box::new(Detachment { annotation, stage }))
}

fn placeholder(labels: &Labels) -> Option<Box<Placeholder>> {
    let pod = (**labels.get(PLACEHOLDER_LABEL)?).into();
    let installation = labels.get(INSTALLATION_LABEL).and_then(|id| id.parse().ok()).map(InstallationId);
    Some(Box::new(Placeholder { pod, installation, drain: labels.get(DRAIN_KEY)?.parse().ok()? }))
}

pub fn required_nodes(spec: &PodSpec) -> NodeAffinity {
    let of_nodes = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    node_affinity(of_nodes.and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref()))
}

fn by_node_selector(spec: &PodSpec) -> NodeAffinity {
    let selector = Selector::equal_to(&labels(&spec.node_selector));
    NodeAffinity(if selector.0.is_empty() { Vec::new() } else { vec![selector] })
}

/// Whether a spread over a domain larger than a node, such as a zone, still counts the pod after its
/// `pod-template-hash` label is removed.
fn counts_itself(spread: &core::TopologySpreadConstraint, meta: &Meta) -> bool {
    spread.topology_key != HOSTNAME_LABEL
        && !spread.match_label_keys.iter().flatten().any(|key| key == HASH_LABEL)
        && spread
            .label_selector
            .as_ref()
            .is_some_and(|by| selector(by).matches(&labels(&meta.labels).without(HASH_LABEL)))
}

/// Anti-affinity works both ways. The old pod's term is tested on the replacement, which has the `pod-template-hash`
/// label, and the replacement's term on the old pod, which has lost that label.
pub fn repels_itself_beyond_node(term: &core::PodAffinityTerm, meta: &Meta) -> bool {
    term.topology_key != HOSTNAME_LABEL
        && term.label_selector.as_ref().map(selector).is_some_and(|repelled| {
            let labels = labels(&meta.labels);
            repelled.matches(&labels) || repelled.matches(&labels.without(HASH_LABEL))
        })
}

fn crowds_replacement(meta: &Meta, spec: &PodSpec) -> bool {
    let mut spreads = spec.topology_spread_constraints.iter().flatten();
    spreads.any(|spread| counts_itself(spread, meta))
        || required_anti_affinity(spec).any(|term| repels_itself_beyond_node(term, meta))
}

/// Where no container is listed, the last change of the Ready condition stands in.
fn running_since(status: &PodStatus) -> Option<Timestamp> {
    if status.phase.as_deref() != Some("Running") {
        return None;
    }
    let Some(containers) = &status.container_statuses else {
        return condition(&status.conditions, "Ready", "False")?.since();
    };
    containers.iter().try_fold(Timestamp::MIN, |latest, container| {
        Some(latest.max(container.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0))
    })
}

/// Whether the pods of a template with this metadata ask never to be disrupted.
pub(super) fn is_protected_for_good(template: &Meta) -> bool {
    consent(template, None).protected_until == Some(Timestamp::MAX) || asks_to_be_waited_for(&labels(&template.labels))
}

fn consent(meta: &Meta, started: Option<Timestamp>) -> Consent {
    let safe = annotation(meta, SAFE_TO_EVICT);
    let protected_until = match (safe, annotation(meta, DO_NOT_DISRUPT)) {
        (Some("false" | "on-completion"), _) | (_, Some("true")) => Some(Timestamp::MAX),
        (_, Some(text)) => {
            // Karpenter ignores a form such as `2d`. Its author still meant to protect the pod.
            let span = go_duration::parse(text).or_else(|| text.parse::<Duration>().ok());
            span.zip(started).map(|(span, started)| started + span)
        }
        _ => None,
    };
    Consent { safe_to_evict: safe == Some("true"), protected_until }
}

fn toleration(toleration: &core::Toleration) -> Option<Toleration> {
    let key = toleration.key.as_deref().filter(|key| !key.is_empty());
    // Nearly every pod has these two, and they never decide where a pod can be scheduled.
    if matches!(key, Some("node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")) {
        return None;
    }
    let any_value = toleration.operator.as_deref() == Some("Exists");
    Some(Toleration {
        key: key.map(Into::into),
        value: (!any_value).then(|| toleration.value.as_deref().unwrap_or_default().into()),
        effect: toleration.effect.as_deref().and_then(effect),
    })
}

fn not_running_reason(status: &PodStatus) -> Option<Name> {
    let unscheduled =
        condition(&status.conditions, "PodScheduled", "False").and_then(|condition| condition.message.as_deref());
    // The scheduler adds what it tried without success, such as preemption. Only the reason before that is useful.
    let unscheduled = unscheduled.map(|text| {
        [" no new claims to deallocate", " preemption: "]
            .iter()
            .fold(text, |text, tail| text.split(tail).next().unwrap_or(text))
    });
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let mut waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    let text =
        unscheduled.or_else(|| waiting.find(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing")))?;
    Some(message(text).into())
}

#[cfg(test)]
mod tests;
