//! Finds the pods that have come back to a drained node, for the ledger to count as down.

use std::collections::BTreeMap;

use crate::{
    drain::NodePhase,
    ledger::{Successor, groups_of},
    names::{DrainId, NodeName},
    reconcile::loaded::LoadedDrain,
    request::Mode,
    rules::PodReason,
    snapshot::{OwnerKind, Pod, Snapshot},
};

/// This does not wait for the node's own reconcile to record a pod, because another node's may come first.
pub fn on_node(snapshot: &Snapshot, drains: &BTreeMap<DrainId, LoadedDrain>, name: &NodeName) -> Vec<Successor> {
    let node = snapshot.node_named(name).filter(|node| node.marks.cordoned);
    let Some((node, id)) = node.zip(node.and_then(|node| node.marks.marked_by())) else { return Vec::new() };
    let drain = drains.get(&id).map(LoadedDrain::drain);
    let state = drain.and_then(|drain| drain.find_node(&node.name, &node.uid));
    if state.is_some_and(|state| state.phase == NodePhase::Queued) {
        return Vec::new();
    }
    // An agent that belongs to the node is no loss to its peers.
    let is_agent = |pod: &Pod| {
        pod.skipped_scheduler
            || pod.marked_as_daemon
            || pod.controller_is(OwnerKind::DaemonSet)
            || snapshot.is_pinned(pod, node)
    };
    let came_back = |pod: &Pod| {
        let record = state.and_then(|state| state.record(&pod.id.uid));
        record.is_none_or(|record| record.found.verdict.reason == PodReason::Successor)
    };
    let is_rolling = drain.is_some_and(|drain| drain.request.mode == Mode::Rolling);
    snapshot
        .pods_on(name)
        .filter(|pod| pod.tolerates_cordon() && pod.is_serving() && !is_agent(pod) && came_back(pod))
        .map(|pod| Successor { pod: pod.id.clone(), groups: groups_of(snapshot, pod), is_rolling })
        .collect()
}
