//! Some controllers are Ready only while they hold their Lease. Their successor or standby then cannot be Ready before
//! the leader has gone, and waiting for that would never end. Most standbys do become Ready, so each gets time for it.

use jiff::Timestamp;

use crate::{
    decision::NodeContext,
    drain::NodePhase,
    duration::Duration,
    gates::replacement,
    snapshot::{Node, Pod},
};

/// What a standby gets beyond the time that the leader took to start.
const PATIENCE: Duration = Duration::seconds(15);

/// When `pod` may hand its Lease over to a standby that is not Ready. None if it has no Lease or no such standby.
pub fn hand_over_time(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Option<Timestamp> {
    ctx.snapshot.lease_of(pod, ctx.now)?;
    // A detached pod has no controller once its Deployment is deleted with `--cascade=orphan`.
    let orphaned_set = ctx.snapshot.former_replica_set(pod).filter(|_| ctx.snapshot.workload_of(pod).is_none());
    let is_last = match orphaned_set {
        Some(set) => ctx.counts().others_serving_under(&set.id.uid, pod) == 0,
        None => ctx.counts().is_last(pod),
    };
    // Another Ready pod shows that this workload's readiness does not depend on the Lease.
    if !is_last {
        return None;
    }
    // A standby on a queued node will have to move too, so a replacement is the better heir.
    let gets_replacement = pod.detachment.is_some() || replacement::is_possible(ctx, node, pod);
    let is_queued = |host: &Node| {
        ctx.drain
            .find_node(&host.name, &host.uid)
            .is_some_and(|state| state.phase == NodePhase::Queued)
    };
    let stays = |standby: &Pod| {
        let host = standby.node.as_ref().and_then(|name| ctx.snapshot.node_named(name));
        host.filter(|host| host.ready).is_some_and(|host| {
            let is_drained = host.marks.cordoned && host.marks.annotation.is_some();
            !is_drained || standby.tolerates_cordon() || (is_queued(host) && !gets_replacement)
        })
    };
    let in_orphaned_set = orphaned_set.into_iter().flat_map(|set| &ctx.snapshot.group(&set.id.uid).unready);
    let standbys = ctx
        .snapshot
        .unready_peers(pod)
        .chain(in_orphaned_set.filter_map(|uid| ctx.snapshot.pod(uid)))
        .filter(|standby| !standby.has_restarted && !ctx.ledger.is_removing(&standby.id.uid) && stays(standby));
    let earliest = standbys.filter_map(|standby| standby.running_since).min()?;
    Some(ctx.snapshot.local_time(earliest) + pod.start_duration() + PATIENCE)
}
