//! A successor is a pod that came back past the cordon, in place of an evicted pod. It stays, because its own eviction
//! would only bring the next one.

use crate::{
    decision::NodeContext,
    drain::{
        PodRecord,
        event::{Event, WarningCode},
    },
    rules::PodReason,
    snapshot::{Node, Pod},
};

/// A pod that a scheduler bound late is no successor: the cordon keeps its replacement away.
pub fn is_successor(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    (pod.skipped_scheduler || ctx.rules().comes_back(pod, node))
        && ctx.state.records().any(|record| record.was_asked() && takes_place_of(pod, record))
}

/// Controllers are compared by name, because some operators create the pod's controller again with the pod.
fn takes_place_of(pod: &Pod, earlier: &PodRecord) -> bool {
    let has_same_controller = match (&pod.owner, &earlier.found.owner) {
        (Some(ours), Some(theirs)) => ours.kind == theirs.kind && ours.name == theirs.name,
        _ => false,
    };
    pod.id.namespace == earlier.pod.namespace && (has_same_controller || pod.id.name == earlier.pod.name)
}

/// A warning for each successor that still runs on the node.
pub fn warnings(ctx: &NodeContext<'_>) -> impl Iterator<Item = Event> {
    ctx.state
        .records()
        .filter(|record| record.found.verdict.reason == PodReason::Successor)
        .filter(|record| ctx.snapshot.pod(&record.pod.uid).is_some_and(Pod::is_live))
        .map(|record| {
            let message = format!(
                "Pod {} came back in place of an evicted pod, and still runs on the node. It stops when the node is \
                 switched off",
                record.pod
            );
            ctx.warning(WarningCode::SuccessorLeft, message)
        })
}
