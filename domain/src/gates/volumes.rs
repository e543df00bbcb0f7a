//! A node is not done while the volumes of its evicted pods are still attached to it, up to `detach_timeout`.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    drain::{PodRecord, PodState},
    duration::Duration,
    names::Name,
    rules::PodReason,
    snapshot::Node,
};

const USUAL_DETACH: Duration = Duration::minutes(1);

pub fn have_detached(ctx: &NodeContext<'_>, node: &Node) -> Result<(), Wait> {
    let deadline = ctx.state.since + ctx.request.detach_timeout;
    let volumes = still_attached(ctx, node);
    // A forced node has already used up its time.
    if volumes.is_empty() || ctx.state.forced || ctx.now >= deadline {
        return Ok(());
    }
    Err(Wait::new(Cause::VolumesAttached { volumes }, Until::Time(deadline))
        .expected_by(ctx.state.since + USUAL_DETACH))
}

/// The attached volumes of the pods that have gone. A volume that a remaining pod also uses will never detach.
pub fn still_attached(ctx: &NodeContext<'_>, node: &Node) -> Vec<Name> {
    let stays =
        |record: &PodRecord| record.state() == PodState::Left && record.found.verdict.reason != PodReason::Finished;
    let should_detach = |volume: &&Name| {
        let users = || ctx.state.records().filter(|record| record.found.volumes.contains(volume));
        users().next().is_some() && !users().any(stays)
    };
    let mut volumes: Vec<Name> = ctx.snapshot.attached_volumes(&node.name).filter(should_detach).cloned().collect();
    volumes.sort();
    volumes
}
