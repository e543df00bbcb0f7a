//! The server's cap on the nodes being drained in one cluster, across all drains.

use crate::{
    blocker::Cause,
    decision::{DrainContext, Until, Wait},
    drain::NodeState,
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
