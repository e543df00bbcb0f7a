//! The types of event, each with its `data`.
//!
//! The API serves an event's `data` as it was stored. So these types only read it, and describe it in the OpenAPI
//! document.

use jiff::Timestamp;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    blocker::{Blocker, BlockerKey, Warning},
    codes::{HandBackReason, NodePhase, Outcome, PauseCause},
    pod::{Owner, Verdict},
    tolerant::{Lenient, Open},
};
use crate::domain::{
    names::{ClusterName, DrainId, Name, NodeName, Uid},
    request::{Amendment, DrainRequest, OnTimeout},
};

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema, strum::VariantNames, strum::EnumDiscriminants)]
#[strum_discriminants(name(DrainEventType), derive(strum::Display), strum(serialize_all = "snake_case"))]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DrainEvent {
    DrainRequested(Box<Requested>),
    DrainStarted {},
    CancelRequested {
        reason: Option<String>,
    },
    PauseRequested {
        reason: Option<String>,
        #[schema(value_type = Option<PauseCause>)]
        cause: Option<Open<PauseCause>>,
    },
    ResumeRequested {
        reason: Option<String>,
    },
    #[schema(value_type = Amendment)]
    RequestChanged(Lenient<Amendment>),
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

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema, strum::VariantNames, strum::EnumDiscriminants)]
#[strum_discriminants(name(NodeEventType), derive(strum::Display), strum(serialize_all = "snake_case"))]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodeEvent {
    NodePhaseChanged {
        #[schema(value_type = NodePhase)]
        phase: Open<NodePhase>,
    },
    /// The node was seen with this drain's annotation.
    NodeMarked(Owned),
    NodeUnmarked {},
    /// Another drain has taken the node's marks over.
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
        #[schema(value_type = OnTimeout)]
        action: Open<OnTimeout>,
    },
    /// The released node is Ready, or gone, and no longer counts against `max_parallel`.
    NodeReturned {},
    DelayTimedOut {
        annotations: Vec<Name>,
    },
    /// The node will end with this outcome, once it has been cleaned up.
    NodeEnding {
        #[schema(value_type = Outcome)]
        outcome: Open<Outcome>,
        reason: String,
        /// Somebody removed the node's annotation or its cordon, and left its other marks.
        #[serde(default)]
        by_hand: bool,
    },
    NodeReleaseRequested {
        reason: Option<String>,
        /// If an earlier drain had left the node out of service, the node returns to that drain.
        #[serde(default)]
        as_found: bool,
    },
    NodeBlocked(Box<Blocker>),
    NodeUnblocked(BlockerKey),
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema, strum::VariantNames, strum::EnumDiscriminants)]
#[strum_discriminants(name(PodEventType), derive(strum::Display), strum(serialize_all = "snake_case"))]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        #[schema(value_type = HandBackReason)]
        reason: Open<HandBackReason>,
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

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Requested {
    pub cluster: ClusterName,
    #[schema(value_type = DrainRequest)]
    pub request: Lenient<DrainRequest>,
    pub nodes: Vec<Target>,
    pub idempotency: Option<Idempotency>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Idempotency {
    pub key: String,
    /// A digest of the request that the key came with.
    pub fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Target {
    pub name: NodeName,
    pub uid: Uid,
    /// The node's value of the label in `one_at_a_time_by`.
    pub domain: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Found {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub critical: bool,
    pub owner: Option<Owner>,
    /// The PersistentVolumes that have to detach from the node after the pod is gone.
    #[serde(default)]
    pub volumes: Vec<Name>,
}

/// Which marks Ebbtide set itself. The other marks were there before, and stay.
#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Owned {
    pub own_cordon: bool,
    pub own_label: bool,
}

/// No placeholders are created for this controller's pods before `until`.
#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct Backoff {
    pub controller: Owner,
    /// How often in a row the controller's placeholders found no room.
    pub failures: u32,
    pub until: Timestamp,
}
