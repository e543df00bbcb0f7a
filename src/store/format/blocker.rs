//! Stored blockers and warnings. They only report, so a replay accepts the codes of a later release.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        blocker as domain,
        drain::event,
        names::{NodeName, PodRef},
    },
    wire::{self, BlockerCode, Cause, Open, RawCause, WarningCode},
};

/// Release 0.1.0 stores these codes without their subject, and works it out from the cause. Do not add a code: a
/// replica that does not know a code needs the stored subject to clear the blocker.
const SUBJECT_NOT_STORED: [domain::BlockerCode; 11] = [
    domain::BlockerCode::BudgetNeverAllows,
    domain::BlockerCode::BudgetUnhealthyPods,
    domain::BlockerCode::BudgetExhausted,
    domain::BlockerCode::OverlappingBudgets,
    domain::BlockerCode::DelayAnnotation,
    domain::BlockerCode::Terminating,
    domain::BlockerCode::WaitingForPod,
    domain::BlockerCode::KeepServing,
    domain::BlockerCode::ReplacementPending,
    domain::BlockerCode::VolumesAttached,
    domain::BlockerCode::NodesHeld,
];

#[derive(Serialize, Deserialize)]
pub struct Blocker {
    #[serde(flatten)]
    cause: AnyCause,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    subject: String,
    node: Option<NodeName>,
    pods: Vec<PodRef>,
    pod_count: usize,
    since: Timestamp,
    message: String,
    remedy: String,
    hopeless: bool,
    /// The rows in `tests/fixtures` do not have this field.
    #[serde(default)]
    routine: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum AnyCause {
    Known(Cause),
    Unknown(RawCause),
}

#[derive(Serialize, Deserialize)]
pub struct BlockerKey {
    code: Open<BlockerCode>,
    subject: String,
}

#[derive(Serialize, Deserialize)]
pub struct Warning {
    code: Open<WarningCode>,
    node: Option<NodeName>,
    message: String,
}

impl From<domain::Blocker> for Blocker {
    fn from(blocker: domain::Blocker) -> Self {
        let domain::Blocker { cause, node, pods, pod_count, since, message, remedy, hopeless, routine } = blocker;
        let subject = if SUBJECT_NOT_STORED.contains(&cause.code()) { String::new() } else { cause.key().subject };
        let cause = match Cause::try_from(cause) {
            Ok(known) => AnyCause::Known(known),
            Err(unknown) => AnyCause::Unknown(unknown.into()),
        };
        Self { cause, subject, node, pods, pod_count, since, message, remedy, hopeless, routine }
    }
}

impl From<Blocker> for domain::Blocker {
    fn from(blocker: Blocker) -> Self {
        let Blocker { cause, subject, node, pods, pod_count, since, message, remedy, hopeless, routine } = blocker;
        let cause = match cause {
            AnyCause::Known(known) => known.into(),
            AnyCause::Unknown(RawCause { code, details }) => domain::Cause::Unknown(domain::UnknownCause {
                key: BlockerKey { code, subject }.into(),
                details: details.to_string(),
            }),
        };
        Self { cause, node, pods, pod_count, since, message, remedy, hopeless, routine }
    }
}

impl From<domain::BlockerKey> for BlockerKey {
    fn from(key: domain::BlockerKey) -> Self {
        let wire::BlockerKey { code, subject } = key.into();
        Self { code, subject }
    }
}

impl From<BlockerKey> for domain::BlockerKey {
    fn from(BlockerKey { code, subject }: BlockerKey) -> Self {
        wire::BlockerKey { code, subject }.into()
    }
}

impl From<event::Warning> for Warning {
    fn from(warning: event::Warning) -> Self {
        let event::Warning { code, node, message } = warning;
        Self { code: code.into(), node, message }
    }
}

impl From<Warning> for event::Warning {
    fn from(warning: Warning) -> Self {
        let Warning { code, node, message } = warning;
        Self { code: code.into(), node, message }
    }
}
