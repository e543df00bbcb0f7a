//! The server's cap on the nodes being drained in one cluster, across all drains.

use crate::{
    blocker::Cause,
    decision::{DrainContext, Until, Wait},
    drain::{Drain, NodeSet, NodeState},
    request::OnConflict,
};

pub fn has_room(ctx: &DrainContext<'_>, _: &NodeState) -> Result<(), Wait> {
    let cap = ctx.policy.most_draining;
    let draining = ctx.draining_elsewhere + ctx.drain.progress.nodes.draining;
    if draining < cap || ctx.drain.request.on_conflict == OnConflict::TakeOver {
        return Ok(());
    }
    Err(Wait::new(Cause::ClusterBusy { cap }, Until::NodeChanges))
}

/// How much of the cap `drain` takes from the other drains. A node that it is yielding takes none, because the next
/// owner has to start before it can take the node over.
pub fn used_by(drain: &Drain) -> usize {
    let is_yielding =
        |node: &&NodeState| node.blockers.iter().any(|blocker| matches!(blocker.cause, Cause::YieldingToDrain { .. }));
    drain.progress.nodes.draining - drain.nodes_in(NodeSet::Draining).filter(is_yielding).count()
}
