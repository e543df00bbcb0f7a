//! `keep_serving`: a workload that no budget covers keeps a share of its replicas Ready, and a StatefulSet all but one.
//! Under a budget, a workload still keeps its last pod, and a StatefulSet of three or more its majority. So do the pods
//! of a custom controller that have no budget.

use crate::{
    amount::Percent,
    blocker::{Cause, Unready, WorkloadRef},
    decision::{NodeContext, Until, Wait},
    gates::{allowance, replacement},
    ledger::SMALLEST_QUORUM,
    snapshot::{Node, Owner, OwnerKind, Pod, PodPhase, Workload},
};

/// How many Ready pods would remain, and how many have to.
struct Floor {
    remaining: usize,
    needed: usize,
}

pub fn enough_remain(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    // A detached pod has its replacement by now, so its workload loses nothing.
    let is_exempt = pod.phase != PodPhase::Running || !pod.is_serving() || pod.detached().is_some();
    if is_exempt || ctx.request.share_to_keep() == Percent::NONE {
        return Ok(());
    }
    match (ctx.snapshot.workload_of(pod), pod.custom_controller()) {
        (Some(workload), _) => of_workload(ctx, node, pod, workload),
        (None, Some(controller)) if !has_budget(ctx, pod) => of_custom_controller(ctx, node, pod, controller),
        (None, _) => Ok(()),
    }
}

fn of_workload(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, workload: &Workload) -> Result<(), Wait> {
    let needed = match (workload.id.kind, has_budget(ctx, pod)) {
        // Even a lax budget must not cost the members their quorum.
        (OwnerKind::StatefulSet, true) if workload.replicas >= SMALLEST_QUORUM => majority(workload.replicas),
        // The ReplicaSet of this pod is gone, and a newer one is starting its replacement.
        (_, true) if pod.detachment.is_some() => workload.replicas.min(1),
        // A last pod that can be replaced first is held by the next gate.
        (_, true) => {
            usize::from(workload.replicas > 1 && ctx.counts().is_last(pod) && !replacement::is_possible(ctx, node, pod))
        }
        (OwnerKind::StatefulSet, false) => workload.replicas.saturating_sub(1),
        (_, false) => ctx.request.share_to_keep().of(workload.replicas),
    };
    if needed == 0 {
        return Ok(());
    }
    let floor = Floor { remaining: ctx.counts().reliable_without(workload, pod), needed };
    // The outage of a lone replica cannot be avoided unless it can be replaced first.
    let is_lone = || workload.replicas <= 1 && pod.detachment.is_none() && !replacement::is_possible(ctx, node, pod);
    if floor.holds(ctx, node, pod) || is_lone() {
        return Ok(());
    }
    Err(floor.wait(ctx, pod, workload.into(), allowance::unready_of(ctx, workload)))
}

fn of_custom_controller(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, controller: &Owner) -> Result<(), Wait> {
    let size = ctx.ledger.vacancies.size_of(ctx.snapshot, &controller.uid);
    let Some(replicas) = size.filter(|size| *size >= SMALLEST_QUORUM) else { return Ok(()) };
    let floor =
        Floor { remaining: ctx.counts().others_serving_under(&controller.uid, pod), needed: majority(replicas) };
    if floor.holds(ctx, node, pod) {
        return Ok(());
    }
    let workload = WorkloadRef {
        kind: controller.kind,
        namespace: pod.id.namespace.clone(),
        name: controller.name.clone(),
        replicas,
    };
    Err(floor.wait(ctx, pod, workload, Unready::among(ctx.snapshot, ctx.snapshot.unready_peers(pod))))
}

impl Floor {
    /// Peers that can start only when `node` is back are not waited for, because that wait would never end.
    fn holds(&self, ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
        let Some(lacking) = self.needed.checked_sub(self.remaining + 1) else { return true };
        let needs_node = |peer: &&Pod| peer.is_unschedulable() && ctx.other_nodes().none_can_take(node, peer);
        ctx.snapshot.unready_peers(pod).filter(needs_node).nth(lacking).is_some() && budget_lets_all_go(ctx, node, pod)
    }

    fn wait(&self, ctx: &NodeContext<'_>, pod: &Pod, workload: WorkloadRef, unready: Option<Unready>) -> Wait {
        let cause = Cause::KeepServing { workload, serving: self.remaining + 1, needed: self.needed, unready };
        allowance::wait(ctx, pod, cause, Until::MorePodsReady, ctx.snapshot.unready_peers(pod))
            .with_refusal(allowance::last_refusal(ctx, pod))
    }
}

/// Giving up the floor gains nothing if a budget then holds the node's other replicas.
fn budget_lets_all_go(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    let here = ctx
        .snapshot
        .pods_on(&node.name)
        .filter(|peer| peer.is_serving() && peer.owner == pod.owner)
        .count();
    ctx.snapshot
        .budgets_of(pod)
        .all(|budget| ctx.snapshot.group(&budget.uid).ready.len() >= budget.desired + here)
}

fn has_budget(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    ctx.snapshot.budgets_of(pod).next().is_some()
}

pub fn majority(members: usize) -> usize {
    members / 2 + 1
}
