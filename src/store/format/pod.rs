//! The stored events that are about one pod.

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::{
    domain::{drain::event as domain, names::Name, request::PodAction, rules},
    wire::{HandBackReason, PodReason},
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum PodEvent {
    PodFound(Found),
    PodJudged(Verdict),
    PlaceholderRequested {},
    PlaceholderUsed {},
    PlaceholderDropped { reason: String },
    DetachRequested { deployment: Owner },
    HandBackRequested { reason: HandBackReason },
    PodHandedBack {},
    EvictionRequested {},
    EvictionRefused { message: String },
    EvictionAccepted {},
    SkipRequested { reason: Option<String> },
    ForceRequested { reason: Option<String> },
    DeletionRequested { grace_seconds: i64 },
    DeletionAccepted {},
    PodTerminating {},
    PodUnconfirmed { finalizers: Vec<Name> },
    PodGone {},
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    action: PodAction,
    reason: PodReason,
    critical: bool,
    owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    volumes: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    action: PodAction,
    reason: PodReason,
}

impl From<domain::PodEvent> for PodEvent {
    fn from(event: domain::PodEvent) -> Self {
        use domain::PodEvent as Domain;
        match event {
            Domain::PodFound(found) => Self::PodFound(found.into()),
            Domain::PodJudged(verdict) => Self::PodJudged(verdict.into()),
            Domain::PlaceholderRequested {} => Self::PlaceholderRequested {},
            Domain::PlaceholderUsed {} => Self::PlaceholderUsed {},
            Domain::PlaceholderDropped { reason } => Self::PlaceholderDropped { reason },
            Domain::DetachRequested { deployment } => Self::DetachRequested { deployment: deployment.into() },
            Domain::HandBackRequested { reason } => Self::HandBackRequested { reason: reason.into() },
            Domain::PodHandedBack {} => Self::PodHandedBack {},
            Domain::EvictionRequested {} => Self::EvictionRequested {},
            Domain::EvictionRefused { message } => Self::EvictionRefused { message },
            Domain::EvictionAccepted {} => Self::EvictionAccepted {},
            Domain::SkipRequested { reason } => Self::SkipRequested { reason },
            Domain::ForceRequested { reason } => Self::ForceRequested { reason },
            Domain::DeletionRequested { grace_seconds } => Self::DeletionRequested { grace_seconds },
            Domain::DeletionAccepted {} => Self::DeletionAccepted {},
            Domain::PodTerminating {} => Self::PodTerminating {},
            Domain::PodUnconfirmed { finalizers } => Self::PodUnconfirmed { finalizers },
            Domain::PodGone {} => Self::PodGone {},
        }
    }
}

impl From<PodEvent> for domain::PodEvent {
    fn from(event: PodEvent) -> Self {
        use PodEvent as Stored;
        match event {
            Stored::PodFound(found) => Self::PodFound(found.into()),
            Stored::PodJudged(verdict) => Self::PodJudged(verdict.into()),
            Stored::PlaceholderRequested {} => Self::PlaceholderRequested {},
            Stored::PlaceholderUsed {} => Self::PlaceholderUsed {},
            Stored::PlaceholderDropped { reason } => Self::PlaceholderDropped { reason },
            Stored::DetachRequested { deployment } => Self::DetachRequested { deployment: deployment.into() },
            Stored::HandBackRequested { reason } => Self::HandBackRequested { reason: reason.into() },
            Stored::PodHandedBack {} => Self::PodHandedBack {},
            Stored::EvictionRequested {} => Self::EvictionRequested {},
            Stored::EvictionRefused { message } => Self::EvictionRefused { message },
            Stored::EvictionAccepted {} => Self::EvictionAccepted {},
            Stored::SkipRequested { reason } => Self::SkipRequested { reason },
            Stored::ForceRequested { reason } => Self::ForceRequested { reason },
            Stored::DeletionRequested { grace_seconds } => Self::DeletionRequested { grace_seconds },
            Stored::DeletionAccepted {} => Self::DeletionAccepted {},
            Stored::PodTerminating {} => Self::PodTerminating {},
            Stored::PodUnconfirmed { finalizers } => Self::PodUnconfirmed { finalizers },
            Stored::PodGone {} => Self::PodGone {},
        }
    }
}

impl From<domain::Found> for Found {
    fn from(found: domain::Found) -> Self {
        let domain::Found { verdict, critical, owner, volumes } = found;
        let Verdict { action, reason } = verdict.into();
        Self { action, reason, critical, owner: owner.map(Into::into), volumes }
    }
}

impl From<Found> for domain::Found {
    fn from(found: Found) -> Self {
        let Found { action, reason, critical, owner, volumes } = found;
        Self { verdict: Verdict { action, reason }.into(), critical, owner: owner.map(Into::into), volumes }
    }
}

impl From<rules::Verdict> for Verdict {
    fn from(verdict: rules::Verdict) -> Self {
        let rules::Verdict { action, reason } = verdict;
        Self { action, reason: reason.into() }
    }
}

impl From<Verdict> for rules::Verdict {
    fn from(verdict: Verdict) -> Self {
        let Verdict { action, reason } = verdict;
        Self { action, reason: reason.into() }
    }
}
