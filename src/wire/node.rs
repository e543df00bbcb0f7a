//! One node of a drain, as the API shows it. The store keeps this JSON as the node's projection.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::Blocker,
    codes::NodePhase,
    progress::PodCounts,
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    drain as domain,
    names::{DrainId, NodeName, Uid},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeView {
    pub name: NodeName,
    pub uid: Uid,
    #[schema(value_type = NodePhase)]
    pub phase: Open<NodePhase>,
    pub timeline: Vec<PhaseStart>,
    pub pods: PodCounts,
    pub blockers: Vec<Blocker>,
    pub error: Option<String>,
    /// The later drain that has taken the node over.
    pub handed_over_to: Option<DrainId>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PhaseStart {
    #[schema(value_type = NodePhase)]
    pub phase: Open<NodePhase>,
    pub since: Timestamp,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl NodeView {
    pub fn of(node: &domain::NodeState) -> Self {
        let mut pods = domain::PodCounts::default();
        for record in node.pods.values() {
            pods.shift(None, Some(record.state()));
        }
        Self {
            name: node.target.name.clone(),
            uid: node.target.uid.clone(),
            phase: node.phase.into(),
            timeline: node.timeline.iter().map(Into::into).collect(),
            pods: pods.into(),
            blockers: node.blockers.iter().map(Into::into).collect(),
            error: node.error.clone(),
            handed_over_to: node.ownership.handed_over_to(),
            unknown: UnknownFields::default(),
        }
    }
}

impl From<&domain::PhaseStart> for PhaseStart {
    fn from(start: &domain::PhaseStart) -> Self {
        Self { phase: start.phase.into(), since: start.since, unknown: UnknownFields::default() }
    }
}
