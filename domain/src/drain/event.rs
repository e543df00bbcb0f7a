//! The history of a drain. Each event also has a stored form in `src/store/format`, and a public one in `src/wire`.

use std::sync::Arc;

use jiff::Timestamp;

pub use crate::rules::order::Target;
use crate::{
    backoff::Backoff,
    blocker::{Blocker, BlockerKey},
    drain::phase::{NodePhase, Outcome, PausedBy},
    marks::OwnedMarks,
    names::{Actor, ClusterName, DrainId, Name, NodeName, PodRef},
    request::{Amendment, DrainRequest, OnTimeout},
    rules::{Verdict, replace_first::HandBackReason},
    snapshot::{Owner, Pod, Snapshot},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// 1, 2, 3, ... within its drain.
    pub seq: u64,
    pub time: Timestamp,
    pub actor: Actor,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Drain(DrainEvent),
    Node(NodeName, NodeEvent),
    Pod(NodeName, PodRef, PodEvent),
}

impl Event {
    pub fn node(&self) -> Option<&NodeName> {
        match self {
            Self::Drain(_) => None,
            Self::Node(node, _) | Self::Pod(node, ..) => Some(node),
        }
    }

    pub fn requested(&self) -> Option<&Requested> {
        match self {
            Self::Drain(DrainEvent::DrainRequested(requested)) => Some(requested),
            _ => None,
        }
    }

    pub fn pod(&self) -> Option<&PodRef> {
        match self {
            Self::Pod(_, pod, _) => Some(pod),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DrainEvent {
    DrainRequested(Box<Requested>),
    DrainStarted {},
    CancelRequested {
        reason: Option<String>,
    },
    PauseRequested {
        reason: Option<String>,
        cause: Option<PauseCause>,
    },
    ResumeRequested {
        reason: Option<String>,
    },
    RequestChanged(Box<Amendment>),
    ReleaseRequested {
        reason: Option<String>,
    },
    DrainBlocked(Box<Blocker>),
    DrainUnblocked(BlockerKey),
    WarningRaised(Warning),
    /// For the rest of the drain, this Deployment's pods are not replaced first.
    ReplaceFirstAbandoned {
        deployment: Owner,
        message: String,
    },
    CapacityBackedOff(Backoff),
    CapacityRecovered {
        controller: Owner,
    },
    Paused {},
    Resumed {},
    Done {},
    Failed {
        error: String,
    },
    Cancelled {},
}

/// Why a program paused a drain. It changes nothing in the drain: it lets the program recognise its own pause later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseCause {
    MaintenanceFailed,
}

impl From<Option<PauseCause>> for PausedBy {
    fn from(cause: Option<PauseCause>) -> Self {
        match cause {
            Some(PauseCause::MaintenanceFailed) => Self::Maintenance,
            None => Self::Person,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeEvent {
    NodePhaseChanged {
        phase: NodePhase,
    },
    /// The node was seen with this drain's annotation.
    NodeMarked(OwnedMarks),
    NodeUnmarked {},
    /// Another drain has taken the node's marks over, or has got them back.
    NodeHandedOver {
        to: DrainId,
    },
    CordonRestored {},
    /// The node's timeout is paused.
    ClockStopped {},
    ClockStarted {
        as_of: Timestamp,
    },
    /// The timeout passed, and the request says to pause or to force.
    NodeTimedOut {
        action: OnTimeout,
    },
    /// The released node is Ready, or gone, and no longer counts against `max_parallel`.
    NodeReturned {},
    DelayTimedOut {
        annotations: Vec<Name>,
    },
    /// The node will end with this outcome, once it has been cleaned up.
    NodeEnding {
        outcome: Outcome,
        reason: String,
        /// Somebody removed the node's annotation or its cordon, and left its other marks.
        by_hand: bool,
    },
    NodeReleaseRequested {
        reason: Option<String>,
        /// If an earlier drain had left the node out of service, the node returns to that drain.
        as_found: bool,
    },
    NodeBlocked(Box<Blocker>),
    NodeUnblocked(BlockerKey),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodEvent {
    PodFound(Found),
    /// The pod or the policy changed, and the pod has a new verdict.
    PodJudged(Verdict),
    PlaceholderRequested {},
    /// The placeholder is deleted to make room for the pod's replacement.
    PlaceholderUsed {},
    PlaceholderDropped {
        reason: String,
    },
    /// Committed before the pod is detached from its ReplicaSet.
    DetachRequested {
        deployment: Owner,
    },
    HandBackRequested {
        reason: HandBackReason,
    },
    /// The pod belongs to its ReplicaSet again.
    PodHandedBack {},
    /// Committed before the pod's first eviction request.
    EvictionRequested {},
    /// The first refusal. Later refusals show as a blocker.
    EvictionRefused {
        message: String,
    },
    EvictionAccepted {},
    SkipRequested {
        reason: Option<String>,
    },
    ForceRequested {
        reason: Option<String>,
    },
    /// Committed before the pod is deleted, which ignores its budget.
    DeletionRequested {
        grace_seconds: i64,
    },
    DeletionAccepted {},
    /// The pod is terminating, and Ebbtide has no reply that shows that it caused this.
    PodTerminating {},
    PodUnconfirmed {
        finalizers: Vec<Name>,
    },
    PodGone {},
}

#[derive(Clone, Debug, PartialEq)]
pub struct Requested {
    pub cluster: ClusterName,
    pub request: Arc<DrainRequest>,
    pub nodes: Vec<Target>,
    pub idempotency: Option<Idempotency>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Idempotency {
    pub key: String,
    /// A digest of the request that was sent with the key.
    pub fingerprint: String,
}

/// What a drain knew of a pod when it first saw the pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub verdict: Verdict,
    pub critical: bool,
    pub owner: Option<Owner>,
    /// The PersistentVolumes that have to detach from the node after the pod is gone.
    pub volumes: Vec<Name>,
}

impl Found {
    pub fn of(snapshot: &Snapshot, pod: &Pod, verdict: Verdict) -> Self {
        Self { verdict, critical: pod.critical, owner: pod.owner.clone(), volumes: snapshot.volume_names(pod) }
    }
}

/// Something that did not stop the drain, but that its caller should know.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub code: WarningCode,
    pub node: Option<NodeName>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WarningCode {
    PodUnconfirmed,
    SuccessorLeft,
    DelayAnnotation,
    VolumesAttached,
    BalancerLabelWithheld,
    ReplaceFirstAbandoned,
    CapacityNotReserved,
    LateMatch,
    TimedOut,
    CleanupIncomplete,
    LeaseHolder,
    /// This and the next are in plans only.
    QueuedNodesCordoned,
    RuleSwitchedOff,
    /// A code that a later release stored.
    Unknown(Name),
}
