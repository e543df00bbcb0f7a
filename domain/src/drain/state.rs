//! A drain as its history has left it.

use std::{collections::HashMap, ops::Range, sync::Arc};

use imbl::{OrdSet, Vector};
use jiff::Timestamp;

use crate::{
    blocker::Blockers,
    drain::{
        event::Warning,
        node::NodeState,
        node_sets::{NodeIndex, NodeSet, NodeSets},
        phase::{DesiredState, DrainState, PausedBy},
        progress::Progress,
    },
    names::{Actor, ClusterName, DrainId, Name, NodeName, Uid},
    request::{DrainRequest, Mode},
};

/// Clones share their nodes, so the planner can keep a copy to fall back on at little cost.
#[derive(Clone, Debug)]
pub struct Drain {
    pub id: DrainId,
    pub cluster: ClusterName,
    pub requester: Actor,
    pub request: Arc<DrainRequest>,
    /// The `seq` of the latest event.
    pub version: u64,
    pub state: DrainState,
    pub desired_state: DesiredState,
    /// Set while the desired state is a pause.
    pub paused_by: Option<PausedBy>,
    pub requested_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// When a node last entered a phase, a pod last went, or the drain was resumed.
    pub progressed_at: Timestamp,
    pub error: Option<String>,
    pub warnings: Vector<Warning>,
    pub blockers: Blockers,
    pub progress: Progress,
    /// The nodes that failed, including those that have been released since.
    pub failures: OrdSet<NodeIndex>,
    /// The Deployments whose pods are no longer replaced first.
    pub abandoned: OrdSet<Uid>,
    /// The nodes that matched the selector too late, and already have their warning.
    pub late_matches: OrdSet<NodeName>,
    /// How many reservations are open.
    pub placeholders: usize,
    pub(super) nodes: Vector<Arc<NodeState>>,
    pub(super) indexes: Arc<HashMap<NodeName, NodeIndex>>,
    pub(super) sets: NodeSets,
}

impl Drain {
    pub fn indexes(&self) -> Range<NodeIndex> {
        0..self.nodes.len()
    }

    pub fn index_of(&self, name: &str) -> Option<NodeIndex> {
        self.indexes.get(name).copied()
    }

    pub fn node(&self, index: NodeIndex) -> &NodeState {
        &self.nodes[index]
    }

    /// This very node, and not another one of the same name.
    pub fn find_node(&self, name: &str, uid: &Uid) -> Option<&NodeState> {
        Some(self.node(self.index_of(name)?)).filter(|node| node.target.uid == *uid)
    }

    /// The drain that this one has to yield a node to: the newest active drain that holds the node. While this drain
    /// is active itself, only a later drain counts.
    pub fn next_owner<'a>(&self, index: NodeIndex, active: impl Iterator<Item = &'a Self>) -> Option<DrainId> {
        let target = &self.node(index).target;
        let rivals = active.filter(|other| other.id > self.id || self.state.has_ended());
        let holders = rivals.filter(|other| other.find_node(&target.name, &target.uid).is_some_and(NodeState::is_held));
        holders.map(|other| other.id).max()
    }

    pub fn set(&self, set: NodeSet) -> &OrdSet<NodeIndex> {
        self.sets.get(set)
    }

    pub fn nodes_in(&self, set: NodeSet) -> impl Iterator<Item = &NodeState> {
        self.set(set).iter().map(|index| self.node(*index))
    }

    /// The nodes that count against `max_parallel`.
    pub fn out_of_service(&self) -> NodeSet {
        match self.request.mode {
            Mode::Retire => NodeSet::Draining,
            Mode::Rolling => NodeSet::Out,
        }
    }

    /// The first queued node that has this value of the label in `one_at_a_time_by`.
    pub fn first_queued_with(&self, label: &Option<Name>) -> Option<NodeIndex> {
        self.sets.first_queued_with(label)
    }

    /// Whether the drain will start no further node.
    pub fn is_halted(&self) -> bool {
        self.desired_state == DesiredState::Cancel || self.failures.len() > self.request.max_failures as usize
    }

    /// Whether a worker has something to do for the drain. After the drain's end, a release opens it again.
    pub fn is_open(&self) -> bool {
        !self.state.has_ended() || !self.set(NodeSet::Ending).is_empty()
    }

    /// Updates the counts and messages of a node's blockers, or of the drain's. Nothing else changes without an event.
    pub fn refresh_blockers(&mut self, index: Option<NodeIndex>, blockers: Blockers) {
        match index {
            Some(index) => Arc::make_mut(&mut self.nodes[index]).blockers = blockers,
            None => self.blockers = blockers,
        }
    }
}
