//! Indexes over a drain's nodes, so that no step has to walk through thousands of them.

use imbl::OrdSet;

use crate::{
    blocker::{Blocker, Cause},
    drain::{node::NodeState, phase::NodePhase},
    names::Name,
};

/// A node's position in its drain's list of nodes.
pub type NodeIndex = usize;

#[derive(Clone, Copy, Debug)]
pub enum NodeSet {
    Queued,
    Draining,
    /// Out of service, as a rolling drain counts it: from the cordon until the node is released and Ready.
    Out,
    Ending,
    Blocked,
    /// Not marked yet, so the pods that this drain evicts could be scheduled there.
    StillSchedulable,
}

impl NodeSet {
    const ALL: [Self; 6] =
        [Self::Queued, Self::Draining, Self::Out, Self::Ending, Self::Blocked, Self::StillSchedulable];

    fn includes(self, node: &NodeState) -> bool {
        match self {
            Self::Queued => node.phase == NodePhase::Queued && node.ending.is_none(),
            Self::Draining => node.phase.is_draining(),
            Self::Out => match node.phase {
                NodePhase::Done => node.is_held(),
                NodePhase::Failed => node.ownership.marks().is_some(),
                NodePhase::Released => !node.returned,
                phase => phase.is_draining(),
            },
            Self::Ending => node.ending.is_some(),
            Self::Blocked => !node.blockers.is_empty(),
            // A node that cannot be marked must not hold up the others.
            Self::StillSchedulable => {
                node.is_in_progress() && node.ownership.marks().is_none() && !node.blockers.iter().any(prevents_marks)
            }
        }
    }
}

fn prevents_marks(blocker: &Blocker) -> bool {
    matches!(blocker.cause, Cause::NodePatchRefused { .. } | Cause::YieldingToDrain { .. })
}

#[derive(Clone, Debug, Default)]
pub(super) struct NodeSets {
    sets: [OrdSet<NodeIndex>; NodeSet::ALL.len()],
    /// The queued nodes again, sorted by their value of the label in `one_at_a_time_by`.
    queued_by_label: OrdSet<(Option<Name>, NodeIndex)>,
}

impl NodeSets {
    pub fn get(&self, set: NodeSet) -> &OrdSet<NodeIndex> {
        &self.sets[set as usize]
    }

    pub fn first_queued_with(&self, label: &Option<Name>) -> Option<NodeIndex> {
        let range = (label.clone(), 0)..=(label.clone(), NodeIndex::MAX);
        self.queued_by_label.range(range).next().map(|(_, index)| *index)
    }

    pub fn reindex(&mut self, index: NodeIndex, node: &NodeState) {
        set_member(&mut self.queued_by_label, (node.target.topology.clone(), index), NodeSet::Queued.includes(node));
        for set in NodeSet::ALL {
            set_member(&mut self.sets[set as usize], index, set.includes(node));
        }
    }
}

/// Looks before it writes, because any write copies a part of a set that is shared with a clone.
fn set_member<T: Clone + Ord>(set: &mut OrdSet<T>, item: T, belongs: bool) {
    if set.contains(&item) == belongs {
        return;
    }
    if belongs {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
