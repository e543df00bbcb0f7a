//! Controllers, and the budgets that guard their pods.

use k8s_openapi::{
    api::{apps::v1 as apps, core::v1 as core, policy::v1 as policy},
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};

use super::{Trim, controller, count, message, name, namespace, selector, uid, version};
use crate::domain::{
    amount::{Amount, Percent},
    cluster::{Budget, Object, Owner, OwnerKind, Workload},
    detachment::HASH_LABEL,
    duration::Duration,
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
        max_surge: 0,
        min_ready: Duration::ZERO,
        hash: None,
        failure: None,
    }
}

fn amount(value: &IntOrString) -> Option<Amount> {
    match value {
        IntOrString::Int(count) => (*count).try_into().ok().map(Amount::Count),
        // A surge may be above 100%, which is never needed.
        IntOrString::String(share) => share.parse().ok().or(Some(Amount::Share(Percent::ALL))),
    }
}

impl Trim for apps::Deployment {
    fn trim(self) -> Object {
        let spec = self.spec.unwrap_or_default();
        let rolling = spec.strategy.and_then(|strategy| strategy.rolling_update);
        let surge = rolling.and_then(|rolling| amount(&rolling.max_surge?));
        Object::Workload(Box::new(Workload {
            max_surge: surge.map_or(0, |surge| surge.of(count(spec.replicas))),
            min_ready: Duration::seconds(spec.min_ready_seconds.unwrap_or_default().into()),
            ..workload(OwnerKind::Deployment, &self.metadata, spec.replicas, Some(&spec.template))
        }))
    }
}

impl Trim for apps::ReplicaSet {
    fn trim(self) -> Object {
        let (spec, conditions) = (self.spec.unwrap_or_default(), self.status.and_then(|status| status.conditions));
        let failure = conditions.iter().flatten().find(|it| it.type_ == "ReplicaFailure" && it.status == "True");
        Object::Workload(Box::new(Workload {
            hash: spec
                .selector
                .match_labels
                .as_ref()
                .and_then(|labels| labels.get(HASH_LABEL))
                .map(|it| it.as_str().into()),
            failure: failure.map(|condition| message(condition.message.as_deref().unwrap_or_default()).into()),
            ..workload(OwnerKind::ReplicaSet, &self.metadata, spec.replicas, spec.template.as_ref())
        }))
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
