//! Controllers, and the PDBs that protect their pods.

use k8s_openapi::{
    api::{apps::v1::DeploymentStrategy, policy::v1 as policy},
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    pod::is_protected_for_good,
    quantity::is_freed_by_eviction,
    resource::{Condition, Meta, Resource, condition, controller, message},
    scheduling::selector,
};
use crate::domain::{
    amount::{Amount, Percent},
    duration::Duration,
    marks::HASH_LABEL,
    names::NodeName,
    snapshot::{Budget, CreateFailure, Owner, OwnerKind, Workload},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec<Selector = IgnoredAny> {
    replicas: Option<i32>,
    template: Option<Template>,
    min_ready_seconds: Option<i32>,
    /// Only a Deployment has one.
    strategy: Option<DeploymentStrategy>,
    selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
pub struct Conditions {
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
pub struct Template {
    metadata: Option<Meta>,
    spec: Option<Placement>,
}

impl Template {
    pub fn node(&self) -> Option<NodeName> {
        self.spec.as_ref()?.node_name.clone()
    }

    fn protects_pods(&self) -> bool {
        self.metadata.as_ref().is_some_and(is_protected_for_good)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placement {
    node_name: Option<NodeName>,
}

fn workload<S>(kind: OwnerKind, meta: &Meta, spec: &Spec<S>) -> Workload {
    Workload {
        id: Owner { kind, name: meta.name.clone(), uid: meta.uid.clone() },
        namespace: meta.namespace.clone(),
        owner: controller(meta),
        replicas: count(spec.replicas),
        node: spec.template.as_ref().and_then(Template::node),
        protects_pods: spec.template.as_ref().is_some_and(Template::protects_pods),
        max_surge: 0,
        min_ready: Duration::seconds(spec.min_ready_seconds.unwrap_or_default().into()),
        hash: None,
        failure: None,
    }
}

fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

fn amount(value: &IntOrString) -> Option<Amount> {
    match value {
        IntOrString::Int(count) => (*count).try_into().ok().map(Amount::Count),
        // A surge may be above 100%, but a drain never needs more than 100%.
        IntOrString::String(share) => share.parse().ok().or(Some(Amount::Share(Percent::ALL))),
    }
}

pub fn deployment(Resource { metadata, spec, .. }: Resource<Spec>) -> Workload {
    let surge = spec
        .strategy
        .as_ref()
        .and_then(|strategy| amount(strategy.rolling_update.as_ref()?.max_surge.as_ref()?));
    Workload {
        max_surge: surge.map_or(0, |surge| surge.of(count(spec.replicas))),
        ..workload(OwnerKind::Deployment, &metadata, &spec)
    }
}

pub fn replica_set(Resource { metadata, spec, status }: Resource<Spec<LabelSelector>, Conditions>) -> Workload {
    let hash = spec
        .selector
        .as_ref()
        .and_then(|selector| selector.match_labels.as_ref()?.get(HASH_LABEL));
    let failure = condition(&status.conditions, "ReplicaFailure", "True");
    Workload {
        hash: hash.map(|hash| hash.as_str().into()),
        failure: failure.map(|condition| create_failure(condition.message.as_deref().unwrap_or_default())),
        ..workload(OwnerKind::ReplicaSet, &metadata, &spec)
    }
}

/// The condition has the same reason for every error, so only its message tells a full quota from the others.
fn create_failure(error: &str) -> CreateFailure {
    let text = message(error).into();
    if error.contains("exceeded quota") && is_freed_by_eviction(error) {
        CreateFailure::Quota(text)
    } else {
        CreateFailure::Refused(text)
    }
}

pub fn stateful_set(Resource { metadata, spec, .. }: Resource<Spec>) -> Workload {
    workload(OwnerKind::StatefulSet, &metadata, &spec)
}

pub fn replication_controller(Resource { metadata, spec, .. }: Resource<Spec>) -> Workload {
    workload(OwnerKind::ReplicationController, &metadata, &spec)
}

pub fn budget(
    Resource { metadata: meta, spec, status }: Resource<
        policy::PodDisruptionBudgetSpec,
        policy::PodDisruptionBudgetStatus,
    >,
) -> Budget {
    let failure = status.conditions.iter().flatten().find(|condition| condition.reason == "SyncFailed");
    Budget {
        owner: meta.owner_references.iter().flatten().next().map(|owner| owner.name.as_str().into()),
        namespace: meta.namespace,
        name: meta.name,
        uid: meta.uid,
        version: meta.resource_version.into(),
        selector: spec.selector.as_ref().map(selector),
        forbids_eviction: spec.max_unavailable.as_ref().and_then(amount).is_some_and(|most| most.of(100) == 0)
            || spec.min_available.as_ref().and_then(amount) == Some(Amount::Share(Percent::ALL)),
        frees_unready: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        stale: status.observed_generation < meta.generation,
        allowed: count(status.disruptions_allowed.into()),
        healthy: count(status.current_healthy.into()),
        desired: count(status.desired_healthy.into()),
        expected: count(status.expected_pods.into()),
        granted: status.disrupted_pods.map_or(0, |pods| pods.len()),
        failure: failure.map(|condition| message(&condition.message).into()),
    }
}
