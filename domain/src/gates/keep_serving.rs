//! `keep_serving`: a workload that no budget covers keeps a share of its replicas Ready, and a StatefulSet all but one.
//! Under a budget, a StatefulSet of three or more still keeps its majority.

use crate::{
    amount::Percent,
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    gates::{allowance, replacement},
    snapshot::{Node, OwnerKind, Pod, PodPhase, Workload},
};

pub fn enough_remain(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    // A detached pod has its replacement by now, so its workload loses nothing.
    if pod.phase != PodPhase::Running || !pod.is_serving() || pod.detached().is_some() {
        return Ok(());
    }
    let Some(workload) = ctx.snapshot.workload_of(pod) else { return Ok(()) };
    let needed = needed(ctx, workload, pod);
    if needed == 0 {
        return Ok(());
    }
    let remaining = ctx.counts().reliable_without(workload, pod);
    if remaining >= needed || remaining + members_that_need_node(ctx, workload, node) >= needed {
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

/// How many Ready pods the workload has to keep.
fn needed(ctx: &NodeContext<'_>, workload: &Workload, pod: &Pod) -> usize {
    let share = ctx.request.share_to_keep();
    let has_budget = ctx.snapshot.budgets_of(pod).next().is_some();
    match (workload.id.kind, has_budget) {
        _ if share == Percent::NONE => 0,
        // Even a lax budget must not cost the members their quorum.
        (OwnerKind::StatefulSet, true) if workload.replicas >= 3 => workload.replicas / 2 + 1,
        (_, true) => 0,
        (OwnerKind::StatefulSet, false) => workload.replicas.saturating_sub(1),
        (_, false) => share.of(workload.replicas),
    }
}

/// The members of a StatefulSet that are Pending, and can run only on `node`. Waiting for them would never end.
fn members_that_need_node(ctx: &NodeContext<'_>, workload: &Workload, node: &Node) -> usize {
    if workload.id.kind != OwnerKind::StatefulSet {
        return 0;
    }
    let needs_node = |pod: &&Pod| {
        pod.node.is_none()
            && (pod.affinity.pins_to(node) || ctx.snapshot.volumes_of(pod).any(|volume| volume.affinity.pins_to(node)))
    };
    let unready = ctx
        .snapshot
        .group(&workload.id.uid)
        .unready
        .iter()
        .filter_map(|uid| ctx.snapshot.pod(uid));
    unready.filter(needs_node).count()
}
