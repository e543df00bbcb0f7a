//! The fields of a request that are one of a few words.

use serde::{Deserialize, Serialize};
use strum::VariantNames;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// For replacing a pool. Each pod moves once, and a node counts against `max_parallel` until it is done.
    Retire,
    /// For patching in place. A node counts against `max_parallel` until it has been released and is Ready.
    Rolling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantNames, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnTimeout {
    Fail,
    /// Pauses the drain. After a resume every node has its whole timeout again.
    Pause,
    /// Deletes what remains, past any budget. For admins only.
    Force,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnFailure {
    KeepCordon,
    Uncordon,
}

/// What to do if an active drain holds one of the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnConflict {
    Fail,
    /// Answers with that drain, if it has the same nodes.
    Attach,
    /// Takes the nodes from it, and skips the cluster's cap. For admins only.
    TakeOver,
}

/// Whether a Deployment's pod is kept serving until its replacement is Available.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReplaceFirst {
    /// Wherever that is safe.
    Auto,
    /// Also under a budget that forbids every eviction.
    Always,
    Never,
}

/// What is done with a pod. Where several classes apply, the action that is later in this list wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PodAction {
    Evict,
    Wait,
    Leave,
    Refuse,
}
