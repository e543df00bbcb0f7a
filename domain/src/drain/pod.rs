use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    drain::event::{Found, PodEvent},
    names::PodRef,
    request::PodAction,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PodState {
    Pending,
    /// It still serves, while its replacement starts.
    Replacing,
    Terminating,
    Gone,
    Left,
    Unconfirmed,
}

/// How far a pod is on its way off the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    NotAsked,
    Asked,
    Refused,
    Terminating,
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
}

#[derive(Clone, Debug)]
pub struct PodRecord {
    pub pod: PodRef,
    pub found: Found,
    pub found_at: Timestamp,
    pub departure: Departure,
    pub replacement: Replacement,
    pub order: Option<PodOverride>,
    /// Whether Ebbtide has resorted to deleting it.
    pub deleted: bool,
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
            order: None,
            deleted: false,
            asked_at: None,
            gone_at: None,
        }
    }

    pub(super) fn apply(&mut self, event: &PodEvent, time: Timestamp) {
        match event {
            PodEvent::PodFound(_)
            | PodEvent::PlaceholderRequested {}
            | PodEvent::PlaceholderUsed {}
            | PodEvent::PlaceholderDropped { .. } => {}
            PodEvent::DetachRequested { .. } => self.replacement = Replacement::Detaching,
            PodEvent::HandBackRequested { .. } => self.replacement = Replacement::HandingBack,
            PodEvent::PodHandedBack {} => self.replacement = Replacement::HandedBack,
            PodEvent::PodJudged(verdict) => self.found.verdict = *verdict,
            PodEvent::EvictionRequested {} => (self.departure, self.asked_at) = (Departure::Asked, Some(time)),
            PodEvent::EvictionRefused { .. } => self.departure = Departure::Refused,
            PodEvent::SkipRequested { .. } => self.order = Some(PodOverride::Skip),
            PodEvent::ForceRequested { .. } => self.order = Some(PodOverride::Force),
            PodEvent::DeletionRequested { .. } => (self.departure, self.deleted) = (Departure::Asked, true),
            PodEvent::EvictionAccepted {} | PodEvent::DeletionAccepted {} | PodEvent::PodTerminating {} => {
                self.departure = Departure::Terminating
            }
            PodEvent::PodUnconfirmed { .. } => self.departure = Departure::Unconfirmed,
            PodEvent::PodGone {} => (self.departure, self.gone_at) = (Departure::Gone, Some(time)),
        }
    }

    pub fn state(&self) -> PodState {
        match self.departure {
            Departure::Gone => PodState::Gone,
            Departure::Unconfirmed => PodState::Unconfirmed,
            _ if self.replacement.is_under_way() && !self.is_leaving() => PodState::Replacing,
            _ if self.found.verdict.action == PodAction::Leave => PodState::Left,
            Departure::Terminating => PodState::Terminating,
            _ => PodState::Pending,
        }
    }

    /// Whether the node cannot be done while this pod is as it is.
    pub fn remains(&self) -> bool {
        !matches!(self.state(), PodState::Gone | PodState::Left | PodState::Unconfirmed)
    }

    /// Whether Ebbtide has asked to evict or to delete it.
    pub fn was_asked(&self) -> bool {
        self.asked_at.is_some() || self.deleted
    }

    /// Whether Ebbtide has begun to move it.
    pub fn is_touched(&self) -> bool {
        self.was_asked() || self.replacement != Replacement::Untried
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.departure, Departure::Terminating | Departure::Unconfirmed | Departure::Gone)
    }
}
