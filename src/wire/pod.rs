//! One pod of a drain, as the API shows it. The store keeps this JSON as the pod's projection.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    codes::{OwnerKind, PodReason, PodState},
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    drain::{NodeState, PodRecord},
    names::{Name, NodeName, PodRef, Uid},
    request::PodAction,
    rules::{self, validation},
    snapshot,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PodView {
    #[serde(flatten)]
    pub pod: PodRef,
    pub node: NodeName,
    #[schema(value_type = PodState)]
    pub state: Open<PodState>,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub critical: bool,
    pub owner: Option<Owner>,
    pub eviction_requested_at: Option<Timestamp>,
    pub gone_at: Option<Timestamp>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    #[schema(value_type = PodAction)]
    pub action: Open<PodAction>,
    #[schema(value_type = PodReason)]
    pub reason: Open<PodReason>,
}

/// A pod's or a ReplicaSet's controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Owner {
    #[schema(value_type = OwnerKind)]
    pub kind: Open<OwnerKind>,
    pub name: Name,
    pub uid: Uid,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// A pod that the request does not allow Ebbtide to evict or to leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RefusedPod {
    #[serde(flatten)]
    pub pod: PodRef,
    pub node: NodeName,
    /// The fields to set to `evict`, `wait` or `leave`, such as `pods.local_storage`.
    pub fields: Vec<String>,
    pub message: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl PodView {
    pub fn of(node: &NodeState, record: &PodRecord) -> Self {
        Self {
            pod: record.pod.clone(),
            node: node.target.name.clone(),
            state: record.state().into(),
            verdict: record.found.verdict.into(),
            critical: record.found.critical,
            owner: record.found.owner.clone().map(Into::into),
            eviction_requested_at: record.asked_at,
            gone_at: record.gone_at,
            unknown: UnknownFields::default(),
        }
    }
}

impl From<rules::Verdict> for Verdict {
    fn from(rules::Verdict { action, reason }: rules::Verdict) -> Self {
        Self { action: action.into(), reason: reason.into() }
    }
}

impl From<snapshot::Owner> for Owner {
    fn from(snapshot::Owner { kind, name, uid }: snapshot::Owner) -> Self {
        Self { kind: kind.into(), name, uid, unknown: UnknownFields::default() }
    }
}

impl From<validation::RefusedPod> for RefusedPod {
    fn from(validation::RefusedPod { pod, node, fields, message }: validation::RefusedPod) -> Self {
        Self { pod, node, fields, message, unknown: UnknownFields::default() }
    }
}
