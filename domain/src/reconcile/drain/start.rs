//! Resumes a drain, and starts its queued nodes.

use crate::{
    blocker::Cause,
    decision::{Decision, DrainContext, Until, Wait},
    drain::{
        DesiredState, Drain, DrainState, NodeIndex, NodePhase, NodeSet,
        event::{DrainEvent, Event, NodeEvent},
    },
    gates,
};

pub fn report_unreachable_cluster(ctx: &DrainContext<'_>) -> Decision {
    if ctx.snapshot.is_current() {
        return Decision::nothing();
    }
    let problem = ctx
        .snapshot
        .problem()
        .map(|message| Cause::ClusterUnreachable { message: message.into() });
    // Nothing shows that the earlier waits have ended, so their blockers stay and keep their age.
    let stays = |cause: &&Cause| match cause {
        // Until a new leader has tried to read the cluster, it keeps what the last one found.
        Cause::ClusterUnreachable { .. } => problem.is_none(),
        Cause::Paused {} | Cause::DrainsBlockEachOther { .. } => false,
        _ => ctx.drain.desired_state == DesiredState::Run,
    };
    let earlier = ctx.drain.blockers.iter().map(|blocker| &blocker.cause).filter(stays);
    earlier
        .chain(&problem)
        .fold(Decision::nothing(), |decision, cause| decision.wait(Wait::new(cause.clone(), Until::NodeChanges)))
}

pub fn resume_if_asked(ctx: &DrainContext<'_>) -> Decision {
    match (ctx.drain.state, ctx.drain.desired_state) {
        (DrainState::Paused, DesiredState::Run) => Event::Drain(DrainEvent::Resumed {}).into(),
        (DrainState::Paused, DesiredState::Pause) => Wait::new(Cause::Paused {}, Until::NodeChanges).into(),
        _ => Decision::nothing(),
    }
}

/// The first queued node, preferring one whose `one_at_a_time_by` label has the value of the nodes that are out.
pub fn next_node(drain: &Drain) -> Option<NodeIndex> {
    let out = drain.nodes_in(drain.out_of_service()).next();
    let beside_others = out.and_then(|out| drain.first_queued_with(&out.target.topology));
    beside_others.or(drain.set(NodeSet::Queued).get_min().copied())
}

pub fn start_if_allowed(ctx: &DrainContext<'_>, index: NodeIndex) -> Decision {
    let node = ctx.drain.node(index);
    if let Err(wait) = gates::start_node(ctx, node) {
        return wait.into();
    }
    let is_first = ctx.drain.state == DrainState::Queued;
    Decision::nothing()
        .record(is_first.then_some(Event::Drain(DrainEvent::DrainStarted {})))
        .record(Event::Node(node.target.name.clone(), NodeEvent::NodePhaseChanged { phase: NodePhase::Cordoning }))
}
