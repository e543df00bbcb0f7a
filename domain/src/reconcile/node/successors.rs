//! A successor is a pod that came back past the cordon, in place of an evicted pod. It stays, because its own eviction
//! would only bring the next one.

use crate::{
    decision::{Decision, NodeContext, Until, Wait},
    drain::{
        NodePhase, NodeState, PodRecord,
        event::{Event, Found, PodEvent, WarningCode},
    },
    names::PodRef,
    request::PodAction,
    rules::{PodReason, Verdict},
    snapshot::{Node, Pod},
};

/// One that somebody has deleted is waited for, as any pod is that is shutting down.
pub fn is_successor(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    !pod.is_terminating() && passes_cordon(ctx, node, pod) && has_predecessor(ctx.state, pod)
}

/// The scheduler favours a node that has been emptied, so the successor of a pod from any node of the drain may land
/// on one that is done. The result has to name it.
pub fn record_on_done_node(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    let is_new = ctx.record(pod).is_none() && pod.is_live() && pod.tolerates_cordon();
    let follows_a_move = || ctx.drain.indexes().any(|index| has_predecessor(ctx.drain.node(index), pod));
    if !is_new || ctx.rules().judge(pod, node).action == PodAction::Leave {
        return Decision::nothing();
    }
    if !follows_a_move() {
        // A move on another node can change that, and does not requeue this one.
        return Wait::unreported(Until::NextPoll).into();
    }
    let found = Found::of(ctx.snapshot, pod, Verdict::leave(PodReason::Successor));
    Decision::from(ctx.pod_event(&pod.id, PodEvent::PodFound(found))).record(warning(ctx, &pod.id))
}

/// Whether the node is done and still cordoned, in a drain that may yet move pods from other nodes.
pub fn may_land_on_done_node(ctx: &NodeContext<'_>, node: &Node) -> bool {
    ctx.state.phase == NodePhase::Done
        && ctx.state.is_at_rest()
        && !ctx.drain.state.has_ended()
        && node.marks.is_cordoned_by(ctx.drain.id)
}

/// A pod that a scheduler bound late is no successor: the cordon keeps its replacement away.
fn passes_cordon(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    pod.skipped_scheduler || ctx.rules().comes_back(pod, node)
}

fn has_predecessor(node: &NodeState, pod: &Pod) -> bool {
    node.records().any(|record| record.move_has_begun() && takes_place_of(pod, record))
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
        .map(|record| warning(ctx, &record.pod))
}

fn warning(ctx: &NodeContext<'_>, pod: &PodRef) -> Event {
    let message = format!(
        "Pod {pod} came back in place of an evicted pod, and still runs on the node. It stops when the node is switched off"
    );
    ctx.warning(WarningCode::SuccessorLeft, message)
}
