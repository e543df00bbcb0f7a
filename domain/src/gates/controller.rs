//! A pod waits until the watches show its controller. Without it, nothing says how many replicas have to stay.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait},
    duration::Duration,
    snapshot::{Node, Pod},
};

/// After this long the controller is taken to be gone, and the pod to be an orphan.
const PATIENCE: Duration = Duration::seconds(30);

pub fn is_visible(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    let Some(owner) = pod.replica_of().filter(|owner| owner.kind.is_workload()) else { return Ok(()) };
    let deadline = ctx.record(pod).map_or(ctx.now, |record| record.found_at) + PATIENCE;
    let is_orphaned_set = ctx.snapshot.former_replica_set(pod).is_some();
    if is_orphaned_set || ctx.snapshot.workload_of(pod).is_some() || ctx.now >= deadline {
        return Ok(());
    }
    Err(Wait::new(Cause::ControllerMissing { controller: owner.name.clone() }, Until::NextPoll))
}
