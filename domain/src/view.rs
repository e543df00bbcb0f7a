//! What the API shows of a drain. Each view is a pure function of the drain's state.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    blocker::{Blocker, BlockerCode},
    drain::{
        DesiredState, Drain, DrainState, NodePhase, NodeSet, NodeState, PhaseStart, PodCounts, PodRecord, PodState,
        Progress, event::Warning,
    },
    names::{Actor, ClusterName, DrainId, NodeName, PodRef, Uid},
    request::DrainRequest,
    rules::Verdict,
    snapshot::Owner,
};

/// The most blockers and warnings in a drain's own view. Its nodes and its events have them all.
const MOST_SHOWN: usize = 200;
/// A healthy drain of many nodes has hundreds of routine waits, and its view is what every dashboard polls.
const ROUTINE_SHOWN: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrainView {
    #[serde(flatten)]
    pub status: DrainStatus,
    pub request: Arc<DrainRequest>,
}

/// A drain, but for its request, which is large and seldom changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrainStatus {
    pub id: DrainId,
    pub state: DrainState,
    pub wish: DesiredState,
    /// The `seq` of its latest event.
    pub version: u64,
    pub cluster: ClusterName,
    pub requester: Actor,
    pub requested_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// When a node last entered a phase, a pod last went, or the drain was resumed.
    #[serde(default)]
    pub progressed_at: Timestamp,
    pub progress: Progress,
    /// Those that waiting cannot mend come first, then the oldest. At most 200; of the routine ones, the first 8 and
    /// the first of each code.
    pub blockers: Vec<Blocker>,
    /// How many there are in all, by code.
    #[serde(default)]
    pub blocker_counts: BTreeMap<BlockerCode, usize>,
    /// The first 200.
    pub warnings: Vec<Warning>,
    pub warning_count: usize,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeView {
    pub name: NodeName,
    pub uid: Uid,
    pub phase: NodePhase,
    pub timeline: Vec<PhaseStart>,
    pub pods: PodCounts,
    pub blockers: Vec<Blocker>,
    pub error: Option<String>,
    /// The later drain that has the node's marks now.
    pub handed_over_to: Option<DrainId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PodView {
    #[serde(flatten)]
    pub pod: PodRef,
    pub node: NodeName,
    pub state: PodState,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub critical: bool,
    pub owner: Option<Owner>,
    pub eviction_requested_at: Option<Timestamp>,
    pub gone_at: Option<Timestamp>,
}

/// One entry of the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventView {
    /// Its place among the events of all drains, in commit order.
    pub position: u64,
    pub drain: DrainId,
    /// 1, 2, 3, ... within its drain.
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub time: Timestamp,
    pub actor: Actor,
    pub requester: Actor,
    /// The reason that the drain was requested with.
    pub reason: Option<String>,
    pub cluster: ClusterName,
    pub node: Option<NodeName>,
    pub pod: Option<PodRef>,
    /// Depends on `type`: see the schemas `DrainEvent`, `NodeEvent` and `PodEvent`.
    #[schema(value_type = Object)]
    pub data: serde_json::Value,
}

impl DrainView {
    pub fn of(drain: &Drain) -> Self {
        Self { status: DrainStatus::of(drain), request: drain.request.clone() }
    }
}

impl DrainStatus {
    /// Since when something has needed attention, or else since when routine waits have led to no progress.
    pub fn stuck_since(&self) -> Option<Timestamp> {
        let worrying = self.blockers.iter().filter(|blocker| !blocker.routine).map(|blocker| blocker.since).min();
        let is_pipelines_turn = |blocker: &Blocker| blocker.cause.code() == BlockerCode::AwaitingRelease;
        worrying.or((!self.blockers.iter().all(is_pipelines_turn)).then_some(self.progressed_at))
    }

    pub fn of(drain: &Drain) -> Self {
        let of_nodes = drain.set(NodeSet::Blocked).iter().flat_map(|index| drain.node(*index).blockers.iter());
        let mut blockers: Vec<&Blocker> = drain.blockers.iter().chain(of_nodes).collect();
        blockers.sort_by_key(|blocker| (!blocker.hopeless, blocker.routine, blocker.since));
        let (mut blocker_counts, mut routine_codes, mut routine) = (BTreeMap::new(), BTreeSet::new(), 0);
        blockers.retain(|blocker| {
            *blocker_counts.entry(blocker.cause.code()).or_default() += 1;
            routine += usize::from(blocker.routine);
            !blocker.routine || routine_codes.insert(blocker.cause.code()) || routine <= ROUTINE_SHOWN
        });
        Self {
            blocker_counts,
            blockers: blockers.into_iter().take(MOST_SHOWN).cloned().collect(),
            warnings: drain.warnings.iter().take(MOST_SHOWN).cloned().collect(),
            ..Self::brief(drain)
        }
    }

    /// Without its blockers and warnings.
    pub fn brief(drain: &Drain) -> Self {
        Self {
            id: drain.id,
            state: drain.state,
            wish: drain.wish,
            version: drain.version,
            cluster: drain.cluster.clone(),
            requester: drain.requester.clone(),
            requested_at: drain.requested_at,
            started_at: drain.started_at,
            ended_at: drain.ended_at,
            progressed_at: drain.progressed_at,
            progress: drain.progress,
            blockers: Vec::new(),
            blocker_counts: BTreeMap::new(),
            warnings: Vec::new(),
            warning_count: drain.warnings.len(),
            error: drain.error.clone(),
        }
    }
}

impl NodeView {
    pub fn of(node: &NodeState) -> Self {
        let mut pods = PodCounts::default();
        node.pods.values().for_each(|record| pods.shift(None, Some(record.state())));
        Self {
            name: node.target.name.clone(),
            uid: node.target.uid.clone(),
            phase: node.phase,
            timeline: node.timeline.clone(),
            pods,
            blockers: node.blockers.iter().cloned().collect(),
            error: node.error.clone(),
            handed_over_to: node.ownership.handed_over_to(),
        }
    }
}

impl PodView {
    pub fn of(node: &NodeState, record: &PodRecord) -> Self {
        Self {
            pod: record.pod.clone(),
            node: node.target.name.clone(),
            state: record.state(),
            verdict: record.found.verdict,
            critical: record.found.critical,
            owner: record.found.owner.clone(),
            eviction_requested_at: record.asked_at,
            gone_at: record.gone_at,
        }
    }
}
