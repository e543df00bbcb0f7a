//! In which order a node's pods get their turn at an allowance.

use crate::snapshot::{OwnerKind, Pod};

/// Moves that have begun come first. StatefulSets come next, because their chains of moves are the longest.
pub fn sort_pods(pods: &mut [&Pod], move_has_begun: impl Fn(&Pod) -> bool) {
    let is_stateful = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
    pods.sort_by_cached_key(|pod| (!move_has_begun(pod), !is_stateful(pod), &pod.id));
}
