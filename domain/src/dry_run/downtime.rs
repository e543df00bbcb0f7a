//! Which evictions leave a workload with no Ready pod, or its members with no majority.

use std::collections::HashSet;

use crate::{
    dry_run::report::{Downtime, Loss},
    gates::keep_serving::majority,
    ledger::SMALLEST_QUORUM,
    names::Uid,
    snapshot::{OwnerKind, Pod, Snapshot},
};

pub fn of_eviction(snapshot: &Snapshot, pod: &Pod) -> Option<Downtime> {
    if !pod.is_serving() || pod.is_worker() {
        return None;
    }
    let workload = snapshot.workload_of(pod);
    let (serving, members) = match (workload, &pod.owner) {
        (Some(workload), _) => {
            let members = if workload.id.kind == OwnerKind::StatefulSet { workload.replicas } else { 0 };
            (snapshot.groups_of(workload).map(|group| group.ready.len()).sum(), members)
        }
        (None, Some(owner)) => {
            let group = snapshot.group(&owner.uid);
            (group.ready.len(), pod.custom_controller().map_or(0, |_| group.live_count()))
        }
        (None, None) => (1, 0),
    };
    let loses = match serving {
        1 => Loss::LastPod,
        _ if members >= SMALLEST_QUORUM && serving == majority(members) => Loss::Majority,
        _ => return None,
    };
    let workload = workload.map(|workload| workload.id.clone()).or_else(|| pod.owner.clone());
    Some(Downtime { namespace: pod.id.namespace.clone(), workload, pod: pod.id.clone(), loses })
}

/// One entry for each workload, which is its worst.
pub fn worst_of_each(mut all: Vec<Downtime>) -> Vec<Downtime> {
    let key = |entry: &Downtime| entry.workload.as_ref().map_or(&entry.pod.uid, |workload| &workload.uid).clone();
    let down: HashSet<Uid> = all.iter().filter(|entry| entry.loses == Loss::LastPod).map(key).collect();
    let mut listed = HashSet::new();
    all.retain(|entry| (entry.loses == Loss::LastPod || !down.contains(&key(entry))) && listed.insert(key(entry)));
    all
}
