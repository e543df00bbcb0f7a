//! A cordoned node's way from `cordoning` to `done`.

use crate::{
    call::Inspection,
    decision::{Decision, NodeContext, Until, Wait},
    drain::{
        NodePhase, PodState, RemainingPods,
        event::{Event, NodeEvent, WarningCode},
    },
    gates::{self, delay, volumes},
    names::some_of,
    reconcile::node::{fresh_read, marks, successors},
    snapshot::Node,
};

/// Enters the next phase, if it is time for that.
pub fn advance(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    use NodePhase::*;
    let RemainingPods { non_critical, critical, refused } = ctx.state.remaining;
    let next = match (ctx.state.phase, non_critical, critical) {
        (Cordoning, ..) => DelayWait,
        // The next reconcile fails the node for that pod.
        _ if refused > 0 => return Wait::unreported(Until::Time(ctx.now)).into(),
        (DelayWait, ..) => return end_delay(ctx, node),
        (EvictingCritical | Finishing, 1.., _) => EvictingNonCritical,
        (EvictingNonCritical, 0, _) | (Finishing, 0, 1..) => EvictingCritical,
        (EvictingCritical, 0, 0) => Finishing,
        (Finishing, ..) => return finish(ctx, node),
        _ => return Decision::nothing(),
    };
    ctx.phase_event(next).into()
}

fn end_delay(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    let next = ctx.phase_event(NodePhase::EvictingNonCritical);
    if ctx.state.forced {
        return next.into();
    }
    if let Err(wait) = delay::of_node(ctx, node) {
        return wait.into();
    }
    let annotations = ctx.rules().delay_annotations(node).to_vec();
    let timed_out = (!annotations.is_empty()).then(|| ctx.node_event(NodeEvent::DelayTimedOut { annotations }));
    Decision::nothing().record(timed_out).record(next)
}

fn finish(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    if !marks::has_marks(ctx, node, &marks::for_phase(ctx, node)) {
        return Decision::nothing();
    }
    if let Err(waits) = gates::finish_node(ctx, node) {
        return Decision { waits, ..Decision::nothing() };
    }
    if !fresh_read::latest(ctx).is_some_and(|read| shows_drained(ctx, read)) {
        return fresh_read::request(ctx);
    }
    Decision::nothing()
        .record_all(warnings_at_finish(ctx, node))
        .record(ctx.phase_event(NodePhase::Done))
        // Requeue now. Otherwise this node's scratch state stays in memory until its timeout.
        .wait(Wait::unreported(Until::Time(ctx.now)))
}

fn shows_drained(ctx: &NodeContext<'_>, Inspection { node, pods }: &Inspection) -> bool {
    let is_cordoned = node
        .as_ref()
        .is_some_and(|node| node.uid == ctx.state.target.uid && node.marks.is_cordoned_by(ctx.drain.id));
    let mut states = pods
        .iter()
        .filter(|pod| pod.placeholder.is_none())
        .map(|pod| ctx.record(pod).map(|record| record.state()));
    is_cordoned && states.all(|state| matches!(state, Some(PodState::Left | PodState::Unconfirmed)))
}

/// What the node stopped waiting for, or could not do.
fn warnings_at_finish(ctx: &NodeContext<'_>, node: &Node) -> Vec<Event> {
    let mut warnings: Vec<Event> = successors::warnings(ctx).collect();
    let annotations = ctx.rules().delay_annotations(node);
    if !annotations.is_empty() {
        let message = format!("The annotation {} outlasted delay_timeout", some_of(annotations));
        warnings.push(ctx.warning(WarningCode::DelayAnnotation, message));
    }
    let volumes = volumes::still_attached(ctx, node);
    if !volumes.is_empty() {
        let message = format!("The volume {} is still attached", some_of(volumes));
        warnings.push(ctx.warning(WarningCode::VolumesAttached, message));
    }
    if marks::serves_balancer(ctx, node) {
        let message = "The node stays in the load balancers: a pod that was left on it serves a Service with \
                       externalTrafficPolicy Local";
        warnings.push(ctx.warning(WarningCode::BalancerLabelWithheld, message));
    }
    warnings
}
