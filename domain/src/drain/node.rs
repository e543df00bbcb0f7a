//! What a drain's history says about one node.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    blocker::Blockers,
    drain::{
        event::Target,
        ownership::Ownership,
        phase::{NodePhase, Outcome},
        pod::{PodRecord, RemainingPods},
    },
    duration::Duration,
    names::{PodRef, Uid},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PhaseStart {
    pub phase: NodePhase,
    pub since: Timestamp,
}

/// How much of its timeout a node has used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Running { since: Timestamp, spent: Duration },
    Stopped { at: Timestamp, spent: Duration },
}

impl Clock {
    pub(super) fn started(time: Timestamp) -> Self {
        Self::Running { since: time, spent: Duration::ZERO }
    }

    pub fn spent(self, now: Timestamp) -> Duration {
        match self {
            Self::Running { since, spent } => spent.plus(Duration::between(since, now)),
            Self::Stopped { spent, .. } => spent,
        }
    }
}

/// The outcome that a node will have once it has been cleaned up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub outcome: Outcome,
    /// Somebody removed the node's annotation or its cordon, and left its other marks.
    pub by_hand: bool,
    /// If an earlier drain had left the node out of service, the node returns to that drain.
    pub as_found: bool,
}

/// A pod's placeholder. Pods on queued nodes have one too, before they have a record.
#[derive(Clone, Debug)]
pub enum Reservation {
    Open { pod: PodRef, since: Timestamp },
    Closed,
}

#[derive(Clone, Debug)]
pub struct NodeState {
    pub target: Target,
    pub phase: NodePhase,
    /// When the node entered its phase.
    pub since: Timestamp,
    pub timeline: Vec<PhaseStart>,
    pub started_at: Option<Timestamp>,
    pub clock: Clock,
    /// The timeout has passed under `on_timeout: force`, so the remaining pods are deleted until that is changed.
    pub forced: bool,
    /// The node was released, and has been seen Ready or gone since.
    pub returned: bool,
    pub ownership: Ownership,
    pub cordon_restored_at: Option<Timestamp>,
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub blockers: Blockers,
    /// Boxed, because a B-tree's nodes are often half empty and a drain may have 150,000 records.
    pub pods: BTreeMap<Uid, Box<PodRecord>>,
    pub remaining: RemainingPods,
    pub reservations: BTreeMap<Uid, Reservation>,
}

impl NodeState {
    pub(super) fn queued(target: Target, time: Timestamp) -> Self {
        Self {
            target,
            phase: NodePhase::Queued,
            since: time,
            timeline: vec![PhaseStart { phase: NodePhase::Queued, since: time }],
            started_at: None,
            clock: Clock::Stopped { at: time, spent: Duration::ZERO },
            forced: false,
            returned: false,
            ownership: Ownership::Unmarked,
            cordon_restored_at: None,
            ending: None,
            error: None,
            blockers: Blockers::default(),
            pods: BTreeMap::new(),
            remaining: RemainingPods::default(),
            reservations: BTreeMap::new(),
        }
    }

    /// Whether the node belongs to this drain. See [`Ownership::holds`].
    pub fn is_held(&self) -> bool {
        self.ownership.holds(self.phase)
    }

    /// Whether the node is queued or draining, and is not being cleaned up.
    pub fn is_in_progress(&self) -> bool {
        !self.phase.has_ended() && self.ending.is_none()
    }

    /// Whether the node has ended, and no release is under way.
    pub fn is_at_rest(&self) -> bool {
        self.phase.has_ended() && self.ending.is_none()
    }

    pub fn record(&self, pod: &Uid) -> Option<&PodRecord> {
        self.pods.get(pod).map(Box::as_ref)
    }

    pub fn records(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.values().map(Box::as_ref)
    }

    pub fn has_reserved_for(&self, pod: &Uid) -> bool {
        matches!(self.reservations.get(pod), Some(Reservation::Open { .. }))
    }

    pub fn open_reservations(&self) -> impl Iterator<Item = &PodRef> {
        self.reservations.values().filter_map(|reservation| match reservation {
            Reservation::Open { pod, .. } => Some(pod),
            Reservation::Closed => None,
        })
    }
}
