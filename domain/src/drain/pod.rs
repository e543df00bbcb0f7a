//! What a drain's history says about one pod.

use jiff::Timestamp;

use crate::{
    drain::{event::Found, phase::PodState},
    names::PodRef,
    request::PodAction,
};

/// How far a pod is on its way off the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    NotAsked,
    /// Ebbtide has asked to evict or to delete the pod, and has recorded no result yet.
    Asked,
    Refused,
    Terminating,
    /// The pod is long past its deletion time, and Ebbtide no longer waits for it.
    Unconfirmed,
    Gone,
}

/// How far a pod is in being replaced first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Untried,
    Detaching,
    HandingBack,
    HandedBack,
}

impl Replacement {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Detaching | Self::HandingBack)
    }
}

/// What a caller has said to do with one pod, whatever the rules say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodOverride {
    Skip,
    Force,
    /// Forced when it was terminating already, which can only mean that its grace period is to end.
    CutShort,
}

#[derive(Clone, Debug)]
pub struct PodRecord {
    pub pod: PodRef,
    pub found: Found,
    pub found_at: Timestamp,
    pub departure: Departure,
    pub replacement: Replacement,
    pub overridden: Option<PodOverride>,
    /// The grace period with which Ebbtide has last asked to delete the pod, past its budget.
    pub deletion_grace_seconds: Option<i64>,
    /// When Ebbtide first asked to evict the pod.
    pub asked_at: Option<Timestamp>,
    pub gone_at: Option<Timestamp>,
}

impl PodRecord {
    pub(super) fn new(pod: PodRef, found: Found, time: Timestamp) -> Self {
        Self {
            pod,
            found,
            found_at: time,
            departure: Departure::NotAsked,
            replacement: Replacement::Untried,
            overridden: None,
            deletion_grace_seconds: None,
            asked_at: None,
            gone_at: None,
        }
    }

    pub fn state(&self) -> PodState {
        match self.departure {
            Departure::Gone => PodState::Gone,
            Departure::Unconfirmed => PodState::Unconfirmed,
            _ if self.replacement.is_under_way() && !self.is_leaving() => PodState::Replacing,
            _ if self.action() == PodAction::Leave => PodState::Left,
            Departure::Terminating => PodState::Terminating,
            _ => PodState::Pending,
        }
    }

    pub fn action(&self) -> PodAction {
        self.found.verdict.action
    }

    /// Whether this pod still keeps its node from being done.
    pub fn remains(&self) -> bool {
        !matches!(self.state(), PodState::Gone | PodState::Left | PodState::Unconfirmed)
    }

    /// Whether the pod is in the way, and the request allows neither evicting nor leaving it.
    pub fn is_refused(&self) -> bool {
        self.action() == PodAction::Refuse && self.remains() && !self.is_leaving()
    }

    /// Whether an admin has named the pod.
    pub fn is_forced(&self) -> bool {
        matches!(self.overridden, Some(PodOverride::Force | PodOverride::CutShort))
    }

    /// Whether Ebbtide has asked to evict or to delete the pod.
    pub fn was_asked(&self) -> bool {
        self.asked_at.is_some() || self.deletion_grace_seconds.is_some()
    }

    /// Whether Ebbtide has begun to move the pod, in any way.
    pub fn move_has_begun(&self) -> bool {
        self.was_asked() || self.replacement != Replacement::Untried
    }

    /// Whether the pod is shutting down or gone.
    pub fn is_leaving(&self) -> bool {
        matches!(self.departure, Departure::Terminating | Departure::Unconfirmed | Departure::Gone)
    }
}

/// Counts of the pods that keep a node from being done. Gates read these for each pod, so the fold keeps them.
#[derive(Clone, Copy, Debug, Default)]
pub struct RemainingPods {
    pub non_critical: usize,
    pub critical: usize,
    /// Those of either kind that the request refuses.
    pub refused: usize,
}

impl RemainingPods {
    pub(super) fn add(&mut self, record: &PodRecord) {
        self.refused += usize::from(record.is_refused());
        *self.tier_of(record) += usize::from(record.remains());
    }

    pub(super) fn remove(&mut self, record: &PodRecord) {
        self.refused -= usize::from(record.is_refused());
        *self.tier_of(record) -= usize::from(record.remains());
    }

    fn tier_of(&mut self, record: &PodRecord) -> &mut usize {
        if record.found.critical { &mut self.critical } else { &mut self.non_critical }
    }
}
