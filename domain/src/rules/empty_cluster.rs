//! Whether a request would leave no schedulable worker, together with the drains that were accepted before it.

use std::collections::HashSet;

use crate::{
    names::{DrainId, Uid},
    request::{DrainRequest, Mode},
    snapshot::{Node, Snapshot},
};

/// The nodes that an accepted drain holds. It may not have cordoned them yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub drain: DrainId,
    pub nodes: Vec<Uid>,
    /// See [`out_at_once`].
    pub out_at_once: usize,
}

/// How many of its `nodes` a drain has out of service at the worst moment.
pub fn out_at_once(request: &DrainRequest, nodes: usize) -> usize {
    match request.mode {
        Mode::Retire => nodes,
        Mode::Rolling => request.parallel().of(nodes).min(nodes),
    }
}

/// The cluster's workers as one request found them. It needs no snapshot, so the store can ask it under its lock.
#[derive(Clone, Debug)]
pub struct Workers {
    /// The schedulable workers that the request does not name.
    others: HashSet<Uid>,
    /// The nodes that a drain has cordoned and that the request does not name. A release would open them again.
    cordoned_by: HashSet<(DrainId, Uid)>,
    /// How many of the request's own workers stay schedulable at its worst moment.
    own_left: usize,
}

impl Workers {
    /// `nodes` are those of `request`.
    pub fn beside(request: &DrainRequest, nodes: &[&Node], snapshot: &Snapshot) -> Self {
        let is_open = |node: &&Node| node.takes_pods() && !node.is_control_plane();
        let chosen: HashSet<&Uid> = nodes.iter().map(|node| &node.uid).collect();
        let others = || snapshot.nodes().filter(|node| !chosen.contains(&node.uid));
        let cordoned_by = others()
            .filter(|node| node.marks.cordoned && !node.is_control_plane())
            .filter_map(|node| {
                let annotation = node.marks.annotation.filter(|annotation| annotation.owned.own_cordon)?;
                Some((annotation.drain, node.uid.clone()))
            });
        Self {
            others: others().filter(is_open).map(|node| node.uid.clone()).collect(),
            cordoned_by: cordoned_by.collect(),
            own_left: nodes
                .iter()
                .copied()
                .filter(is_open)
                .count()
                .saturating_sub(out_at_once(request, nodes.len())),
        }
    }

    /// Whether the request leaves no worker even if no other drain takes any.
    pub fn none_left(&self) -> bool {
        self.own_left == 0 && self.others.is_empty()
    }

    /// Fails with the drains that would take the last workers. `holdings` has the newest drain first, because a node
    /// that two drains hold is being taken over by the newer one.
    pub fn check(&self, holdings: &[Holding]) -> Result<(), Vec<DrainId>> {
        let mut left = self.own_left + self.others.len();
        let mut counted = HashSet::new();
        let mut takers = Vec::new();
        for Holding { drain, nodes, out_at_once } in holdings {
            let nodes: Vec<&Uid> = nodes.iter().filter(|uid| counted.insert(*uid)).collect();
            let open = nodes.iter().filter(|uid| self.others.contains(**uid)).count();
            // A rolling drain cordons a further node only in exchange for one of these.
            let out = nodes.iter().filter(|uid| self.cordoned_by.contains(&(*drain, (**uid).clone()))).count();
            let taken = open.min(out_at_once.saturating_sub(out));
            if taken > 0 {
                left -= taken;
                takers.push(*drain);
            }
        }
        if left == 0 { Err(takers) } else { Ok(()) }
    }
}
