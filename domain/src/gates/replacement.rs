//! When an eviction waits for a replacement, and when a replacement may start.

use crate::{
    amount::Percent,
    blocker::Cause,
    call::Verb,
    decision::{NodeContext, Until, Wait, version_of},
    drain::Replacement,
    gates::allowance,
    ledger::ReplacementStatus,
    marks::DetachAnnotation,
    rules::replace_first::{self, Obstacle},
    snapshot::{Node, Pod, Workload},
};

/// A pod that is detached, or that a patch may have detached, is evicted only once its replacement is Available.
pub fn is_available(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    if pod.detachment.is_none() && is_patch_in_doubt(ctx, pod) {
        return Err(Wait::new(Cause::ReplacementPending { workload: None, unready: None }, Until::NextPoll)
            .with_timeout(allowance::timeout(ctx, pod))
            .with_refusal(ctx.refusal(&pod.id.uid, Verb::Detach)));
    }
    let (Some(annotation), true) = (pod.detached(), pod.is_serving()) else { return Ok(()) };
    if accepts_outage(ctx, pod) {
        return Ok(());
    }
    let Some(deployment) = ctx.snapshot.workload_of(pod) else {
        return is_available_in_orphaned_set(ctx, pod, annotation);
    };
    match ctx.counts().replacement_status(deployment, pod, annotation, ctx.now) {
        ReplacementStatus::NotReady => Err(pending(ctx, deployment, pod, Until::WorkloadChanges)),
        ReplacementStatus::AvailableAt(time) => Err(pending(ctx, deployment, pod, Until::Time(time)).expected_by(time)),
        ReplacementStatus::Available => Ok(()),
    }
}

/// Whether `keep_serving` was switched off after the pod had been detached, and no budget wants a pod to serve either.
fn accepts_outage(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    ctx.request.share_to_keep() == Percent::NONE && ctx.snapshot.budgets_of(pod).all(|budget| budget.desired == 0)
}

/// After `kubectl delete deployment --cascade=orphan`, the ReplicaSet alone goes on with the replacement.
fn is_available_in_orphaned_set(ctx: &NodeContext<'_>, pod: &Pod, annotation: &DetachAnnotation) -> Result<(), Wait> {
    match ctx.snapshot.former_replica_set(pod) {
        Some(set) if ctx.counts().others_serving_under(&set.id.uid, pod) < annotation.serving.min(set.replicas) => {
            Err(pending(ctx, set, pod, Until::NextPoll))
        }
        _ => Ok(()),
    }
}

/// The cases in which a pod is not simply evicted, although its budget or `keep_serving` would allow that.
pub fn is_not_needed(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    if pod.detachment.is_some() || !pod.is_serving() {
        return Ok(());
    }
    let Some(workload) = ctx.snapshot.workload_of(pod) else { return Ok(()) };
    // The next Ready pod belongs to the pod that is detached already. Another eviction could starve that one for ever.
    let is_behind_detached = ctx.counts().owes_replacement(workload, pod);
    // A budget may well allow an outage, but that is no reason to cause one that can be avoided.
    let is_last = ctx.request.share_to_keep() != Percent::NONE && ctx.counts().is_last(pod);
    if is_behind_detached || (is_last && is_possible(ctx, node, pod)) {
        return Err(pending(ctx, workload, pod, Until::MorePodsReady));
    }
    Ok(())
}

/// A Deployment runs at most `maxSurge` extra pods. Users see the eviction's blocker, so this wait needs none.
pub fn has_room_to_surge(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    match ctx.snapshot.workload_of(pod) {
        Some(deployment) if ctx.counts().can_surge(deployment, pod) => Ok(()),
        _ => Err(Wait::unreported(Until::WorkloadChanges)),
    }
}

/// The Deployment that can replace `pod` first, in this drain.
pub fn deployment<'a>(ctx: &NodeContext<'a>, node: &Node, pod: &Pod) -> Result<&'a Workload, Obstacle> {
    let deployment = replace_first::deployment_for(ctx.snapshot, pod, node, ctx.request.replace_first)?;
    if ctx.drain.abandoned.contains(&deployment.id.uid) {
        return Err(Obstacle::Abandoned);
    }
    if ctx.other_nodes().none_can_take(node, pod) { Err(Obstacle::NoOtherNode) } else { Ok(deployment) }
}

/// Whether `pod` can get a replacement while it still serves.
pub(super) fn is_possible(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    match deployment(ctx, node, pod) {
        Ok(_) => true,
        // The rollout for which the pod was handed back is about to replace it, with no outage.
        Err(Obstacle::Rollout) => ctx.replacement(pod) == Some(Replacement::HandedBack),
        Err(_) => false,
    }
}

/// Whether a detach or a hand-back may have changed the pod in a way that the snapshot does not show yet.
pub fn is_patch_in_doubt(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    ctx.attempts().is_in_doubt(&pod.id.uid, Verb::Detach, &version_of(&pod.version), ctx.now)
}

/// The wait for a replacement in `deployment`.
pub fn pending(ctx: &NodeContext<'_>, deployment: &Workload, pod: &Pod, until: Until) -> Wait {
    let peers = || {
        ctx.snapshot
            .groups_of(deployment)
            .flat_map(|group| &group.unready)
            .filter_map(|uid| ctx.snapshot.pod(uid))
    };
    let is_late = allowance::ready_by(ctx, pod, peers()).is_some_and(|time| time <= ctx.now);
    // Replacements that are simply starting make one blocker, however many Deployments they belong to.
    let cause = match allowance::unready_of(ctx, deployment).filter(|unready| is_late || unready.message.is_some()) {
        Some(unready) => Cause::ReplacementPending { workload: Some(deployment.into()), unready: Some(unready) },
        None => Cause::ReplacementPending { workload: None, unready: None },
    };
    allowance::wait(ctx, pod, cause, until, peers())
}
