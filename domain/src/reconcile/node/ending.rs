//! Every reason for a node to end other than `done`, and a rolling drain's wait for an ended node.

use crate::{
    blocker::Cause,
    call::Inspection,
    decision::{Decision, NodeContext, Until, Wait},
    drain::{
        DesiredState, NodePhase, NodeSet, Outcome, Ownership,
        event::{Event, NodeEvent, PodEvent},
    },
    reconcile::node::{fresh_read, timeout},
    request::OnConflict,
    snapshot::Node,
};

/// Keeps the node's [`Ownership`] in step with its `ebbtide/drain` annotation.
pub fn follow_annotation(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    let state = ctx.state;
    let is_returned = state.phase.awaits_release() && node.marks.is_marked_by(ctx.drain.id);
    if !state.is_held() && !is_returned {
        return Decision::nothing();
    }
    match (node.marks.annotation, state.ownership) {
        (Some(ours), ownership) if ours.drain == ctx.drain.id => {
            let is_new = ownership != Ownership::Marked(ours.owned);
            Decision::nothing().record(is_new.then(|| ctx.node_event(NodeEvent::NodeMarked(ours.owned))))
        }
        // Both installations accepted their request before either had marked the node.
        (Some(other), Ownership::Unmarked) if state.is_in_progress() && is_off_limits(ctx, node) => {
            let reason = format!(
                "drain {} of another installation has the node; release it there, or take it over",
                other.drain
            );
            ending(ctx, Outcome::Failed, reason).into()
        }
        // Before this drain has marked the node, the annotation may only be what an ended drain left.
        (Some(other), Ownership::Unmarked) if ctx.next_owner != Some(other.drain) => Decision::nothing(),
        (Some(other), _) => {
            let reason = format!("drain {} took the node over", other.drain);
            Decision::from(ctx.node_event(NodeEvent::NodeHandedOver { to: other.drain }))
                .record(state.is_in_progress().then(|| ending(ctx, Outcome::Cancelled, reason)))
        }
        (None, _) if state.phase == NodePhase::Done && state.is_at_rest() && ctx.is_rolling() => {
            ending_by_hand(ctx, Outcome::Released).into()
        }
        (None, Ownership::Marked(_)) if state.is_in_progress() => ending_by_hand(ctx, Outcome::Cancelled).into(),
        (None, _) => Decision::nothing(),
    }
}

fn is_off_limits(ctx: &NodeContext<'_>, node: &Node) -> bool {
    node.marks.foreign_drain(ctx.policy.installation).is_some() && ctx.request.on_conflict != OnConflict::TakeOver
}

/// `node` is None while the node cannot be seen.
pub fn end_if_needed(ctx: &NodeContext<'_>, node: Option<&Node>) -> Decision {
    let state = ctx.state;
    if !state.is_in_progress() {
        return Decision::nothing();
    }
    if ctx.drain.desired_state == DesiredState::Cancel {
        return ending(ctx, Outcome::Cancelled, "the drain was cancelled".into()).into();
    }
    if state.phase == NodePhase::Queued && ctx.drain.is_halted() {
        return ending(ctx, Outcome::Cancelled, "the drain stopped after a failure".into()).into();
    }
    if node.is_some()
        && state.phase != NodePhase::Cordoning
        && state.remaining.refused > 0
        && let Some(record) = state.records().find(|record| record.is_refused())
    {
        let class = record.found.verdict.reason;
        let reason =
            format!("pod {} turned up, and {}; set {} to say what to do", record.pod, class.explain(), class.field());
        return ending(ctx, Outcome::Failed, reason).into();
    }
    timeout::act_if_expired(ctx)
}

/// For a node that the snapshot lacks. The watch may only be behind the read that the request was checked against.
pub fn confirm_gone(ctx: &NodeContext<'_>) -> Decision {
    let state = ctx.state;
    let matters = !state.is_at_rest() || (state.phase.awaits_release() && ctx.is_rolling());
    if !matters || !ctx.snapshot.is_current() || ctx.attempts().any_in_flight() {
        return Decision::nothing();
    }
    let lacks_node = |read: &Inspection| read.node.as_ref().is_none_or(|node| node.uid != state.target.uid);
    if !fresh_read::latest(ctx).is_some_and(lacks_node) {
        return fresh_read::request(ctx);
    }
    let pods = state.records().filter(|record| record.remains()).map(|record| {
        let event = match ctx.snapshot.pod(&record.pod.uid) {
            Some(pod) => PodEvent::PodUnconfirmed { finalizers: pod.finalizers.to_vec() },
            None => PodEvent::PodGone {},
        };
        ctx.pod_event(&record.pod, event)
    });
    Decision::nothing().record_all(pods).record(ctx.phase_event(NodePhase::Gone))
}

/// In a rolling drain, an ended node counts against `max_parallel` until it has been released and is Ready.
pub fn await_return(ctx: &NodeContext<'_>, node: Option<&Node>) -> Decision {
    if !ctx.is_rolling() || !ctx.drain.set(NodeSet::Out).contains(&ctx.index) {
        return Decision::nothing();
    }
    let cause = match ctx.state.phase {
        NodePhase::Done => Cause::AwaitingRelease {},
        NodePhase::Failed => Cause::FailedNodeOut {},
        _ if !ctx.snapshot.is_current() => return Decision::nothing(),
        _ if node.is_none_or(|node| node.ready) => return ctx.node_event(NodeEvent::NodeReturned {}).into(),
        _ => Cause::NodeNotReady {},
    };
    Wait::new(cause, Until::NodeChanges).into()
}

fn ending(ctx: &NodeContext<'_>, outcome: Outcome, reason: String) -> Event {
    ctx.node_event(NodeEvent::NodeEnding { outcome, reason, by_hand: false })
}

fn ending_by_hand(ctx: &NodeContext<'_>, outcome: Outcome) -> Event {
    let reason = "its annotation ebbtide/drain was removed".into();
    ctx.node_event(NodeEvent::NodeEnding { outcome, reason, by_hand: true })
}
