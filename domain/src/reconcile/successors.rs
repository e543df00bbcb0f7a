//! Finds the pods that have come back to a drained node, or whose node is deleted, for the ledger to count as down.

use std::collections::BTreeMap;

use crate::{
    drain::NodePhase,
    ledger::{Host, Successor, groups_of},
    names::{DrainId, NodeName},
    reconcile::loaded::LoadedDrain,
    request::Mode,
    rules::PodReason,
    snapshot::{OwnerKind, Pod, Snapshot},
};

/// This does not wait for the node's own reconcile to record a pod, because another node's may come first.
pub fn on_node(snapshot: &Snapshot, drains: &BTreeMap<DrainId, LoadedDrain>, name: &NodeName) -> Vec<Successor> {
    let down = |pod: &Pod, host: Host| Successor { pod: pod.id.clone(), groups: groups_of(snapshot, pod), host };
    let serving = snapshot
        .pods_on(name)
        .filter(|pod| pod.is_serving() && !pod.controller_is(OwnerKind::DaemonSet));
    let Some(node) = snapshot.node_named(name) else { return serving.map(|pod| down(pod, Host::Deleted)).collect() };
    let Some(id) = node.marks.marked_by().filter(|_| node.marks.cordoned) else { return Vec::new() };
    let drain = drains.get(&id).map(LoadedDrain::drain);
    let state = drain.and_then(|drain| drain.find_node(&node.name, &node.uid));
    if state.is_some_and(|state| state.phase == NodePhase::Queued) {
        return Vec::new();
    }
    // An agent that belongs to the node is no loss to its peers.
    let is_agent = |pod: &Pod| pod.skipped_scheduler || pod.marked_as_daemon || snapshot.is_pinned(pod, node);
    let came_back = |pod: &Pod| {
        let record = state.and_then(|state| state.record(&pod.id.uid));
        record.is_none_or(|record| record.found.verdict.reason == PodReason::Successor)
    };
    let is_rolling = drain.is_some_and(|drain| drain.request.mode == Mode::Rolling);
    let host = if is_rolling { Host::Returns } else { Host::Retired };
    serving
        .filter(|pod| pod.tolerates_cordon() && !is_agent(pod) && came_back(pod))
        .map(|pod| down(pod, host))
        .collect()
}
