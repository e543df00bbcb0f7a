//! Chooses how each pod moves.

use crate::{
    blocker::Cause,
    decision::{Decision, NodeContext, Until, Wait},
    gates::{self, Disruption, replacement, terminating},
    moves::{evict, force, replace_first},
    snapshot::{Node, Pod},
};

/// The next step for a pod that still keeps its node from being done.
pub fn next(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if force::is_named(ctx, pod) && !terminating::is_leaving(ctx, pod) {
        return Decision::nothing();
    }
    if ctx.state.forced {
        return force::delete(ctx, node, pod, Disruption::ForceNode);
    }
    match gates::disrupt_pod(ctx, node, pod, Disruption::Evict) {
        Ok(permit) => evict::request(ctx, &permit),
        Err(wait) if wait.until == Until::MorePodsReady => make_room(ctx, node, pod, wait),
        Err(wait) => wait.into(),
    }
}

/// The pod's workload cannot spare it. A replacement may change that, or the workload's operator.
fn make_room(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, wait: Wait) -> Decision {
    if let (None, Ok(deployment)) = (&pod.detachment, replacement::deployment(ctx, node, pod)) {
        return match gates::disrupt_pod(ctx, node, pod, Disruption::Detach) {
            Ok(permit) => replace_first::detach(ctx, &permit, deployment),
            // An earlier eviction's failure no longer matters, because the pod is now to be detached.
            Err(detach_wait) => Decision::from(wait.with_refusal(None)).wait(detach_wait),
        };
    }
    if !matches!(wait.cause(), Some(Cause::BudgetNeverAllows { .. })) {
        return wait.into();
    }
    match gates::disrupt_pod(ctx, node, pod, Disruption::Signal) {
        Ok(permit) => evict::signal(ctx, &permit).wait(wait),
        Err(signal_wait) => Decision::from(wait).wait(signal_wait),
    }
}
