//! A pod that is already shutting down is only waited for.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait, pass_if},
    snapshot::{Node, Pod},
};

/// An accepted eviction is in the history before the watch shows the pod as terminating.
pub fn is_leaving(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    pod.is_terminating() || ctx.record(pod).is_some_and(|record| record.is_leaving())
}

pub fn is_not_leaving(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    if is_leaving(ctx, pod) {
        return Err(Wait::new(Cause::Terminating { finalizers: pod.finalizers.to_vec() }, Until::NodeChanges));
    }
    Ok(())
}

/// A pod that is now to be left may still be removed by a call that was sent before.
pub fn no_removal_in_flight(ctx: &NodeContext<'_>, _: &Node) -> Result<(), Wait> {
    pass_if(!ctx.state.pods.keys().any(|pod| ctx.attempts().is_removing(pod)))
}
