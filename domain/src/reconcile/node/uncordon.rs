//! `kubectl uncordon` of a node that is done or has failed is a release by hand.

use crate::{
    decision::{Decision, NodeContext},
    drain::{NodePhase, Outcome, event::NodeEvent},
    reconcile::node::{cleanup, fresh_read},
    snapshot::Node,
};

pub fn release_if_uncordoned(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    let state = ctx.state;
    if !(state.phase.awaits_release() && state.is_at_rest() && was_uncordoned(ctx, node)) {
        return Decision::nothing();
    }
    // A watch that trails may still show the node as it was before its cordon.
    let fresh = fresh_read::latest(ctx).and_then(|read| read.node.as_ref());
    if !fresh.is_some_and(|fresh| fresh.uid == node.uid && was_uncordoned(ctx, fresh)) {
        return fresh_read::request(ctx);
    }
    let reason = "somebody uncordoned it".into();
    ctx.node_event(NodeEvent::NodeEnding { outcome: Outcome::Released, reason, by_hand: true })
        .into()
}

fn was_uncordoned(ctx: &NodeContext<'_>, node: &Node) -> bool {
    let state = ctx.state;
    let Some(owned) = state.ownership.marks().filter(|_| !node.marks.cordoned) else { return false };
    let is_ours = match node.marks.marked_by() {
        Some(drain) => drain == ctx.drain.id,
        // Otherwise Ebbtide's own clean-up has removed the annotation and the cordon.
        None => state.phase == NodePhase::Done || cleanup::keeps_cordon(ctx, Outcome::Failed),
    };
    // A node can fail before its cordon is set. It enters `delay_wait` only with a cordon.
    is_ours && (owned.own_cordon || state.timeline.iter().any(|start| start.phase == NodePhase::DelayWait))
}
