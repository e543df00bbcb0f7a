//! The stored events that are about one node.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blocker::{Blocker, BlockerKey};
use crate::{
    domain::{
        drain::event as domain,
        marks,
        names::{DrainId, Name},
        request::OnTimeout,
    },
    wire::{NodePhase, Outcome},
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum NodeEvent {
    NodePhaseChanged {
        phase: NodePhase,
    },
    NodeMarked(OwnedMarks),
    NodeUnmarked {},
    NodeHandedOver {
        to: DrainId,
    },
    CordonRestored {},
    ClockStopped {},
    ClockStarted {
        as_of: Timestamp,
    },
    NodeTimedOut {
        action: OnTimeout,
    },
    NodeReturned {},
    DelayTimedOut {
        annotations: Vec<Name>,
    },
    NodeEnding {
        outcome: Outcome,
        reason: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_hand: bool,
    },
    NodeReleaseRequested {
        reason: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        as_found: bool,
    },
    NodeBlocked(Box<Blocker>),
    NodeUnblocked(BlockerKey),
}

#[derive(Serialize, Deserialize)]
pub struct OwnedMarks {
    own_cordon: bool,
    own_label: bool,
}

impl From<domain::NodeEvent> for NodeEvent {
    fn from(event: domain::NodeEvent) -> Self {
        use domain::NodeEvent as Domain;
        match event {
            Domain::NodePhaseChanged { phase } => Self::NodePhaseChanged { phase: phase.into() },
            Domain::NodeMarked(owned) => Self::NodeMarked(owned.into()),
            Domain::NodeUnmarked {} => Self::NodeUnmarked {},
            Domain::NodeHandedOver { to } => Self::NodeHandedOver { to },
            Domain::CordonRestored {} => Self::CordonRestored {},
            Domain::ClockStopped {} => Self::ClockStopped {},
            Domain::ClockStarted { as_of } => Self::ClockStarted { as_of },
            Domain::NodeTimedOut { action } => Self::NodeTimedOut { action },
            Domain::NodeReturned {} => Self::NodeReturned {},
            Domain::DelayTimedOut { annotations } => Self::DelayTimedOut { annotations },
            Domain::NodeEnding { outcome, reason, by_hand } => {
                Self::NodeEnding { outcome: outcome.into(), reason, by_hand }
            }
            Domain::NodeReleaseRequested { reason, as_found } => Self::NodeReleaseRequested { reason, as_found },
            Domain::NodeBlocked(blocker) => Self::NodeBlocked(Box::new((*blocker).into())),
            Domain::NodeUnblocked(key) => Self::NodeUnblocked(key.into()),
        }
    }
}

impl From<NodeEvent> for domain::NodeEvent {
    fn from(event: NodeEvent) -> Self {
        use NodeEvent as Stored;
        match event {
            Stored::NodePhaseChanged { phase } => Self::NodePhaseChanged { phase: phase.into() },
            Stored::NodeMarked(owned) => Self::NodeMarked(owned.into()),
            Stored::NodeUnmarked {} => Self::NodeUnmarked {},
            Stored::NodeHandedOver { to } => Self::NodeHandedOver { to },
            Stored::CordonRestored {} => Self::CordonRestored {},
            Stored::ClockStopped {} => Self::ClockStopped {},
            Stored::ClockStarted { as_of } => Self::ClockStarted { as_of },
            Stored::NodeTimedOut { action } => Self::NodeTimedOut { action },
            Stored::NodeReturned {} => Self::NodeReturned {},
            Stored::DelayTimedOut { annotations } => Self::DelayTimedOut { annotations },
            Stored::NodeEnding { outcome, reason, by_hand } => {
                Self::NodeEnding { outcome: outcome.into(), reason, by_hand }
            }
            Stored::NodeReleaseRequested { reason, as_found } => Self::NodeReleaseRequested { reason, as_found },
            Stored::NodeBlocked(blocker) => Self::NodeBlocked(Box::new((*blocker).into())),
            Stored::NodeUnblocked(key) => Self::NodeUnblocked(key.into()),
        }
    }
}

impl From<marks::OwnedMarks> for OwnedMarks {
    fn from(owned: marks::OwnedMarks) -> Self {
        let marks::OwnedMarks { own_cordon, own_label } = owned;
        Self { own_cordon, own_label }
    }
}

impl From<OwnedMarks> for marks::OwnedMarks {
    fn from(owned: OwnedMarks) -> Self {
        let OwnedMarks { own_cordon, own_label } = owned;
        Self { own_cordon, own_label }
    }
}
