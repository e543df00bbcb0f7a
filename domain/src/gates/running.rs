//! Nothing starts or moves while a drain is paused or cancelled, or while its cluster cannot be read.
//!
//! The drain's own state and blockers explain these waits.

use crate::{
    decision::{DrainContext, NodeContext, Wait, pass_if},
    drain::{DesiredState, DrainState, NodeState},
    snapshot::{Node, Pod},
};

pub fn drain_is_running(ctx: &DrainContext<'_>, _: &NodeState) -> Result<(), Wait> {
    pass_if(ctx.snapshot.is_current() && ctx.drain.desired_state == DesiredState::Run && !ctx.drain.is_halted())
}

/// Once a drain or a node shows as paused or ended, no pod is disrupted for it. This has no exception.
pub fn node_is_draining(ctx: &NodeContext<'_>, _: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(ctx.state.phase.is_draining() && ctx.drain.state == DrainState::Running && ctx.next_owner.is_none())
}

/// No move begins from the moment that a pause or an end is asked for.
pub fn node_is_running(ctx: &NodeContext<'_>, _: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(ctx.is_running())
}
