//! With `reserve_capacity`, a pod moves once its placeholder has found room.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    snapshot::{Node, Pod},
};

pub fn placeholder_is_bound(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    if !ctx.request.reserve_capacity || !ctx.state.has_reserved_for(&pod.id.uid) {
        return Ok(());
    }
    let placeholder = ctx.snapshot.placeholder_for(&pod.id.uid);
    if placeholder.is_some_and(|placeholder| placeholder.node.is_some()) {
        return Ok(());
    }
    let message = placeholder.and_then(|placeholder| placeholder.not_running_reason.clone());
    // A change of a placeholder requeues the node of the pod that it keeps room for.
    Err(Wait::new(Cause::CapacityPending { message }, Until::NodeChanges))
}
