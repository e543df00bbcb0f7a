//! How many of a drain's nodes and pods are in each state.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tolerant::UnknownFields;
use crate::domain::drain as domain;

/// Counts by state. A node's pods are counted from the moment when the node starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub nodes: NodeCounts,
    pub pods: PodCounts,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeCounts {
    pub total: usize,
    pub queued: usize,
    /// From `cordoning` to `finishing`.
    pub draining: usize,
    pub done: usize,
    pub released: usize,
    pub gone: usize,
    pub failed: usize,
    pub cancelled: usize,
    /// Those of `done` and `failed` that a later drain has taken over. Left out if there is none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub handed_over: usize,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PodCounts {
    pub total: usize,
    pub pending: usize,
    pub replacing: usize,
    pub terminating: usize,
    pub gone: usize,
    pub left: usize,
    pub unconfirmed: usize,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

pub(super) fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl NodeCounts {
    pub fn by_state(&self) -> [(&'static str, usize); 7] {
        [
            ("queued", self.queued),
            ("draining", self.draining),
            ("done", self.done),
            ("released", self.released),
            ("gone", self.gone),
            ("failed", self.failed),
            ("cancelled", self.cancelled),
        ]
    }
}

impl From<domain::Progress> for Progress {
    fn from(domain::Progress { nodes, pods }: domain::Progress) -> Self {
        Self { nodes: nodes.into(), pods: pods.into(), unknown: UnknownFields::default() }
    }
}

impl From<domain::NodeCounts> for NodeCounts {
    fn from(counts: domain::NodeCounts) -> Self {
        let domain::NodeCounts { total, queued, draining, done, released, gone, failed, cancelled, handed_over } =
            counts;
        Self {
            total,
            queued,
            draining,
            done,
            released,
            gone,
            failed,
            cancelled,
            handed_over,
            unknown: UnknownFields::default(),
        }
    }
}

impl From<&NodeCounts> for domain::NodeCounts {
    fn from(counts: &NodeCounts) -> Self {
        let NodeCounts { total, queued, draining, done, released, gone, failed, cancelled, handed_over, unknown: _ } =
            *counts;
        Self { total, queued, draining, done, released, gone, failed, cancelled, handed_over }
    }
}

impl From<domain::PodCounts> for PodCounts {
    fn from(counts: domain::PodCounts) -> Self {
        let domain::PodCounts { total, pending, replacing, terminating, gone, left, unconfirmed } = counts;
        Self { total, pending, replacing, terminating, gone, left, unconfirmed, unknown: UnknownFields::default() }
    }
}
