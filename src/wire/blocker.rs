//! What a drain waits for, and what it warns of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    cause::Cause,
    codes::{BlockerCode, WarningCode},
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    blocker as domain,
    drain::event,
    names::{Name, NodeName, PodRef},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Blocker {
    #[serde(flatten)]
    #[schema(value_type = Cause)]
    pub cause: RawCause,
    /// Tells blockers with the same `code` apart, for example by the budget's name. It may be empty. The `data` of an
    /// event may leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub subject: Option<String>,
    /// Null if the whole drain waits.
    pub node: Option<NodeName>,
    /// The first 20.
    pub pods: Vec<PodRef>,
    pub pod_count: usize,
    pub since: Timestamp,
    pub message: String,
    pub remedy: String,
    /// Waiting cannot help: somebody has to change something.
    pub hopeless: bool,
    /// Part of every healthy drain, and not a problem in itself.
    pub routine: bool,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// A [`Cause`] as JSON, so that it can hold any code and any field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawCause {
    pub code: Open<BlockerCode>,
    #[serde(rename = "cause")]
    pub details: Value,
}

/// Identifies a blocker, while its counts and messages change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct BlockerKey {
    #[schema(value_type = BlockerCode)]
    pub code: Open<BlockerCode>,
    pub subject: String,
}

/// Something that did not stop the drain, but that its caller should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    #[schema(value_type = WarningCode)]
    pub code: Open<WarningCode>,
    pub node: Option<NodeName>,
    pub message: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl Blocker {
    /// Works the subject out from the cause, if it was left out.
    pub fn key(&self) -> BlockerKey {
        let from_cause = || Some(domain::Cause::from(self.cause.parse()?).key().subject);
        BlockerKey {
            code: self.cause.code.clone(),
            subject: self.subject.clone().or_else(from_cause).unwrap_or_default(),
        }
    }
}

impl RawCause {
    /// `None` if this release cannot read the cause.
    pub fn parse(&self) -> Option<Cause> {
        Cause::deserialize(json!(self)).ok()
    }
}

impl From<&domain::Blocker> for Blocker {
    fn from(blocker: &domain::Blocker) -> Self {
        let domain::Blocker { cause, node, pods, pod_count, since, message, remedy, hopeless, routine } =
            blocker.clone();
        let BlockerKey { code, subject } = cause.key().into();
        let cause = match Cause::try_from(cause) {
            Ok(known) => RawCause { code, details: json!(known)["cause"].take() },
            Err(unknown) => unknown.into(),
        };
        let unknown = UnknownFields::default();
        Self {
            cause,
            subject: Some(subject),
            node,
            pods,
            pod_count,
            since,
            message,
            remedy,
            hopeless,
            routine,
            unknown,
        }
    }
}

impl From<domain::UnknownCause> for RawCause {
    fn from(cause: domain::UnknownCause) -> Self {
        Self {
            code: BlockerKey::from(cause.key).code,
            details: serde_json::from_str(&cause.details).unwrap_or_default(),
        }
    }
}

impl From<&domain::Cause> for Open<BlockerCode> {
    fn from(cause: &domain::Cause) -> Self {
        BlockerCode::of(&cause.code()).map_or_else(|| BlockerKey::from(cause.key()).code, Self::Known)
    }
}

impl From<domain::BlockerKey> for BlockerKey {
    fn from(key: domain::BlockerKey) -> Self {
        let unknown = || Open::Unknown(key.unknown_code.unwrap_or_default());
        Self { code: BlockerCode::of(&key.code).map_or_else(unknown, Open::Known), subject: key.subject }
    }
}

impl From<BlockerKey> for domain::BlockerKey {
    fn from(BlockerKey { code, subject }: BlockerKey) -> Self {
        match code {
            Open::Known(code) => Self { code: code.into(), unknown_code: None, subject },
            Open::Unknown(code) => Self { code: domain::BlockerCode::Unknown, unknown_code: Some(code), subject },
        }
    }
}

impl From<&event::Warning> for Warning {
    fn from(warning: &event::Warning) -> Self {
        let event::Warning { code, node, message } = warning.clone();
        Self { code: code.into(), node, message, unknown: UnknownFields::default() }
    }
}

impl From<event::WarningCode> for Open<WarningCode> {
    fn from(code: event::WarningCode) -> Self {
        match code {
            event::WarningCode::Unknown(code) => Self::Unknown(code),
            known => WarningCode::of(&known).map_or(Self::Unknown(Name::default()), Self::Known),
        }
    }
}

impl From<Open<WarningCode>> for event::WarningCode {
    fn from(code: Open<WarningCode>) -> Self {
        match code {
            Open::Known(code) => code.into(),
            Open::Unknown(code) => Self::Unknown(code),
        }
    }
}
