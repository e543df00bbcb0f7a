//! What makes a pod one of Ebbtide's placeholders.

use crate::names::{DrainId, InstallationId, Uid};

/// A placeholder's label. Its value is the UID of the pod that the placeholder keeps room for.
pub const PLACEHOLDER_LABEL: &str = "ebbtide/placeholder-for";
pub const INSTALLATION_LABEL: &str = "ebbtide/installation";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placeholder {
    pub drain: DrainId,
    pub installation: Option<InstallationId>,
    pub pod: Uid,
}
