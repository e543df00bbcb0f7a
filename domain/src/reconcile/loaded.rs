//! A drain that the planner has loaded, with what it remembers of it. None of that memory is needed after a crash.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    decision::NodeScratch,
    drain::{DesiredState, Drain, DrainState, NodeIndex, NodeSet},
    reconcile::pending::PendingChanges,
};

pub struct LoadedDrain {
    pub changes: PendingChanges,
    pub scratch: DrainScratch,
    pub nodes: BTreeMap<NodeIndex, NodeScratch>,
    pub calls_in_flight: usize,
}

impl LoadedDrain {
    pub fn new(drain: Drain) -> Self {
        let changes = PendingChanges::new(drain);
        Self { changes, scratch: DrainScratch::default(), nodes: BTreeMap::new(), calls_in_flight: 0 }
    }

    pub fn drain(&self) -> &Drain {
        self.changes.drain()
    }

    /// Notes that Ebbtide could not act for this drain from `start`, if that is known, until `now`.
    pub fn add_outage(&mut self, start: Option<Timestamp>, now: Timestamp) {
        let drain = self.changes.drain();
        for index in drain.set(NodeSet::Draining) {
            self.nodes.entry(*index).or_default().outages.add(drain.node(*index).clock, start, now);
        }
    }
}

#[derive(Default)]
pub struct DrainScratch {
    pub requeue_inputs: Option<RequeueInputs>,
    pub published_at: Option<Timestamp>,
    /// When the drain began to clean up for its pause or its end.
    pub stopping_since: Option<Timestamp>,
    pub wake: Option<Timestamp>,
}

/// The facts about a drain that its nodes' decisions depend on, and that the planner itself changes.
/// When one of them changes, all the nodes are requeued.
#[derive(Clone, Copy, PartialEq)]
pub struct RequeueInputs {
    is_halted: bool,
    all_nodes_marked: bool,
    desired: DesiredState,
    is_paused: bool,
    has_started: bool,
}

impl RequeueInputs {
    pub fn of(drain: &Drain) -> Self {
        Self {
            is_halted: drain.is_halted(),
            all_nodes_marked: drain.set(NodeSet::StillSchedulable).is_empty(),
            desired: drain.desired_state,
            is_paused: drain.state == DrainState::Paused,
            has_started: drain.started_at.is_some(),
        }
    }
}
