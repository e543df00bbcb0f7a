//! The pods that have come back to a drained node. They are Ready now, but stop when that node is switched off. So
//! they count as down for the pods of their workload and budget on other nodes. So do the pods of a deleted node, which
//! look Ready until Kubernetes collects them a minute later.

use std::collections::BTreeMap;

use crate::names::{NodeName, PodRef, Uid};

#[derive(Clone, Debug, PartialEq)]
pub struct Successor {
    pub pod: PodRef,
    /// The budgets and the workload that it counts for.
    pub groups: Vec<Uid>,
    pub host: Host,
}

/// What is to become of a successor's node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Retired,
    Returns,
    Deleted,
}

#[derive(Debug, Default)]
pub struct Successors(BTreeMap<NodeName, Vec<Successor>>);

impl Successors {
    /// Replaces the successors on `node`. If they have changed, returns the groups of the old and the new ones.
    pub fn set(&mut self, node: &NodeName, successors: Vec<Successor>) -> Vec<Uid> {
        if self.0.get(node).map_or(&[][..], Vec::as_slice) == successors {
            return Vec::new();
        }
        let earlier = self.0.remove(node).unwrap_or_default();
        let groups = earlier.iter().chain(&successors).flat_map(|successor| successor.groups.clone()).collect();
        if !successors.is_empty() {
            self.0.insert(node.clone(), successors);
        }
        groups
    }

    /// The successors in `group`, with their nodes, except those on `node`.
    pub fn besides<'a>(
        &'a self,
        node: &'a NodeName,
        group: &'a Uid,
    ) -> impl Iterator<Item = (&'a NodeName, &'a Successor)> {
        let elsewhere = self.0.iter().filter(move |(other, _)| *other != node);
        let all = elsewhere.flat_map(|(node, successors)| successors.iter().map(move |successor| (node, successor)));
        all.filter(move |(_, successor)| successor.groups.contains(group))
    }
}
