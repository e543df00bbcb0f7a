use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{NodeSet, PodRecord};
use crate::{
    blocker::{BlockerCode, Blockers},
    drain::event::{NodeEvent, PodEvent, Target},
    duration::Duration,
    marks::Owned,
    names::{DrainId, PodRef, Uid},
    request::OnTimeout,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodePhase {
    Queued,
    Cordoning,
    DelayWait,
    EvictingNonCritical,
    EvictingCritical,
    Finishing,
    Done,
    Released,
    Gone,
    Failed,
    Cancelled,
}

impl NodePhase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Released | Self::Gone | Self::Failed | Self::Cancelled)
    }

    pub fn is_draining(self) -> bool {
        self != Self::Queued && !self.has_ended()
    }

    /// Ended, and out of service until somebody releases it.
    pub fn awaits_release(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }

    /// Whether an active drain still keeps other drains off the node.
    pub fn is_held(self) -> bool {
        !self.has_ended() || self.awaits_release()
    }
}

/// The ways for a node to end that need a clean-up first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Failed,
    Cancelled,
    Released,
}

impl Outcome {
    pub fn phase(self) -> NodePhase {
        match self {
            Self::Failed => NodePhase::Failed,
            Self::Cancelled => NodePhase::Cancelled,
            Self::Released => NodePhase::Released,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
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
    fn spent(self, now: Timestamp) -> Duration {
        match self {
            Self::Running { since, spent } => spent.plus(Duration::between(since, now)),
            Self::Stopped { spent, .. } => spent,
        }
    }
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
    pub since: Timestamp,
    pub timeline: Vec<PhaseStart>,
    pub started_at: Option<Timestamp>,
    pub clock: Clock,
    /// Its timeout has passed, and what remains on it is deleted.
    pub forced: bool,
    pub returned: bool,
    /// What the drain owns on the node, for as long as the node bears its annotation.
    pub owned: Option<Owned>,
    pub handed_over_to: Option<DrainId>,
    pub cordon_restored_at: Option<Timestamp>,
    pub ending: Option<Outcome>,
    pub ended_by_hand: bool,
    pub error: Option<String>,
    pub blockers: Blockers,
    /// Boxed, since a tree's nodes are often half empty and a drain may have 150,000 records.
    pub pods: BTreeMap<Uid, Box<PodRecord>>,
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
            owned: None,
            handed_over_to: None,
            cordon_restored_at: None,
            ending: None,
            ended_by_hand: false,
            error: None,
            blockers: Blockers::default(),
            pods: BTreeMap::new(),
            reservations: BTreeMap::new(),
        }
    }

    pub(super) fn apply(&mut self, event: &NodeEvent, time: Timestamp) {
        match event {
            NodeEvent::NodePhaseChanged { phase } => self.enter(*phase, time),
            NodeEvent::NodeMarked(owned) => self.owned = Some(*owned),
            NodeEvent::NodeUnmarked {} => self.owned = None,
            NodeEvent::NodeHandedOver { to } => {
                (self.owned, self.handed_over_to) = (None, Some(*to));
                self.ending = self.ending.filter(|outcome| *outcome != Outcome::Released);
            }
            NodeEvent::CordonRestored {} => self.cordon_restored_at = Some(time),
            NodeEvent::DelayTimedOut { .. } => {}
            NodeEvent::ClockStopped {} => self.clock = Clock::Stopped { at: time, spent: self.clock.spent(time) },
            NodeEvent::ClockStarted { as_of } => {
                self.clock = Clock::Running { since: *as_of, spent: self.clock.spent(time) }
            }
            NodeEvent::NodeTimedOut { action } => {
                self.restart_clock(time);
                self.forced = *action == OnTimeout::Force;
            }
            NodeEvent::NodeReturned {} => self.returned = true,
            NodeEvent::NodeEnding { outcome, reason, by_hand } => {
                (self.ending, self.ended_by_hand) = (Some(*outcome), *by_hand);
                if *outcome == Outcome::Failed {
                    self.error = Some(reason.clone());
                }
            }
            NodeEvent::NodeReleaseRequested { .. } => self.begin_release(),
            NodeEvent::NodeBlocked(blocker) => self.blockers.raise(blocker),
            NodeEvent::NodeUnblocked(key) => self.blockers.clear(key),
        }
    }

    fn enter(&mut self, phase: NodePhase, time: Timestamp) {
        (self.phase, self.since) = (phase, time);
        self.timeline.push(PhaseStart { phase, since: time });
        if phase == NodePhase::Cordoning {
            (self.started_at, self.clock) = (Some(time), Clock::Running { since: time, spent: Duration::ZERO });
        }
        if phase.has_ended() {
            (self.ending, self.blockers) = (None, Blockers::default());
            self.reservations.clear();
        }
    }

    pub(super) fn restart_clock(&mut self, time: Timestamp) {
        self.clock = Clock::Running { since: time, spent: Duration::ZERO };
    }

    pub(super) fn begin_release(&mut self) {
        if self.phase.awaits_release() && self.handed_over_to.is_none() {
            self.ending = Some(Outcome::Released);
        }
    }

    pub(super) fn apply_to_pod(&mut self, pod: &PodRef, event: &PodEvent, time: Timestamp) -> Result<(), &'static str> {
        match event {
            PodEvent::PodFound(found) => {
                let known = self
                    .pods
                    .insert(pod.uid.clone(), Box::new(PodRecord::new(pod.clone(), found.clone(), time)));
                known.map_or(Ok(()), |_| Err("its pod was found before"))
            }
            PodEvent::PlaceholderRequested {} => {
                self.reservations
                    .insert(pod.uid.clone(), Reservation::Open { pod: pod.clone(), since: time });
                Ok(())
            }
            PodEvent::PlaceholderUsed {} | PodEvent::PlaceholderDropped { .. } => self
                .reservations
                .get_mut(&pod.uid)
                .map(|it| *it = Reservation::Closed)
                .ok_or("its pod had no placeholder"),
            _ => self
                .pods
                .get_mut(&pod.uid)
                .map(|record| record.apply(event, time))
                .ok_or("its pod was never found"),
        }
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

    pub(super) fn is_in(&self, set: NodeSet) -> bool {
        match set {
            NodeSet::Queued => self.phase == NodePhase::Queued && self.ending.is_none(),
            NodeSet::Draining => self.phase.is_draining(),
            NodeSet::Out => match self.phase {
                NodePhase::Done => self.handed_over_to.is_none(),
                NodePhase::Failed => self.owned.is_some(),
                NodePhase::Released => !self.returned,
                phase => phase.is_draining(),
            },
            NodeSet::Ending => self.ending.is_some(),
            NodeSet::Blocked => !self.blockers.is_empty(),
            // A node that cannot be marked must not hold up the others.
            NodeSet::StillSchedulable => {
                !self.phase.has_ended()
                    && self.owned.is_none()
                    && self.ending.is_none()
                    && !self.blockers.iter().any(|it| {
                        matches!(it.cause.code(), BlockerCode::NodePatchRefused | BlockerCode::YieldingToDrain)
                    })
            }
        }
    }
}
