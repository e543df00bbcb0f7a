//! What Ebbtide writes on a pod that it replaces first.

use serde::{Deserialize, Serialize};

use crate::names::{DrainId, Name};

pub const HASH_LABEL: &str = "pod-template-hash";
pub const DETACHED_KEY: &str = "ebbtide/detached";
pub const OPT_OUT_KEY: &str = "ebbtide/replace-first";

/// The value of the `ebbtide/detached` annotation: all that is needed to finish the move or to undo it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DetachAnnotation {
    pub drain: DrainId,
    /// The label that was removed.
    #[serde(rename = "pod-template-hash")]
    pub hash: Name,
    /// The Deployment's replicas at the time.
    pub replicas: usize,
    /// How many of its pods served at the time. Once as many others are Available, this one has been replaced.
    pub serving: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DetachStage {
    /// Its Deployment is its controller, and its ReplicaSet has started another.
    Detached,
    /// It has its label back, and no ReplicaSet has adopted it yet.
    Offered,
    /// A ReplicaSet has it again, and only Ebbtide's reference and annotation are left.
    Adopted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detachment {
    pub note: DetachAnnotation,
    pub stage: DetachStage,
}
