//! The fields of a request that are one of a few words.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// For replacing a pool: each pod moves once, and a node's slot is free when it is done.
    Retire,
    /// For patching in place: a node's slot is free when it has been released and is Ready.
    Rolling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnTimeout {
    Fail,
    /// Pauses the drain. After a resume every node has its whole timeout again.
    Pause,
    /// Deletes what remains, past any budget. For admins only.
    Force,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    KeepCordon,
    Uncordon,
}

/// What to do if an active drain holds one of the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    Fail,
    /// Answers with that drain, if it has the same nodes.
    Attach,
    /// Takes the nodes from it, and skips the cluster's cap. For admins only.
    TakeOver,
}

/// Whether a Deployment's pod is kept serving until its replacement is Available.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplaceFirst {
    /// Wherever that is safe.
    Auto,
    /// Also under a budget that forbids every eviction.
    Always,
    Never,
}

/// What is done with a pod. Where several classes apply, the later one in this list wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PodAction {
    Evict,
    Wait,
    Leave,
    Refuse,
}

/// What is done with each class of pod that needs a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PodPolicy {
    /// Pods that tolerate the cordon, and so would come straight back.
    pub tolerating: PodAction,
    /// Pods whose annotations or labels ask not to be disrupted.
    pub protected: PodAction,
    /// Pods with no controller, which nothing would recreate.
    pub unreplicated: PodAction,
    /// Pods of a controller that is not built into Kubernetes.
    pub custom_controller: PodAction,
    /// Pods of a Job.
    pub job: PodAction,
    /// Pods with an `emptyDir` on disk.
    pub local_storage: PodAction,
    /// Pods with a claim whose volume exists on this node only: `refuse` by default, `evict` if rolling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_volume: Option<PodAction>,
}

impl Default for PodPolicy {
    fn default() -> Self {
        Self {
            tolerating: PodAction::Leave,
            protected: PodAction::Wait,
            unreplicated: PodAction::Refuse,
            custom_controller: PodAction::Evict,
            job: PodAction::Evict,
            local_storage: PodAction::Refuse,
            local_volume: None,
        }
    }
}
