//! What the waits for a budget, for `keep_serving` and for a replacement have in common.

use crate::{
    blocker::{Cause, Unready},
    call::Verb,
    decision::{NodeContext, Timeout},
    ledger::{Rank, groups_of},
    snapshot::{CreateFailure, Pod, Workload},
};

/// A node's timeout is paused while its pod only queues behind an earlier node that is using the same allowance.
pub fn timeout(ctx: &NodeContext<'_>, pod: &Pod) -> Timeout {
    if pod.detachment.is_some() || ctx.ledger.is_removing(&pod.id.uid) {
        return Timeout::Runs;
    }
    let groups = groups_of(ctx.snapshot, pod);
    let last_use = groups.iter().filter_map(|group| ctx.ledger.last_use(group)).max_by_key(|(_, time)| *time);
    let own = Rank::of(ctx.drain, ctx.index);
    match last_use {
        // Among nodes that started together, any may be cordoned first, and so get the first turn.
        Some((user, time)) if user != own && user.started_at <= own.started_at => {
            Timeout::Paused { last_progress: time }
        }
        _ => Timeout::Runs,
    }
}

/// When evictions keep failing, each pod waits for another pod's debit, and the failure is the real cause. So the pod's
/// last failure is shown for as long as its budget or workload has any debit.
pub fn last_refusal(ctx: &NodeContext<'_>, pod: &Pod) -> Option<Cause> {
    let refusal = ctx.refusal(&pod.id.uid, Verb::Evict)?;
    groups_of(ctx.snapshot, pod)
        .iter()
        .any(|group| ctx.ledger.has_debits(group))
        .then_some(refusal)
}

/// A pod of `workload` that is not Ready, or a ReplicaSet whose pods are refused, for a blocker to point at.
pub fn unready_of(ctx: &NodeContext<'_>, workload: &Workload) -> Option<Unready> {
    for set in ctx.snapshot.replica_sets(&workload.id.uid).chain([workload]) {
        if let Some(CreateFailure::Refused(message)) = &set.failure {
            return Some(Unready { name: set.id.name.clone(), message: Some(message.clone()) });
        }
    }
    let unready = ctx.snapshot.groups_of(workload).flat_map(|group| &group.unready);
    Unready::among(unready.filter_map(|uid| ctx.snapshot.pod(uid)))
}
