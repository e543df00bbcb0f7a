//! Which drain owns a node.
//!
//! A drain reserves its nodes when it is accepted, and then writes its id into each node's `ebbtide/drain` annotation.
//! A later drain with `take_over` overwrites that annotation, and so takes over the cordon and the other marks.

use crate::{drain::phase::NodePhase, marks::OwnedMarks, names::DrainId};

/// One drain's relation to one of its nodes, as its history records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The node does not have this drain's annotation: not yet, or no longer.
    Unmarked,
    /// The node has this drain's annotation. The drain has to remove the marks that it owns, and no others.
    Marked(OwnedMarks),
    /// Another drain has taken the node over. Only a node that is done or has failed can return.
    HandedOver(DrainId),
}

impl Ownership {
    /// Whether a node in `phase` belongs to this drain. While the drain is active, no other drain may have the node.
    /// The planner, the fold and the store all ask this.
    pub fn holds(self, phase: NodePhase) -> bool {
        self.handed_over_to().is_none() && (!phase.has_ended() || phase.awaits_release())
    }

    pub fn marks(self) -> Option<OwnedMarks> {
        match self {
            Self::Marked(owned) => Some(owned),
            Self::Unmarked | Self::HandedOver(_) => None,
        }
    }

    pub fn handed_over_to(self) -> Option<DrainId> {
        match self {
            Self::HandedOver(drain) => Some(drain),
            Self::Unmarked | Self::Marked(_) => None,
        }
    }
}
