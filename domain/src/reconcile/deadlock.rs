//! Finds drains that wait for each other: each has pods for which only the other's nodes have room.

use std::collections::BTreeMap;

use crate::{
    blocker::{Blocker, Cause},
    drain::{Drain, NodeSet},
    names::DrainId,
    snapshot::{Node, Pod, Snapshot},
};

/// Each such drain, with the other one.
pub fn find<'a>(snapshot: &Snapshot, active: impl Iterator<Item = &'a Drain>) -> BTreeMap<DrainId, DrainId> {
    let needs: BTreeMap<DrainId, Vec<DrainId>> = active.map(|drain| (drain.id, needed_by(snapshot, drain))).collect();
    let partner = |id: &DrainId, needed: &[DrainId]| {
        needed
            .iter()
            .copied()
            .find(|other| other != id && needs.get(other).is_some_and(|theirs| theirs.contains(id)))
    };
    needs.iter().filter_map(|(id, needed)| Some((*id, partner(id, needed)?))).collect()
}

/// The drains whose nodes could take a pod that `drain` waits for, and that no open node can take.
fn needed_by(snapshot: &Snapshot, drain: &Drain) -> Vec<DrainId> {
    let blockers = drain.nodes_in(NodeSet::Blocked).flat_map(|node| node.blockers.iter());
    let hosts = |pod: &Pod| -> Vec<&Node> {
        snapshot.nodes().filter(|node| node.ready && snapshot.has_room(node, pod)).collect()
    };
    blockers
        .filter_map(|blocker| homeless_pod(snapshot, blocker))
        .map(hosts)
        .filter(|hosts| !hosts.iter().any(|host| host.takes_pods()))
        .flatten()
        .filter_map(|host| host.marks.marked_by())
        .collect()
}

fn homeless_pod<'a>(snapshot: &'a Snapshot, blocker: &Blocker) -> Option<&'a Pod> {
    let pod = snapshot.pod(&blocker.pods.first().filter(|_| !blocker.routine)?.uid)?;
    if matches!(blocker.cause, Cause::NoRoom { .. }) {
        return Some(pod);
    }
    let name = &blocker.cause.unready()?.name;
    let under_budgets = snapshot.budgets_of(pod).flat_map(|budget| &snapshot.group(&budget.uid).unready);
    let mut peers = snapshot.unready_peers(pod).chain(under_budgets.filter_map(|uid| snapshot.pod(uid)));
    peers.find(|peer| peer.id.name == *name && peer.is_unschedulable())
}
