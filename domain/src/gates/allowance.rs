//! What the waits for a budget, for `keep_serving` and for a replacement have in common.

use jiff::Timestamp;

use crate::{
    blocker::{Cause, Unready},
    call::Verb,
    decision::{NodeContext, Timeout, Until, Wait},
    duration::Duration,
    ledger::{Host, Rank, groups_of},
    snapshot::{CreateFailure, Pod, Workload},
};

/// What a new pod may take beyond twice the time that the old one took to start.
const READY_SLACK: Duration = Duration::seconds(30);
/// The same for a pod that is not running yet, which may have images to pull.
const PENDING_SLACK: Duration = Duration::minutes(2);
/// Looking at every pod of a large workload, for each pod that waits, would take too long.
const PEERS_LOOKED_AT: usize = 16;

/// The wait of `pod` for other pods to be Ready. `unready` are the pods that could end it.
pub fn wait<'a>(
    ctx: &NodeContext<'_>,
    pod: &Pod,
    cause: Cause,
    until: Until,
    unready: impl Iterator<Item = &'a Pod>,
) -> Wait {
    let wait = match ready_by(ctx, pod, unready) {
        Some(time) => Wait::new(cause, until).expected_by(time),
        None => Wait::new(successor_down(ctx, pod).unwrap_or(cause), until).expected_by(created_by(ctx, pod)),
    };
    wait.with_timeout(timeout(ctx, pod))
}

/// When the newest of `unready` should be Ready, going by how long `pod` itself took.
pub fn ready_by<'a>(ctx: &NodeContext<'_>, pod: &Pod, unready: impl Iterator<Item = &'a Pod>) -> Option<Timestamp> {
    let with_slack = |peer: &Pod| peer.running_since.map_or(peer.started_at + PENDING_SLACK, |time| time + READY_SLACK);
    let latest = unready.take(PEERS_LOOKED_AT).map(with_slack).max()?;
    Some(ctx.snapshot.local_time(latest) + pod.start_duration() + pod.start_duration())
}

/// When the pod that was moved last should have stopped, and have an Available successor.
fn created_by(ctx: &NodeContext<'_>, pod: &Pod) -> Timestamp {
    let last_move = last_use(ctx, pod).map(|(_, time)| time).max(ctx.drain.resumed_at);
    let min_ready = ctx.snapshot.workload_of(pod).map_or(Duration::ZERO, |workload| workload.min_ready);
    let begun = last_move.map_or(ctx.state.since, |time| time.max(ctx.state.since));
    begun + Duration::seconds(pod.grace_seconds) + pod.start_duration() + min_ready + READY_SLACK
}

/// A successor on another drained node that `pod` would otherwise count on.
fn successor_down(ctx: &NodeContext<'_>, pod: &Pod) -> Option<Cause> {
    let groups = groups_of(ctx.snapshot, pod);
    let (node, successor) = groups
        .iter()
        .flat_map(|group| ctx.ledger.successors.besides(&ctx.state.target.name, group))
        .find(|(_, successor)| successor.host != Host::Deleted)?;
    Some(Cause::SuccessorDown {
        successor: successor.pod.clone(),
        node: node.clone(),
        is_rolling: successor.host == Host::Returns,
    })
}

fn last_use(ctx: &NodeContext<'_>, pod: &Pod) -> Option<(Rank, Timestamp)> {
    let groups = groups_of(ctx.snapshot, pod);
    groups.iter().filter_map(|group| ctx.ledger.last_use(group)).max_by_key(|(_, time)| *time)
}

/// A node's timeout is paused while its pod only queues behind an earlier node that is using the same allowance.
pub fn timeout(ctx: &NodeContext<'_>, pod: &Pod) -> Timeout {
    if pod.detachment.is_some() || ctx.ledger.is_removing(&pod.id.uid) {
        return Timeout::Runs;
    }
    let own = Rank::of(ctx.drain, ctx.index);
    match last_use(ctx, pod) {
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
    Unready::among(ctx.snapshot, unready.filter_map(|uid| ctx.snapshot.pod(uid)))
}
