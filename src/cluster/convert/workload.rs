//! Controllers, and the budgets that guard their pods.

use k8s_openapi::{
    api::{apps::v1 as apps, core::v1 as core, policy::v1 as policy},
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};

use super::{Trim, controller, count, message, name, namespace, selector, uid, version};
use crate::domain::{
    amount::{Amount, Percent},
    cluster::{Budget, Object, Owner, OwnerKind, Workload},
};

fn workload(
    kind: OwnerKind,
    meta: &ObjectMeta,
    replicas: Option<i32>,
    template: Option<&core::PodTemplateSpec>,
) -> Workload {
    Workload {
        id: Owner { kind, name: name(meta), uid: uid(meta) },
        namespace: namespace(meta),
        owner: controller(meta),
        replicas: count(replicas),
        node: template.and_then(|template| template.spec.as_ref()?.node_name.as_deref()).map(Into::into),
    }
}

fn amount(value: &IntOrString) -> Option<Amount> {
    match value {
        IntOrString::Int(count) => (*count).try_into().ok().map(Amount::Count),
        IntOrString::String(share) => share.parse().ok(),
    }
}

impl Trim for apps::Deployment {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        Object::Workload(Box::new(workload(OwnerKind::Deployment, &self.metadata, spec.replicas, Some(&spec.template))))
    }
}

impl Trim for apps::ReplicaSet {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        Object::Workload(Box::new(workload(
            OwnerKind::ReplicaSet,
            &self.metadata,
            spec.replicas,
            spec.template.as_ref(),
        )))
    }
}

impl Trim for apps::StatefulSet {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        Object::Workload(Box::new(workload(
            OwnerKind::StatefulSet,
            &self.metadata,
            spec.replicas,
            Some(&spec.template),
        )))
    }
}

impl Trim for core::ReplicationController {
    fn trim(self) -> Object {
        let (kind, spec) = (OwnerKind::ReplicationController, self.spec.unwrap_or_default());
        Object::Workload(Box::new(workload(kind, &self.metadata, spec.replicas, spec.template.as_ref())))
    }
}

impl Trim for policy::PodDisruptionBudget {
    fn trim(self) -> Object {
        let (meta, spec, status) = (&self.metadata, self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let failure = status.conditions.iter().flatten().find(|condition| condition.reason == "SyncFailed");
        Object::Budget(Box::new(Budget {
            namespace: namespace(meta),
            name: name(meta),
            uid: uid(meta),
            version: version(meta),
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
        }))
    }
}
