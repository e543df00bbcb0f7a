//! Whether the replacements would fit on the nodes that remain.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use crate::{
    dry_run::report::{Fit, PlannedPod},
    names::{NodeName, Uid},
    snapshot::{Node, Pod, Room, Snapshot},
};

/// The node that the estimate has chosen for each pod's replacement.
pub type Placements = HashMap<Uid, NodeName>;

pub fn estimate(snapshot: &Snapshot, drained: &[&Node], pods: &[PlannedPod]) -> (Fit, Placements) {
    let drained: HashSet<&NodeName> = drained.iter().map(|node| &node.name).collect();
    let remaining = snapshot.nodes().filter(|node| node.takes_pods() && !drained.contains(&node.name));
    let mut rooms: Vec<Room<'_>> = remaining.map(|node| Room::on(snapshot, node)).collect();
    let moving = pods
        .iter()
        .filter(|planned| planned.must_move() && drained.contains(&planned.node))
        .filter_map(|planned| snapshot.pod(&planned.pod.uid));
    let mut moving: Vec<&Pod> = moving.filter(|pod| pod.owner.is_some()).collect();
    moving.sort_by_key(|pod| Reverse(pod.requests));

    let mut homeless = Vec::new();
    let mut placements = Placements::new();
    let mut last = 0;
    for pod in moving {
        // Starting at the last node that had room saves a walk over the full ones.
        match (last..rooms.len()).chain(0..last).find(|place| rooms[*place].take(pod)) {
            Some(place) => {
                last = place;
                placements.insert(pod.id.uid.clone(), rooms[place].node.name.clone());
            }
            None => homeless.push(pod.id.clone()),
        }
    }
    homeless.sort();
    (Fit { fits: homeless.is_empty(), remaining_nodes: rooms.len(), homeless }, placements)
}
