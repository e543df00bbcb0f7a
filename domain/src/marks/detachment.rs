//! What Ebbtide writes on a pod that it replaces first.

use serde::{Deserialize, Serialize};

use crate::names::{DrainId, InstallationId, Name};

pub const HASH_LABEL: &str = "pod-template-hash";
pub const DETACHED_KEY: &str = "ebbtide/detached";
pub const OPT_OUT_KEY: &str = "ebbtide/replace-first";

/// The value of the `ebbtide/detached` annotation: all that is needed to finish the move or to undo it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DetachAnnotation {
    pub drain: DrainId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<InstallationId>,
    /// The label that was removed.
    #[serde(rename = "pod-template-hash")]
    pub hash: Name,
    /// The Deployment's replicas when the pod was detached.
    pub replicas: usize,
    /// How many of the Deployment's pods served then. Once as many others are Available, this pod has been replaced.
    pub serving: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DetachStage {
    /// The Deployment is the pod's controller, and the ReplicaSet starts another pod.
    Detached,
    /// The pod has its label back, and no ReplicaSet has adopted it yet.
    Offered,
    /// A ReplicaSet has the pod again, and only Ebbtide's reference and annotation are left.
    Adopted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detachment {
    pub annotation: DetachAnnotation,
    pub stage: DetachStage,
}
