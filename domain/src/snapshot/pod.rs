//! A pod, with only the fields that Ebbtide decides on.

use core::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;

use super::{AntiAffinity, HostPort, Needs, NodeAffinity, Preemption, Resources};
use crate::{
    duration::Duration,
    marks::{DetachAnnotation, DetachStage, Detachment, Placeholder},
    names::{Name, NodeName, PodRef, Uid, Version},
    selector::Labels,
    taint::{TaintEffect, Toleration},
};

pub(super) const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";
/// A pod that became Ready later than this after its start has not been starting all that time.
const LONGEST_START: Duration = Duration::minutes(10);

/// Its timestamps are by the cluster's clock. See [`Snapshot::local_time`](super::Snapshot::local_time).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub id: PodRef,
    pub version: Version,
    pub node: Option<NodeName>,
    /// Its creator set its `nodeName`, so neither a scheduler nor a cordon had a say.
    pub skipped_scheduler: bool,
    pub labels: Labels,
    pub owner: Option<Owner>,
    pub phase: PodPhase,
    /// None on the host's network, where the address is the node's.
    pub ip: Option<IpAddr>,
    /// When its kubelet took it on, or else when it was created.
    pub started_at: Timestamp,
    /// Since when all its containers have been running.
    pub running_since: Option<Timestamp>,
    pub has_restarted: bool,
    /// Its `restartPolicy` is not `Always`, so it is meant to finish.
    pub is_one_off: bool,
    /// How often its index has failed before, in a Job with `backoffLimitPerIndex`.
    pub index_failures: u32,
    /// Since when its Ready condition has been true.
    pub ready_since: Option<Timestamp>,
    /// Its `deletionTimestamp`: the time of the request plus the grace period.
    pub deletion_time: Option<Timestamp>,
    /// The grace period that is running, while the pod is terminating.
    pub deletion_grace_seconds: i64,
    pub grace_seconds: i64,
    pub finalizers: Box<[Name]>,
    pub critical: bool,
    pub mirror: bool,
    /// An annotation says that its controller runs it on each node, as a DaemonSet does.
    pub marked_as_daemon: bool,
    pub consent: Consent,
    /// Its `emptyDir` volumes on disk, except those that it declares safe to lose.
    pub empty_dirs: Box<[Name]>,
    pub claims: Box<[Name]>,
    /// The claims that were created for this pod alone, and are deleted with it.
    pub ephemeral_claims: Box<[Name]>,
    /// Its replacement would use the same ResourceClaim, whose devices stay on this node while this pod runs.
    pub shares_device_claim: bool,
    pub tolerations: Box<[Toleration]>,
    /// Its node selector and its required node affinity, in one.
    pub affinity: NodeAffinity,
    pub requests: Resources,
    pub needs: Option<Arc<Needs>>,
    pub preemption: Preemption,
    /// It has `ebbtide/replace-first: "false"`.
    pub opted_out: bool,
    /// While it runs, its spread constraints or its anti-affinity would keep a replacement out of its zone.
    pub crowds_replacement: bool,
    pub detachment: Option<Box<Detachment>>,
    pub placeholder: Option<Box<Placeholder>>,
    /// Why the pod is not running, in the scheduler's or the kubelet's words.
    pub not_running_reason: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Finished,
}

/// What the pod's annotations say about being evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Consent {
    pub safe_to_evict: bool,
    pub protected_until: Option<Timestamp>,
}

/// A pod's or a ReplicaSet's controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: Name,
    pub uid: Uid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerKind {
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    Node,
    Custom,
}

impl OwnerKind {
    /// Whether it is a kind that is watched, and that has a number of replicas.
    pub fn is_workload(self) -> bool {
        matches!(self, Self::Deployment | Self::ReplicaSet | Self::ReplicationController | Self::StatefulSet)
    }
}

impl Pod {
    /// The pod's annotation, while the pod is detached from its ReplicaSet.
    pub fn detached(&self) -> Option<&DetachAnnotation> {
        self.detachment
            .as_deref()
            .filter(|detachment| detachment.stage == DetachStage::Detached)
            .map(|detachment| &detachment.annotation)
    }

    /// Whether it names a Deployment as its controller, though Ebbtide has not detached it. Flink's workers do that to
    /// be deleted with their manager. The Deployment neither counts nor recreates such a pod.
    pub fn is_worker(&self) -> bool {
        self.detachment.is_none() && self.controller_is(OwnerKind::Deployment)
    }

    /// A controller of a kind that is not built in, if it keeps this pod running as a StatefulSet would.
    pub fn custom_controller(&self) -> Option<&Owner> {
        self.owner.as_ref().filter(|owner| owner.kind == OwnerKind::Custom && !self.is_one_off)
    }

    /// The controller that has this pod as one of its replicas.
    pub fn replica_of(&self) -> Option<&Owner> {
        self.owner.as_ref().filter(|_| !self.is_worker())
    }

    /// Saves memory by sharing the values that are equal in both pods. Replicas have most of them in common.
    pub(super) fn share_with(&mut self, other: &Self) {
        fn share<T: Clone + PartialEq>(ours: &mut T, theirs: &T) {
            if ours == theirs {
                ours.clone_from(theirs);
            }
        }
        share(&mut self.id, &other.id);
        share(&mut self.id.namespace, &other.id.namespace);
        share(&mut self.labels, &other.labels);
        share(&mut self.owner, &other.owner);
        share(&mut self.affinity, &other.affinity);
        share(&mut self.needs, &other.needs);
        share(&mut self.tolerations, &other.tolerations);
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_time.is_some()
    }

    pub fn terminating_since(&self) -> Option<Timestamp> {
        Some(self.deletion_time? + Duration::seconds(self.deletion_grace_seconds.saturating_neg()))
    }

    /// How long the pod took to become Ready. Zero if it is not Ready.
    pub fn start_duration(&self) -> Duration {
        let began = self.running_since.filter(|_| self.has_restarted).unwrap_or(self.started_at);
        self.ready_since
            .map_or(Duration::ZERO, |ready| Duration::between(began, ready).min(LONGEST_START))
    }

    /// Whether the scheduler has tried the pod, and has found no node for it.
    pub fn is_unschedulable(&self) -> bool {
        self.node.is_none() && self.not_running_reason.is_some()
    }

    pub fn controller_is(&self, kind: OwnerKind) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    /// Neither finished nor terminating.
    pub fn is_live(&self) -> bool {
        !self.is_terminating() && self.phase != PodPhase::Finished
    }

    pub(super) fn holds_resources(&self) -> bool {
        self.phase != PodPhase::Finished
    }

    pub fn is_serving(&self) -> bool {
        self.is_live() && self.ready_since.is_some()
    }

    pub fn other_requests(&self) -> &[(Name, u64)] {
        self.needs.as_ref().map_or(&[], |needs| &needs.resources)
    }

    pub fn anti_affinity(&self) -> &[AntiAffinity] {
        self.needs.as_ref().map_or(&[], |needs| &needs.anti_affinity)
    }

    fn host_ports(&self) -> &[HostPort] {
        self.needs.as_ref().map_or(&[], |needs| &needs.host_ports)
    }

    /// Whether a host port or an anti-affinity keeps the two pods from sharing a node.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let repels = |one: &Self, other: &Self| {
            one.anti_affinity().iter().any(|term| term.selects(&other.id.namespace, &other.labels))
        };
        repels(self, other)
            || repels(other, self)
            || self.host_ports().iter().any(|port| other.host_ports().contains(port))
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        self.tolerations.iter().any(|toleration| {
            toleration.key.as_deref().is_none_or(|wanted| wanted == key)
                && toleration.value.as_deref().is_none_or(|wanted| wanted == value)
                && toleration.effect.is_none_or(|wanted| wanted == effect)
        })
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates(UNSCHEDULABLE_TAINT, "", TaintEffect::NoSchedule)
    }
}
