//! `keep_serving`: a workload that no budget covers keeps a share of its replicas Ready, and a StatefulSet all but one.

use crate::{
    amount::Percent,
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    gates::{allowance, replacement},
    snapshot::{Node, OwnerKind, Pod, PodPhase},
};

pub fn enough_remain(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    let share = ctx.request.share_to_keep();
    let is_covered = ctx.snapshot.budgets_of(pod).next().is_some();
    // A detached pod has its replacement by now, so its workload loses nothing.
    if share == Percent::NONE
        || is_covered
        || pod.phase != PodPhase::Running
        || !pod.is_serving()
        || pod.detached().is_some()
    {
        return Ok(());
    }
    let Some(workload) = ctx.snapshot.workload_of(pod) else { return Ok(()) };
    let needed = match workload.id.kind {
        OwnerKind::StatefulSet => workload.replicas.saturating_sub(1),
        _ => share.of(workload.replicas),
    };
    let remaining = ctx.counts().reliable_without(workload, pod);
    if remaining >= needed {
        return Ok(());
    }
    // The outage of a lone replica cannot be avoided unless it can be replaced first.
    if workload.replicas <= 1 && pod.detachment.is_none() && !replacement::is_possible(ctx, node, pod) {
        return Ok(());
    }
    let unready = allowance::unready_of(ctx, workload);
    let cause = Cause::KeepServing { workload: workload.into(), serving: remaining + 1, needed, unready };
    Err(Wait::new(cause, Until::MorePodsReady)
        .with_timeout(allowance::timeout(ctx, pod))
        .with_refusal(allowance::last_refusal(ctx, pod)))
}
