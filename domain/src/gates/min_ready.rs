//! A StatefulSet loses its next pod only once the last one has been Ready for `minReadySeconds`, as in its own rollout.

use crate::{
    amount::Percent,
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    duration::Duration,
    gates::allowance,
    snapshot::{Node, OwnerKind, Pod},
};

pub fn others_are_available(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    let Some(workload) = ctx.snapshot.workload_of(pod) else { return Ok(()) };
    let applies = workload.id.kind == OwnerKind::StatefulSet && workload.min_ready != Duration::ZERO;
    if !applies || !pod.is_serving() || ctx.request.share_to_keep() == Percent::NONE {
        return Ok(());
    }
    let Some(time) = ctx.counts().not_yet_available(workload, pod, ctx.now).max() else { return Ok(()) };
    let cause = Cause::ReplacementPending { workload: None, unready: None };
    // The pod that is waited for may stop being Ready, so the wait polls until its last second.
    let until = if time <= ctx.now + Duration::seconds(1) { Until::Time(time) } else { Until::NextPoll };
    Err(Wait::new(cause, until).with_timeout(allowance::timeout(ctx, pod)))
}
