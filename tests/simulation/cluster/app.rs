//! The spec of an app: a workload, a DaemonSet, a Job, the pods of a custom controller, or a bare pod.

use std::time::Duration;

use ebbtide::domain::{
    duration,
    names::{Name, NodeName},
    selector::Selector,
    snapshot::{CreateFailure, HOSTNAME_LABEL, NodeAffinity, Owner, OwnerKind, Pod, Resources, Workload},
};
use jiff::Timestamp;

use super::NAMESPACE;

#[derive(Clone)]
pub struct App {
    pub name: Name,
    /// `None` is a bare pod, which nothing recreates.
    pub kind: Option<OwnerKind>,
    pub replicas: usize,
    pub template: Pod,
    /// The `pod-template-hash`. A new revision starts a rollout.
    pub revision: u32,
    /// The ReplicaSets of earlier revisions have been pruned.
    pub oldest_revision: u32,
    /// The Deployment was deleted, and its ReplicaSets were left.
    pub is_orphaned: bool,
    pub recreation: Recreation,
    pub max_surge: usize,
    pub min_ready: duration::Duration,
    pub starts_in: Duration,
    pub stops_in: Duration,
    pub never_ready: bool,
    /// A pod is Ready only while it is the app's leader.
    pub needs_lease: bool,
    /// Why a Deployment's new pods are refused.
    pub refusal: Option<CreateFailure>,
    /// Each pod has a ReadWriteOnce claim for a volume of this kind.
    pub storage: Option<Storage>,
    /// How many evictions a Job survives. `None` if it ignores them.
    pub backoff_limit: Option<u32>,
}

/// When a controller creates the successor of a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Recreation {
    AtOnce,
    /// Under the same name, once the pod is gone.
    AfterEnd,
    Never,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Network,
    /// The volume exists on one node only.
    Local,
}

impl App {
    pub fn new(name: &str, kind: Option<OwnerKind>, replicas: usize) -> Self {
        Self {
            name: name.into(),
            kind,
            replicas,
            template: Pod {
                labels: [("app", name)].into_iter().collect(),
                grace_seconds: 5,
                requests: Resources { millicores: 100, memory_bytes: 0, pods: 1 },
                ..Pod::default()
            },
            revision: 1,
            oldest_revision: 1,
            is_orphaned: false,
            recreation: if kind == Some(OwnerKind::StatefulSet) { Recreation::AfterEnd } else { Recreation::AtOnce },
            max_surge: 0,
            min_ready: duration::Duration::ZERO,
            starts_in: Duration::ZERO,
            stops_in: Duration::ZERO,
            never_ready: false,
            needs_lease: false,
            refusal: None,
            storage: None,
            backoff_limit: None,
        }
    }

    pub fn controller(&self) -> Option<Owner> {
        Some(Owner { kind: self.kind?, name: self.name.clone(), uid: (*self.name).into() })
    }

    pub fn is_workload(&self) -> bool {
        self.kind.is_some_and(OwnerKind::is_workload)
    }

    /// The object of the app's controller, or of one of its ReplicaSets.
    pub(super) fn workload(&self, id: &Owner, replicas: usize) -> Workload {
        Workload {
            id: id.clone(),
            namespace: NAMESPACE.into(),
            owner: None,
            replicas,
            node: self.template.node.clone(),
            protects_pods: self.template.consent.protected_until == Some(Timestamp::MAX),
            max_surge: 0,
            min_ready: duration::Duration::ZERO,
            hash: None,
            failure: None,
        }
    }
}

pub fn only_on(node: &NodeName) -> NodeAffinity {
    NodeAffinity(vec![Selector::equal_to(&[(HOSTNAME_LABEL, &**node)].into_iter().collect())])
}

/// Returns `None` for a placeholder.
pub fn app_of(pod: &Pod) -> Option<&Name> {
    pod.labels.get("app")
}
