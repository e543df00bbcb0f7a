use jiff::Timestamp;
use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::{Trim, annotation, controller, effect, labels, message, name, namespace, uid, version};
use crate::domain::{
    cluster::{Consent, Object, Pod, PodPhase, Toleration},
    duration::Duration,
    names::{Name, PodRef},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const MIRROR: &str = "kubernetes.io/config.mirror";
const CRITICAL_CLASSES: [&str; 2] = ["system-cluster-critical", "system-node-critical"];
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

impl Trim for core::Pod {
    fn trim(self) -> Object {
        let (meta, spec, status) = (&self.metadata, self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let volumes = || spec.volumes.iter().flatten();
        let safe_volumes = annotation(meta, SAFE_VOLUMES).unwrap_or_default();
        let scratch = volumes()
            .filter(|volume| {
                volume.empty_dir.as_ref().is_some_and(|dir| dir.medium.as_deref().is_none_or(str::is_empty))
            })
            .filter(|volume| !safe_volumes.split(',').any(|safe| safe.trim() == volume.name));
        let ready = condition(&status, "Ready").filter(|ready| ready.status == "True");
        Object::Pod(Box::new(Pod {
            id: PodRef { namespace: namespace(meta), name: name(meta), uid: uid(meta) },
            version: version(meta),
            node: spec.node_name.as_deref().filter(|node| !node.is_empty()).map(Into::into),
            labels: labels(&meta.labels),
            owner: controller(meta),
            phase: match status.phase.as_deref() {
                Some("Succeeded" | "Failed") => PodPhase::Finished,
                Some("Pending") | None => PodPhase::Pending,
                Some(_) => PodPhase::Running,
            },
            ready_since: ready.map(|ready| ready.last_transition_time.as_ref().map(|time| time.0).unwrap_or_default()),
            deadline: meta.deletion_timestamp.as_ref().map(|time| time.0),
            grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30),
            finalizers: meta.finalizers.iter().flatten().map(|it| it.as_str().into()).collect(),
            critical: spec.priority.is_some_and(|priority| priority >= CRITICAL_PRIORITY)
                || spec.priority_class_name.as_deref().is_some_and(|class| CRITICAL_CLASSES.contains(&class)),
            mirror: annotation(meta, MIRROR).is_some(),
            consent: consent(meta, &status),
            scratch: scratch.map(|volume| volume.name.as_str().into()).collect(),
            claims: volumes()
                .filter_map(|it| Some(it.persistent_volume_claim.as_ref()?.claim_name.as_str().into()))
                .collect(),
            tolerations: spec.tolerations.iter().flatten().filter_map(toleration).collect(),
            trouble: trouble(&status),
        }))
    }
}

fn condition<'a>(status: &'a core::PodStatus, kind: &str) -> Option<&'a core::PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

fn consent(meta: &ObjectMeta, status: &core::PodStatus) -> Consent {
    let started = status.start_time.as_ref().or(meta.creation_timestamp.as_ref()).map(|time| time.0);
    let safe = annotation(meta, SAFE_TO_EVICT);
    let protected_until = match (safe, annotation(meta, DO_NOT_DISRUPT)) {
        (Some("false" | "on-completion"), _) | (_, Some("true")) => Some(Timestamp::MAX),
        (_, Some(span)) => span.parse::<Duration>().ok().zip(started).map(|(span, started)| started + span),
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

fn trouble(status: &core::PodStatus) -> Option<Name> {
    let unscheduled =
        condition(status, "PodScheduled").filter(|it| it.status == "False").and_then(|it| it.message.as_deref());
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let mut waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    let text =
        unscheduled.or_else(|| waiting.find(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing")))?;
    Some(message(text).into())
}
