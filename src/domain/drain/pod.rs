use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    event::{Found, PodEvent},
    names::PodRef,
    request::PodAction,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PodState {
    Pending,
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

#[derive(Clone, Debug)]
pub struct PodRecord {
    pub pod: PodRef,
    pub found: Found,
    pub found_at: Timestamp,
    pub departure: Departure,
    pub asked_at: Option<Timestamp>,
    pub gone_at: Option<Timestamp>,
}

impl PodRecord {
    pub(super) fn new(pod: PodRef, found: Found, time: Timestamp) -> Self {
        Self { pod, found, found_at: time, departure: Departure::NotAsked, asked_at: None, gone_at: None }
    }

    pub(super) fn apply(&mut self, event: &PodEvent, time: Timestamp) {
        match event {
            PodEvent::PodFound(_) => {}
            PodEvent::PodJudged(verdict) => self.found.verdict = *verdict,
            PodEvent::EvictionRequested {} => (self.departure, self.asked_at) = (Departure::Asked, Some(time)),
            PodEvent::EvictionRefused { .. } => self.departure = Departure::Refused,
            PodEvent::EvictionAccepted {} | PodEvent::PodTerminating {} => self.departure = Departure::Terminating,
            PodEvent::PodUnconfirmed { .. } => self.departure = Departure::Unconfirmed,
            PodEvent::PodGone {} => (self.departure, self.gone_at) = (Departure::Gone, Some(time)),
        }
    }

    pub fn state(&self) -> PodState {
        match self.departure {
            Departure::Gone => PodState::Gone,
            Departure::Unconfirmed => PodState::Unconfirmed,
            _ if self.found.verdict.action == PodAction::Leave => PodState::Left,
            Departure::Terminating => PodState::Terminating,
            _ => PodState::Pending,
        }
    }

    /// Whether the node cannot be done while this pod is as it is.
    pub fn remains(&self) -> bool {
        !matches!(self.state(), PodState::Gone | PodState::Left | PodState::Unconfirmed)
    }

    pub fn has_set_off(&self) -> bool {
        matches!(self.departure, Departure::Terminating | Departure::Unconfirmed | Departure::Gone)
    }
}
