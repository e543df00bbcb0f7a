//! Takes Ebbtide's marks off a node that fails, is cancelled or is released, and only then shows it as ended.

use jiff::Timestamp;

use crate::{
    blocker::Cause,
    decision::{Decision, NodeContext, Until, Wait},
    drain::{
        NodePhase, Outcome,
        event::{NodeEvent, WarningCode},
    },
    duration::Duration,
    marks::{Marks, OwnedMarks},
    moves::replace_first,
    reconcile::node::marks,
    request::OnFailure,
    snapshot::Node,
};

/// How long an end waits for a clean-up that the cluster refuses. Ebbtide goes on trying afterwards.
pub const CLEANUP_DEADLINE: Duration = Duration::seconds(30);

pub fn remove_marks(ctx: &NodeContext<'_>, node: &Node, outcome: Outcome) -> Decision {
    match marks_after(ctx, node, outcome) {
        Some(wanted) => marks::set(ctx, node, wanted),
        None => Decision::nothing(),
    }
}

/// `node` is None while the node cannot be seen. `began` is when this leader began the clean-up.
pub fn end_if_clean(ctx: &NodeContext<'_>, node: Option<&Node>, outcome: Outcome, began: Timestamp) -> Decision {
    let is_clean = node
        .is_some_and(|node| marks_after(ctx, node, outcome).is_some_and(|wanted| marks::has_marks(ctx, node, &wanted)));
    // A node that shows as released must really be back in service, so a release never gives up.
    let deadline = (outcome != Outcome::Released).then(|| began + CLEANUP_DEADLINE);
    let is_overdue = deadline.is_some_and(|deadline| ctx.now >= deadline);
    if !(is_clean || is_overdue) || ctx.attempts().any_in_flight() {
        let timer = deadline
            .filter(|deadline| ctx.now < *deadline)
            .map(|time| Wait::unreported(Until::Time(time)));
        return Decision::nothing().wait(wait_for_cluster(ctx)).wait(timer);
    }
    let report = if is_clean {
        let had_marks = ctx.state.ownership.marks().is_some() && !keeps_cordon(ctx, outcome);
        had_marks.then(|| ctx.node_event(NodeEvent::NodeUnmarked {}))
    } else {
        let cause = ctx.snapshot.problem().or(ctx.attempts().any_patch_error());
        let cause = cause.unwrap_or("the cluster did not confirm it");
        Some(ctx.warning(
            WarningCode::CleanupIncomplete,
            format!("The clean-up is incomplete, and is still tried: {cause}"),
        ))
    };
    // Somebody may have uncordoned the node just before it failed. The next reconcile takes that as a release.
    let requeue = (outcome == Outcome::Failed).then(|| Wait::unreported(Until::Time(ctx.now)));
    Decision::nothing().record(report).record(ctx.phase_event(outcome.phase())).wait(requeue)
}

/// Takes off what a late call or an unfinished clean-up has left on a node that has ended.
pub fn remove_stale_marks(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    if !ctx.state.is_at_rest() || !node.marks.is_marked_by(ctx.drain.id) {
        return Decision::nothing();
    }
    match ctx.state.phase {
        NodePhase::Done => Decision::nothing(),
        NodePhase::Failed => remove_marks(ctx, node, Outcome::Failed),
        NodePhase::Released => remove_marks(ctx, node, Outcome::Released),
        _ => remove_marks(ctx, node, Outcome::Cancelled),
    }
}

fn wait_for_cluster(ctx: &NodeContext<'_>) -> Option<Wait> {
    match ctx.snapshot.problem() {
        // An active drain shows this blocker itself.
        Some(message) if ctx.drain.state.has_ended() => {
            Some(Wait::new(Cause::ClusterUnreachable { message: message.into() }, Until::NextPoll))
        }
        _ => (!ctx.snapshot.is_current()).then(|| Wait::unreported(Until::NextPoll)),
    }
}

pub fn keeps_cordon(ctx: &NodeContext<'_>, outcome: Outcome) -> bool {
    outcome == Outcome::Failed && ctx.request.on_failure == OnFailure::KeepCordon
}

/// The marks that the node should be left with. None while they must not be changed yet.
fn marks_after(ctx: &NodeContext<'_>, node: &Node, outcome: Outcome) -> Option<Marks> {
    let is_ours = node.marks.is_marked_by(ctx.drain.id);
    // The marks pass to the next drain, and must not come off in between.
    let is_passing_on = is_ours && ctx.next_owner.is_some();
    // Pods are handed back before any uncordon, or their replacements could land on this node.
    if is_passing_on || ctx.snapshot.pods_on(&node.name).any(|pod| replace_first::is_unfinished(ctx, pod)) {
        return None;
    }
    let owned = match node.marks.annotation {
        Some(annotation) => is_ours.then_some(annotation.owned),
        // After the drain's end anybody may have used the node, so only the annotation proves what is Ebbtide's.
        None if ctx.drain.state.has_ended() => None,
        None if ctx.state.ending.is_some_and(|ending| ending.by_hand) => ctx.state.ownership.marks(),
        // The clean-up itself may have removed the annotation, and a cordon since then is somebody else's.
        None => ctx.state.ownership.marks().map(|_| OwnedMarks::default()),
    };
    let as_found = ctx.state.ending.map_or(outcome != Outcome::Released, |ending| ending.as_found);
    Some(match owned {
        Some(_) if keeps_cordon(ctx, outcome) => Marks { queued: None, ..node.marks.clone() },
        Some(owned) if as_found => node.marks.returned().unwrap_or_else(|| node.marks.without(owned)),
        Some(owned) => node.marks.without(owned),
        None => node.marks.clone(),
    })
}
