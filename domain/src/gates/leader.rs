//! Some controllers are Ready only while they hold their Lease. Their successor or standby then cannot be Ready before
//! the leader has gone, and waiting for that would never end. Most standbys do become Ready, so each gets time for it.

use jiff::Timestamp;

use crate::{
    decision::NodeContext,
    duration::Duration,
    snapshot::{Node, Pod},
};

/// What a standby gets beyond the time that the leader took to start.
const PATIENCE: Duration = Duration::seconds(15);

/// When `pod` may hand its Lease over to a standby that is not Ready. None if it has no Lease or no such standby.
pub fn hand_over_time(ctx: &NodeContext<'_>, pod: &Pod) -> Option<Timestamp> {
    ctx.snapshot.lease_of(pod)?;
    // Another Ready pod shows that this workload's readiness does not depend on the Lease.
    if !ctx.counts().is_last(pod) {
        return None;
    }
    let stays = |standby: &Pod| {
        let host = standby.node.as_ref().and_then(|name| ctx.snapshot.node_named(name));
        host.is_some_and(Node::takes_pods) || (standby.tolerates_cordon() && host.is_some_and(|host| host.ready))
    };
    let standbys = ctx.snapshot.unready_peers(pod).filter(|standby| !standby.has_restarted && stays(standby));
    let earliest = standbys.filter_map(|standby| standby.running_since).min()?;
    Some(ctx.snapshot.local_time(earliest) + pod.start_duration() + PATIENCE)
}
