//! What makes a pod one of Ebbtide's placeholders.

use crate::names::{DrainId, Uid};

/// A placeholder's label. Its value is the UID of the pod that the placeholder keeps room for.
pub const PLACEHOLDER_LABEL: &str = "ebbtide/placeholder-for";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placeholder {
    pub drain: DrainId,
    pub pod: Uid,
}
