//! The history of a drain. These types are the stored format: add variants and defaulted fields, change nothing.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    blocker::{Blocker, BlockerKey},
    capacity::Backoff,
    drain::phase::{NodePhase, Outcome},
    marks::Owned,
    names::{Actor, ClusterName, DrainId, Name, NodeName, PodRef, Uid},
    request::{Amendment, DrainRequest, OnTimeout},
    rules::{Verdict, replace_first::HandBackReason},
    snapshot::Owner,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum DrainEvent {
    DrainRequested(Box<Requested>),
    DrainStarted {},
    CancelRequested {
        reason: Option<String>,
    },
    PauseRequested {
        reason: Option<String>,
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
    /// For the rest of the drain, this Deployment's pods go by the ordinary rules.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum NodeEvent {
    NodePhaseChanged {
        phase: NodePhase,
    },
    /// The node was seen to bear this drain's annotation.
    NodeMarked(Owned),
    NodeUnmarked {},
    /// Another drain has taken the node's marks over.
    NodeHandedOver {
        to: DrainId,
    },
    CordonRestored {},
    /// The node's timeout stands.
    ClockStopped {},
    ClockStarted {
        as_of: Timestamp,
    },
    /// The timeout passed, and the request says to pause or to force.
    NodeTimedOut {
        action: OnTimeout,
    },
    /// The released node is Ready, or gone, and its slot in a rolling drain is free.
    NodeReturned {},
    DelayTimedOut {
        annotations: Vec<Name>,
    },
    /// The node will end with this outcome, once it has been cleaned up.
    NodeEnding {
        outcome: Outcome,
        reason: String,
        /// Somebody removed the node's annotation, and left its other marks.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_hand: bool,
    },
    NodeReleaseRequested {
        reason: Option<String>,
    },
    NodeBlocked(Box<Blocker>),
    NodeUnblocked(BlockerKey),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum PodEvent {
    PodFound(Found),
    /// The pod or the policy changed, and with it what is to be done.
    PodJudged(Verdict),
    PlaceholderRequested {},
    /// The placeholder is deleted to make way for the pod's replacement.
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
    /// The pod is its ReplicaSet's, as it was before.
    PodHandedBack {},
    /// Committed before the pod's first eviction request.
    EvictionRequested {},
    /// The first refusal. Later ones show as a blocker.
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
    /// Committed before the pod is deleted past its budget.
    DeletionRequested {
        grace_seconds: i64,
    },
    DeletionAccepted {},
    /// The pod is terminating, and no answer to Ebbtide says that this is its doing.
    PodTerminating {},
    PodUnconfirmed {
        finalizers: Vec<Name>,
    },
    PodGone {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Requested {
    pub cluster: ClusterName,
    pub request: Arc<DrainRequest>,
    pub nodes: Vec<Target>,
    pub idempotency: Option<Idempotency>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Idempotency {
    pub key: String,
    /// A digest of the request that the key came with.
    pub fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Target {
    pub name: NodeName,
    pub uid: Uid,
    /// Its value of the label in `one_at_a_time_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Found {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub critical: bool,
    pub owner: Option<Owner>,
    /// The PersistentVolumes that have to leave the node after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Name>,
}

/// Something that did not stop the drain, but that its caller should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub node: Option<NodeName>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    PodUnconfirmed,
    DelayAnnotation,
    VolumesAttached,
    BalancerLabelWithheld,
    ReplaceFirstAbandoned,
    CapacityNotReserved,
    LateMatch,
    TimedOut,
    CleanupIncomplete,
}
