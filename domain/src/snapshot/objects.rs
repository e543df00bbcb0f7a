//! The kinds that are watched, and the objects other than nodes and pods.

use jiff::Timestamp;

use super::{Node, NodeAffinity, Owner, Pod};
use crate::{
    duration::Duration,
    names::{Name, NodeName, Uid, Version},
    selector::Selector,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Pod,
    Budget,
    Deployment,
    ReplicaSet,
    StatefulSet,
    ReplicationController,
    Claim,
    Volume,
    Attachment,
    Service,
    NetworkPolicy,
    Job,
    Lease,
}

impl Kind {
    /// The kinds that the pod rules look up as a pod's controller.
    pub const CONTROLLERS: &[Self] = &[Self::ReplicaSet, Self::StatefulSet, Self::ReplicationController, Self::Job];

    pub const ALL: &[Self] = &[
        Self::Node,
        Self::Pod,
        Self::Budget,
        Self::Deployment,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::ReplicationController,
        Self::Claim,
        Self::Volume,
        Self::Attachment,
        Self::Service,
        Self::NetworkPolicy,
        Self::Job,
        Self::Lease,
    ];

    /// Whether drains go on without the right to read this kind. Only the rule that needs it is then switched off.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Job | Self::Lease)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Node(Box<Node>),
    Pod(Box<Pod>),
    Budget(Box<Budget>),
    Workload(Box<Workload>),
    Claim(Box<VolumeClaim>),
    Volume(Box<Volume>),
    Attachment(Box<Attachment>),
    TrafficSelector(Box<TrafficSelector>),
    Job(Box<Job>),
    Lease(Box<Lease>),
}

impl Object {
    pub fn uid(&self) -> &Uid {
        match self {
            Self::Node(node) => &node.uid,
            Self::Pod(pod) => &pod.id.uid,
            Self::Budget(budget) => &budget.uid,
            Self::Workload(workload) => &workload.id.uid,
            Self::Claim(claim) => &claim.uid,
            Self::Volume(volume) => &volume.uid,
            Self::Attachment(attachment) => &attachment.uid,
            Self::TrafficSelector(route) => &route.uid,
            Self::Job(job) => &job.uid,
            Self::Lease(lease) => &lease.uid,
        }
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub version: Version,
    /// With no selector, the budget matches no pod.
    pub selector: Option<Selector>,
    /// `maxUnavailable: 0` or `minAvailable: 100%`.
    pub forbids_eviction: bool,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub frees_unready: bool,
    /// The status is behind the spec. Until it has caught up, the API server allows no eviction.
    pub stale: bool,
    pub allowed: usize,
    pub healthy: usize,
    pub desired: usize,
    pub expected: usize,
    /// The evictions that the budget has granted, whose pods its controller has not yet seen terminating.
    pub granted: usize,
    /// The name of its owner, which may change or delete the budget by itself.
    pub owner: Option<Name>,
    /// Why its controller cannot count its pods.
    pub failure: Option<Name>,
}

/// A Deployment, ReplicaSet, StatefulSet or ReplicationController.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub id: Owner,
    pub namespace: Name,
    pub owner: Option<Owner>,
    pub replicas: usize,
    /// The `nodeName` in its template, which takes its pods past the scheduler and any cordon.
    pub node: Option<NodeName>,
    /// Its template asks that its pods are never disrupted.
    pub protects_pods: bool,
    /// How many pods a Deployment may run beyond its replicas. Zero for every other kind.
    pub max_surge: usize,
    pub min_ready: Duration,
    /// A ReplicaSet's `pod-template-hash`.
    pub hash: Option<Name>,
    /// Why a ReplicaSet cannot create pods.
    pub failure: Option<CreateFailure>,
}

/// Each has the API server's message.
#[derive(Clone, Debug, PartialEq)]
pub enum CreateFailure {
    /// Evicting one of the ReplicaSet's pods frees the quota for its replacement.
    Quota(Name),
    /// Admission denies the pod, a webhook is down, or a quota is overdrawn. An evicted pod would get no replacement either.
    Refused(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub uid: Uid,
    /// The `nodeName` in its template.
    pub node: Option<NodeName>,
    pub retries: Retries,
}

/// How many evictions a Job survives, going by its backoff limits and its `podFailurePolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    /// It ignores evictions.
    Unlimited,
    /// For all its pods together.
    Left(u32),
    /// For each index, less the pod's `index_failures`.
    PerIndex(u32),
}

/// A Lease outside `kube-node-lease`, as leader election uses them.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub uid: Uid,
    pub namespace: Name,
    pub name: Name,
    /// The name of the pod that holds it, as far as its `holderIdentity` shows one.
    pub holder: Option<Name>,
    /// By the cluster's clock, unless it is renewed.
    pub expires_at: Option<Timestamp>,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct VolumeClaim {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub volume: Option<Name>,
    /// Two pods on different nodes cannot both mount it.
    pub exclusive: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub name: Name,
    pub uid: Uid,
    /// A path on whichever node mounts it.
    pub host_path: bool,
    pub affinity: NodeAffinity,
}

/// A VolumeAttachment.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub uid: Uid,
    pub node: NodeName,
    pub volume: Name,
}

/// A Service or a NetworkPolicy: something that decides a pod's traffic by its labels.
#[derive(Clone, Debug, PartialEq)]
pub struct TrafficSelector {
    pub namespace: Name,
    pub uid: Uid,
    /// The pods behind a Service with `externalTrafficPolicy: Local`.
    pub local_backends: Option<Selector>,
    /// Those of its selectors that mention `pod-template-hash`.
    pub by_hash: Vec<Selector>,
}
