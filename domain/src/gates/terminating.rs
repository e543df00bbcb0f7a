//! A pod that is already shutting down is only waited for.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait, pass_if},
    duration::Duration,
    snapshot::{Node, Pod},
};

/// What a kubelet may take to report a pod that it has killed at the end of its grace period.
const KUBELET_SLACK: Duration = Duration::seconds(10);

/// An accepted eviction is in the history before the watch shows the pod as terminating.
pub fn is_leaving(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    pod.is_terminating() || ctx.record(pod).is_some_and(|record| record.is_leaving())
}

pub fn is_not_leaving(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Result<(), Wait> {
    if is_leaving(ctx, pod) { Err(wait(ctx, node, pod)) } else { Ok(()) }
}

/// The wait for a pod that is shutting down.
pub fn wait(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Wait {
    if !node.ready {
        return Wait::new(Cause::NodeDown { node: node.name.clone() }, Until::NodeChanges);
    }
    let wait = Wait::new(Cause::Terminating { finalizers: pod.finalizers.to_vec() }, Until::NodeChanges);
    match pod.deletion_time {
        Some(time) => wait.expected_by(ctx.snapshot.local_time(time) + KUBELET_SLACK),
        None => wait,
    }
}

/// A pod that is now to be left may still be removed by a call that was sent before.
pub fn no_removal_in_flight(ctx: &NodeContext<'_>, _: &Node) -> Result<(), Wait> {
    pass_if(!ctx.state.pods.keys().any(|pod| ctx.attempts().is_removing(pod)))
}
