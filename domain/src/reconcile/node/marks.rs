//! Puts a drain's marks on a node: the annotation, the queued taint, the cordon and the load balancer label.

use crate::{
    call::{Operation, Verb},
    decision::{Decision, NewCall, NodeContext, Until, Wait, version_of},
    drain::{NodePhase, event::NodeEvent},
    marks::Marks,
    request::Mode,
    snapshot::{Node, TaintEffect},
};

pub fn set_for_phase(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    let decision = set(ctx, node, for_phase(ctx, node));
    let was_lifted = !matches!(ctx.state.phase, NodePhase::Queued | NodePhase::Cordoning) && !node.marks.cordoned;
    let is_first_try = decision.makes_call() && ctx.attempts().failures(&node.uid, Verb::Mark) == 0;
    decision.record((was_lifted && is_first_try).then(|| ctx.node_event(NodeEvent::CordonRestored {})))
}

/// The marks that a queued or draining node should have.
pub fn for_phase(ctx: &NodeContext<'_>, node: &Node) -> Marks {
    let drain = ctx.drain.id;
    let found = if ctx.is_left_by_other { node.marks.clone().borrowed() } else { node.marks.clone() };
    let marks = match (ctx.state.phase, ctx.request.mode) {
        // A drain that waits for its start has no pods to keep away.
        (NodePhase::Queued, Mode::Retire) if ctx.drain.started_at.is_none() => return node.marks.clone(),
        // A taint would also keep DaemonSets' pods away, and an autoscaler would expect it on the group's new nodes.
        (NodePhase::Queued, Mode::Retire) => found.cordoned_for(drain),
        // Some node has to take the pods, and in a rolling drain every node gets its turn.
        (NodePhase::Queued, Mode::Rolling) => found.queued_for(drain, TaintEffect::PreferNoSchedule),
        _ if serves_balancer(ctx, node) => found.cordoned_for(drain),
        _ => found.cordoned_for(drain).out_of_balancers(),
    };
    marks.signed_by(ctx.policy.installation)
}

/// Patches the node, unless it has `marks` already.
pub fn set(ctx: &NodeContext<'_>, node: &Node, marks: Marks) -> Decision {
    if node.marks == marks {
        return Decision::nothing().wait(is_in_doubt(ctx, node).then(|| Wait::unreported(Until::NextPoll)));
    }
    let seen = version_of(&node.version);
    let decision = Decision::nothing().wait(ctx.refusal_wait(&node.uid, Verb::Mark));
    match ctx.retry_wait(&node.uid, Verb::Mark, &seen) {
        Some(wait) => decision.wait(wait),
        None => {
            let operation = Operation::Mark { node: Box::new(node.clone()), marks };
            decision.call(NewCall::change(&node.uid, Verb::Mark, seen, operation))
        }
    }
}

/// Whether the node has `marks`, and no earlier patch can still change that.
pub fn has_marks(ctx: &NodeContext<'_>, node: &Node, marks: &Marks) -> bool {
    node.marks == *marks && !is_in_doubt(ctx, node)
}

/// Whether taking the node out of the load balancers would cut off a pod that still serves.
pub fn serves_balancer(ctx: &NodeContext<'_>, node: &Node) -> bool {
    node.marks.balancer_label.is_none()
        && ctx.snapshot.pods_on(&node.name).any(|pod| ctx.snapshot.is_local_backend(pod))
}

fn is_in_doubt(ctx: &NodeContext<'_>, node: &Node) -> bool {
    ctx.attempts().is_in_doubt(&node.uid, Verb::Mark, &version_of(&node.version), ctx.now)
}
