//! What is left of one node, while an estimate places pods on it.

use super::{Node, Pod, Preemption, Resources, Snapshot, node::amount_of};

pub struct Room<'a> {
    snapshot: &'a Snapshot,
    pub node: &'a Node,
    /// What the pods that do not yield have left.
    free: Resources,
    /// How much of that the pods that yield are using.
    yielding: Resources,
    placed: Vec<&'a Pod>,
}

impl<'a> Room<'a> {
    /// Placeholders take no room, because any pod preempts them.
    pub fn on(snapshot: &'a Snapshot, node: &'a Node) -> Self {
        let requested = snapshot.requested.get(&node.name).copied().unwrap_or_default();
        let yielding = snapshot.requested_by_yielding.get(&node.name).copied().unwrap_or_default();
        Self { snapshot, node, free: node.allocatable.left_by(requested), yielding, placed: Vec::new() }
    }

    /// Whether the node would take a successor of `pod`, once `pod` has gone.
    pub fn fits(&self, pod: &Pod) -> bool {
        let preempts = pod.preemption == Preemption::Preempts;
        let free = if preempts { self.free } else { self.free.left_by(self.yielding) };
        let holders = || {
            let running = self.snapshot.pods_on(&self.node.name).filter(|other| other.holds_resources());
            running
                .filter(|other| !(preempts && other.preemption == Preemption::Yields))
                .chain(self.placed.iter().copied())
        };
        let is_free = |(name, amount): &(_, u64)| {
            let total = holders()
                .map(|other| amount_of(other.other_requests(), name))
                .fold(*amount, u64::saturating_add);
            total <= amount_of(&self.node.other_allocatable, name)
        };
        free.minus(pod.requests).is_some()
            && self.snapshot.admits(self.node, pod)
            && !self.placed.iter().any(|other| other.conflicts_with(pod))
            && !self.snapshot.repels(self.node, pod)
            && pod.other_requests().iter().all(is_free)
    }

    /// Places a successor of `pod`, and returns whether it fitted.
    pub fn take(&mut self, pod: &'a Pod) -> bool {
        let fits = self.fits(pod);
        if fits {
            self.free = self.free.left_by(pod.requests);
            self.placed.push(pod);
        }
        fits
    }
}
