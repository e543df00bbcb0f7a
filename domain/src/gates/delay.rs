//! The waits of `delay_wait`: first `settle`, and then any delay-deletion annotations on the node.
//!
//! The phase reports these waits once for the whole node.

use jiff::Timestamp;

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait, pass_if},
    drain::NodePhase,
    names::Name,
    snapshot::{Node, Pod},
};

/// What keeps a node in `delay_wait`.
pub fn of_node(ctx: &NodeContext<'_>, node: &Node) -> Result<(), Wait> {
    let settled = ctx.state.since + ctx.request.settle;
    match ctx.rules().delay_annotations(node) {
        [] if ctx.now < settled => Err(Wait::new(Cause::Settling {}, Until::Time(settled))),
        annotations => wait_for_annotations(ctx, annotations, settled),
    }
}

pub fn annotations_allow_moves(ctx: &NodeContext<'_>, node: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(ctx.state.phase != NodePhase::DelayWait || ctx.rules().delay_annotations(node).is_empty())
}

/// Replacements may start while the node settles, because that disturbs nothing. Evictions wait.
pub fn has_settled(ctx: &NodeContext<'_>, _: &Node, _: &Pod) -> Result<(), Wait> {
    if ctx.state.phase == NodePhase::DelayWait && ctx.is_running() {
        // Meanwhile another node may use up the allowance, and then this pod's replacement should start.
        return Err(Wait::new(Cause::Settling {}, Until::WorkloadChanges));
    }
    Ok(())
}

/// A controller may add its annotation only once it sees the pods go.
pub fn annotations_allow_finish(ctx: &NodeContext<'_>, node: &Node) -> Result<(), Wait> {
    // A forced node has already used up its time.
    if ctx.state.forced {
        return Ok(());
    }
    wait_for_annotations(ctx, ctx.rules().delay_annotations(node), ctx.state.since)
}

fn wait_for_annotations(ctx: &NodeContext<'_>, annotations: &[Name], since: Timestamp) -> Result<(), Wait> {
    let deadline = since + ctx.request.delay_timeout;
    if annotations.is_empty() || ctx.now >= deadline {
        return Ok(());
    }
    Err(Wait::new(Cause::DelayAnnotation { annotations: annotations.to_vec() }, Until::Time(deadline)))
}
