//! Pods move only while the snapshot shows the node cordoned for this drain.
//!
//! Ebbtide's own patch ends these waits. If that patch fails, its blocker explains them.

use crate::{
    decision::{NodeContext, Until, Wait, pass_if},
    snapshot::{Node, Pod},
};

pub fn is_annotated(ctx: &NodeContext<'_>, node: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(node.marks.is_marked_by(ctx.drain.id))
}

pub fn is_cordoned(_: &NodeContext<'_>, node: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(node.marks.cordoned)
}

/// While somebody had lifted the cordon, the scheduler may have chosen the node for a pod that is not bound yet.
pub fn has_held_long_enough(ctx: &NodeContext<'_>, _: &Node) -> Result<(), Wait> {
    match ctx.state.cordon_restored_at.map(|time| time + ctx.request.settle) {
        Some(settled) if ctx.now < settled => Err(Wait::unreported(Until::Time(settled))),
        _ => Ok(()),
    }
}
