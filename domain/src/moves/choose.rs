//! Chooses how each pod moves.

use crate::{
    blocker::Cause,
    decision::{Decision, NodeContext, Until, Wait},
    drain::event::WarningCode,
    gates::{self, Disruption, Permit, leader, replacement, terminating},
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
    if leader::hand_over_time(ctx, node, pod).is_some_and(|time| time <= ctx.now) {
        match gates::disrupt_pod(ctx, node, pod, Disruption::EvictLeader) {
            Ok(permit) => return evict_leader(ctx, &permit),
            // Its replacement is no longer what a detached leader waits for.
            Err(held) if pod.detachment.is_some() => {
                return Decision::from(held).wait(Wait::unreported(Until::NextPoll));
            }
            Err(_) => {}
        }
    }
    // Neither a Lease's renewal nor a change of another node requeues this one.
    let has_to_poll = ctx.snapshot.leases_naming(pod).next().is_some()
        || (ctx.request.mode == Mode::Rolling && wait.until == Until::MorePodsReady);
    let decision = match wait.cause() {
        Some(Cause::NoRoom { .. }) => placeholder::ask_for_room(ctx, node, pod, wait),
        _ if wait.until == Until::MorePodsReady => make_room(ctx, node, pod, wait),
        _ => wait.into(),
    };
    decision.wait(has_to_poll.then(|| Wait::unreported(Until::NextPoll)))
}

/// The history has to say why a workload's only Ready pod went.
fn evict_leader(ctx: &NodeContext<'_>, permit: &Permit<'_>) -> Decision {
    let (pod, decision) = (permit.pod(), evict::request(ctx, permit));
    let is_first = decision.makes_call() && ctx.record(pod).is_some_and(|record| record.asked_at.is_none());
    let message = format!(
        "Pod {} is evicted with no other pod Ready, because it holds the Lease that its standby seems to wait for",
        pod.id
    );
    decision.record(is_first.then(|| ctx.warning(WarningCode::LeaseHolder, message)))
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
