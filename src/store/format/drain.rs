//! The stored events that are about a drain as a whole.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    blocker::{Blocker, BlockerKey, Warning},
    owner::Owner,
};
use crate::{
    domain::{
        backoff,
        drain::event as domain,
        names::{ClusterName, Name, NodeName, Uid},
        request::{Amendment, DrainRequest},
    },
    wire::{Open, PauseCause},
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum DrainEvent {
    DrainRequested(Requested),
    DrainStarted {},
    CancelRequested {
        reason: Option<String>,
    },
    PauseRequested {
        reason: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<Open<PauseCause>>,
    },
    ResumeRequested {
        reason: Option<String>,
    },
    RequestChanged(Box<Amendment>),
    ReleaseRequested {
        reason: Option<String>,
    },
    DrainBlocked(Blocker),
    DrainUnblocked(BlockerKey),
    WarningRaised(Warning),
    ReplaceFirstAbandoned {
        deployment: Owner,
        message: String,
    },
    CapacityBackedOff(Backoff),
    CapacityRecovered {
        controller: Owner,
    },
    Paused {},
    Resumed {},
    Done {},
    Failed {
        error: String,
    },
    Cancelled {},
}

#[derive(Serialize, Deserialize)]
pub struct Requested {
    cluster: ClusterName,
    request: Arc<DrainRequest>,
    nodes: Vec<Target>,
    idempotency: Option<Idempotency>,
}

#[derive(Serialize, Deserialize)]
pub struct Target {
    name: NodeName,
    uid: Uid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    domain: Option<Name>,
}

#[derive(Serialize, Deserialize)]
pub struct Idempotency {
    key: String,
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
pub struct Backoff {
    controller: Owner,
    failures: u32,
    until: Timestamp,
}

impl From<domain::DrainEvent> for DrainEvent {
    fn from(event: domain::DrainEvent) -> Self {
        use domain::DrainEvent as Domain;
        match event {
            Domain::DrainRequested(requested) => Self::DrainRequested((*requested).into()),
            Domain::DrainStarted {} => Self::DrainStarted {},
            Domain::CancelRequested { reason } => Self::CancelRequested { reason },
            Domain::PauseRequested { reason, cause } => Self::PauseRequested { reason, cause: cause.map(Into::into) },
            Domain::ResumeRequested { reason } => Self::ResumeRequested { reason },
            Domain::RequestChanged(changes) => Self::RequestChanged(changes),
            Domain::ReleaseRequested { reason } => Self::ReleaseRequested { reason },
            Domain::DrainBlocked(blocker) => Self::DrainBlocked((*blocker).into()),
            Domain::DrainUnblocked(key) => Self::DrainUnblocked(key.into()),
            Domain::WarningRaised(warning) => Self::WarningRaised(warning.into()),
            Domain::ReplaceFirstAbandoned { deployment, message } => {
                Self::ReplaceFirstAbandoned { deployment: deployment.into(), message }
            }
            Domain::CapacityBackedOff(backoff) => Self::CapacityBackedOff(backoff.into()),
            Domain::CapacityRecovered { controller } => Self::CapacityRecovered { controller: controller.into() },
            Domain::Paused {} => Self::Paused {},
            Domain::Resumed {} => Self::Resumed {},
            Domain::Done {} => Self::Done {},
            Domain::Failed { error } => Self::Failed { error },
            Domain::Cancelled {} => Self::Cancelled {},
        }
    }
}

impl From<DrainEvent> for domain::DrainEvent {
    fn from(event: DrainEvent) -> Self {
        use DrainEvent as Stored;
        match event {
            Stored::DrainRequested(requested) => Self::DrainRequested(Box::new(requested.into())),
            Stored::DrainStarted {} => Self::DrainStarted {},
            Stored::CancelRequested { reason } => Self::CancelRequested { reason },
            // No decision depends on the cause, so an unknown cause does not stop a replay.
            Stored::PauseRequested { reason, cause } => {
                Self::PauseRequested { reason, cause: cause.and_then(|cause| cause.known_as()) }
            }
            Stored::ResumeRequested { reason } => Self::ResumeRequested { reason },
            Stored::RequestChanged(changes) => Self::RequestChanged(changes),
            Stored::ReleaseRequested { reason } => Self::ReleaseRequested { reason },
            Stored::DrainBlocked(blocker) => Self::DrainBlocked(Box::new(blocker.into())),
            Stored::DrainUnblocked(key) => Self::DrainUnblocked(key.into()),
            Stored::WarningRaised(warning) => Self::WarningRaised(warning.into()),
            Stored::ReplaceFirstAbandoned { deployment, message } => {
                Self::ReplaceFirstAbandoned { deployment: deployment.into(), message }
            }
            Stored::CapacityBackedOff(backoff) => Self::CapacityBackedOff(backoff.into()),
            Stored::CapacityRecovered { controller } => Self::CapacityRecovered { controller: controller.into() },
            Stored::Paused {} => Self::Paused {},
            Stored::Resumed {} => Self::Resumed {},
            Stored::Done {} => Self::Done {},
            Stored::Failed { error } => Self::Failed { error },
            Stored::Cancelled {} => Self::Cancelled {},
        }
    }
}

impl From<domain::Requested> for Requested {
    fn from(requested: domain::Requested) -> Self {
        let domain::Requested { cluster, request, nodes, idempotency } = requested;
        Self {
            cluster,
            request,
            nodes: nodes.into_iter().map(Into::into).collect(),
            idempotency: idempotency.map(Into::into),
        }
    }
}

impl From<Requested> for domain::Requested {
    fn from(requested: Requested) -> Self {
        let Requested { cluster, request, nodes, idempotency } = requested;
        Self {
            cluster,
            request,
            nodes: nodes.into_iter().map(Into::into).collect(),
            idempotency: idempotency.map(Into::into),
        }
    }
}

impl From<domain::Target> for Target {
    fn from(target: domain::Target) -> Self {
        let domain::Target { name, uid, topology } = target;
        Self { name, uid, domain: topology }
    }
}

impl From<Target> for domain::Target {
    fn from(target: Target) -> Self {
        let Target { name, uid, domain } = target;
        Self { name, uid, topology: domain }
    }
}

impl From<domain::Idempotency> for Idempotency {
    fn from(idempotency: domain::Idempotency) -> Self {
        let domain::Idempotency { key, fingerprint } = idempotency;
        Self { key, fingerprint }
    }
}

impl From<Idempotency> for domain::Idempotency {
    fn from(idempotency: Idempotency) -> Self {
        let Idempotency { key, fingerprint } = idempotency;
        Self { key, fingerprint }
    }
}

impl From<backoff::Backoff> for Backoff {
    fn from(backoff: backoff::Backoff) -> Self {
        let backoff::Backoff { controller, failures, until } = backoff;
        Self { controller: controller.into(), failures, until }
    }
}

impl From<Backoff> for backoff::Backoff {
    fn from(backoff: Backoff) -> Self {
        let Backoff { controller, failures, until } = backoff;
        Self { controller: controller.into(), failures, until }
    }
}
