//! A retired node does not come back. So a workload's last serving pod leaves it only when there is room elsewhere:
//! by the estimate that plans use, or because its placeholder has been bound.

use crate::{
    amount::Percent,
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    gates::replacement,
    names::PodRef,
    request::{Mode, PodAction},
    snapshot::{Node, OwnerKind, Pod, Room},
};

pub fn exists_for_last_pod(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    let placeholder = ctx.snapshot.placeholder_for(&pod.id.uid);
    // A placeholder has neither the pod's labels nor its host ports, so it may be bound where the pod cannot go.
    let reserved = || ctx.snapshot.node_named(placeholder?.node.as_ref()?);
    if !is_needed(ctx, node, pod) || reserved().is_some_and(|host| !ctx.snapshot.repels(host, pod)) {
        return Ok(());
    }
    let mut hosts = ctx.other_nodes().open(node).filter(|host| ctx.snapshot.has_room(host, pod)).peekable();
    let cause = if hosts.peek().is_none() {
        let message = placeholder.and_then(|placeholder| placeholder.not_running_reason.clone());
        Cause::NoRoom { is_requested: ctx.state.has_reserved_for(&pod.id.uid), message }
    } else if fits_after(ctx, pod, rivals(ctx, node, pod), hosts) {
        return Ok(());
    } else {
        Cause::CapacityPending {
            message: Some("other pods that have to move may take all the room that there is".into()),
        }
    };
    // Any node or pod of the cluster can make room, and their changes do not requeue this node.
    Err(Wait::new(cause, Until::NextPoll))
}

/// Whether `pod` has to wait for room. One that is replaced first serves until its replacement has found room anyway.
pub fn is_needed(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    ctx.request.mode == Mode::Retire
        && ctx.request.share_to_keep() != Percent::NONE
        && pod.detachment.is_none()
        && ctx.counts().is_last(pod)
        // No room elsewhere would help a pod that names this node.
        && !pod.skipped_scheduler
        && !ctx.snapshot.is_pinned(pod, node)
        && !replacement::is_possible(ctx, node, pod)
}

/// The pods that may be scheduled before the successor of `pod` is.
fn rivals<'a>(ctx: &NodeContext<'a>, node: &Node, pod: &Pod) -> Vec<&'a Pod> {
    let snapshot = ctx.snapshot;
    let is_recreated = |other: &Pod| other.owner.is_some() && other.detachment.is_none() && !other.skipped_scheduler;
    let moves = |other: &Pod| {
        ctx.record(other)
            .is_some_and(|record| record.remains() && record.action() == PodAction::Evict && !record.was_asked())
    };
    let is_ahead = |other: &Pod| other.critical <= pod.critical && turn(ctx, other) < turn(ctx, pod);
    let neighbours = snapshot.pods_on(&node.name).filter(|other| {
        is_recreated(other)
            && other.is_live()
            && (ctx.ledger.is_removing(&other.id.uid) || moves(other))
            && is_ahead(other)
    });
    let placeholders = snapshot.placeholders().filter(|placeholder| placeholder.node.is_some());
    let removed = ctx.ledger.vacancies.last_pods().filter(|other| other.id != pod.id);
    let mut rivals: Vec<&Pod> =
        snapshot.pods_to_schedule().chain(neighbours).chain(placeholders).chain(removed).collect();
    rivals.sort_unstable_by_key(|rival| &rival.id.uid);
    rivals.dedup_by_key(|rival| &rival.id.uid);
    rivals
}

/// Orders a node's pods, so that no two wait for each other. Those that do not wait for room come first.
fn turn<'a>(ctx: &NodeContext<'_>, pod: &'a Pod) -> (bool, bool, &'a PodRef) {
    let is_sole = pod.owner.as_ref().is_some_and(|owner| ctx.snapshot.group(&owner.uid).ready.len() == 1);
    (is_sole, !pod.controller_is(OwnerKind::ReplicaSet), &pod.id)
}

fn fits_after<'a>(
    ctx: &NodeContext<'a>,
    pod: &Pod,
    mut rivals: Vec<&'a Pod>,
    mut hosts: impl Iterator<Item = &'a Node>,
) -> bool {
    hosts.any(|host| {
        let mut room = Room::on(ctx.snapshot, host);
        rivals.retain(|rival| !room.take(rival));
        room.fits(pod)
    })
}
