//! Whether a Job survives the eviction of its pods.

use crate::snapshot::{Pod, PodPhase, Retries, Snapshot};

pub fn fails_by_eviction(snapshot: &Snapshot, pod: &Pod) -> bool {
    let Some(job) = pod.owner.as_ref().and_then(|owner| snapshot.job(&owner.uid)) else { return false };
    match job.retries {
        Retries::Unlimited => false,
        Retries::PerIndex(limit) => pod.index_failures >= limit,
        // Each pod that is evicted uses a retry, so those that would go together are judged together.
        Retries::Left(retries) => {
            let is_on_drained_node = |peer: &&Pod| {
                let host = peer.node.as_ref().and_then(|name| snapshot.node_named(name));
                peer.node == pod.node || host.is_some_and(|host| host.marks.cordoned && host.marks.annotation.is_some())
            };
            let peers = snapshot.group(&job.uid).live().filter_map(|uid| snapshot.pod(uid));
            // A Job may count a pod's failure only once the pod has stopped.
            let stopping = snapshot.terminating_under(&job.uid).filter(|peer| peer.phase != PodPhase::Finished);
            peers.filter(is_on_drained_node).chain(stopping).nth(retries as usize).is_some()
        }
    }
}
