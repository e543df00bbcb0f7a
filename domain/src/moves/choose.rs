//! Chooses how each pod moves.

use crate::{
    blocker::Cause,
    decision::{Decision, NodeContext, Until, Wait},
    gates::{self, Disruption, leader, replacement, terminating},
    moves::{evict, force, placeholder, replace_first, shorten},
    request::Mode,
    snapshot::{Node, Pod},
};

/// The next step for a pod that still keeps its node from being done.
pub fn next(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if terminating::is_leaving(ctx, pod) {
        return shorten::next(ctx, node, pod);
    }
    match force::disruption(ctx, pod) {
        Some(Disruption::ForcePod) => return Decision::nothing(),
        Some(disruption) => return force::delete(ctx, node, pod, disruption),
        None => {}
    }
    let wait = match gates::disrupt_pod(ctx, node, pod, Disruption::Evict) {
        Ok(permit) => return evict::request(ctx, &permit),
        Err(wait) => wait,
    };
    let hand_over_time = leader::hand_over_time(ctx, node, pod);
    if hand_over_time.is_some_and(|time| time <= ctx.now)
        && let Ok(permit) = gates::disrupt_pod(ctx, node, pod, Disruption::EvictLeader)
    {
        return evict::request(ctx, &permit);
    }
    // These depend on other nodes, whose changes do not requeue this one.
    let depends_on_nodes =
        hand_over_time.is_some() || (ctx.request.mode == Mode::Rolling && wait.until == Until::MorePodsReady);
    let decision = match wait.cause() {
        Some(Cause::NoRoom { .. }) => placeholder::ask_for_room(ctx, node, pod, wait),
        _ if wait.until == Until::MorePodsReady => make_room(ctx, node, pod, wait),
        _ => wait.into(),
    };
    decision.wait(depends_on_nodes.then(|| Wait::unreported(Until::NextPoll)))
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
        Ok(permit) => evict::repeat_slowly(ctx, &permit).wait(wait),
        Err(signal_wait) => Decision::from(wait).wait(signal_wait),
    }
}
