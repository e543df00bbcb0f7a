//! The successor of a pod that tolerates the cordon may be bound to this very node. The node is not done until that has
//! had `settle` to happen, so that the result can name it.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    rules::PodReason,
    snapshot::Node,
};

pub fn have_had_time(ctx: &NodeContext<'_>, _: &Node) -> Result<(), Wait> {
    let tolerating = ctx.state.records().filter(|record| record.found.verdict.reason == PodReason::Tolerating);
    match tolerating.filter_map(|record| record.gone_at).max().map(|time| time + ctx.request.settle) {
        Some(settled) if ctx.now < settled => Err(Wait::new(Cause::Settling {}, Until::Time(settled))),
        _ => Ok(()),
    }
}
