//! Whether a pod's successor can start anywhere but on the node that is being drained.

use crate::{
    drain::{Drain, NodePhase, NodeState},
    request::Mode,
    snapshot::{Node, OwnerKind, Pod, Snapshot},
};

#[derive(Clone, Copy)]
pub struct OtherNodes<'a> {
    pub snapshot: &'a Snapshot,
    pub drain: &'a Drain,
}

impl<'a> OtherNodes<'a> {
    /// The nodes that take pods now, and that this drain is not about to retire.
    pub fn open(self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let is_retired = move |other: &Node| self.drain.request.mode == Mode::Retire && self.state_of(other).is_some();
        self.snapshot
            .nodes_besides(node)
            .filter(move |other| other.takes_pods() && !is_retired(other))
    }

    /// Whether a pod like `pod` can start only when `node` is back, so that waiting for such a pod would never end.
    /// A retired node does not come back, so there the answer is to add a node, unless the pod names this very one.
    pub fn none_can_take(self, node: &Node, pod: &Pod) -> bool {
        if self.snapshot.is_pinned(pod, node) {
            return true;
        }
        if self.drain.request.mode == Mode::Retire || pod.tolerates_cordon() || !self.snapshot.admits(node, pod) {
            return false;
        }
        let workload = self.snapshot.workload_of(pod);
        // A large workload that the other nodes are merely too full for would lose all its pods. It waits for room.
        let waits_for_room =
            workload.is_some_and(|workload| workload.id.kind != OwnerKind::StatefulSet && workload.replicas > 2);
        let is_lone = workload.is_some_and(|workload| workload.replicas <= 1);
        !self.snapshot.nodes_besides(node).any(|other| match self.state_of(other) {
            _ if !self.snapshot.admits(other, pod) || self.snapshot.repels(other, pod) => false,
            _ if other.takes_pods() => waits_for_room || self.snapshot.has_room(other, pod),
            Some(state) => self.returns_first(state, node, pod),
            // Another drain may bring it back. A lone replica does not wait on that chance.
            None => other.marks.annotation.is_some() && !is_lone,
        })
    }

    /// Whether a node of this rolling drain can be expected back while `node` waits for it.
    fn returns_first(self, other: &NodeState, node: &Node, pod: &Pod) -> bool {
        let is_ahead = || self.drain.index_of(&other.target.name) < self.drain.index_of(&node.name);
        let has_given_up_a_peer =
            || other.records().any(|record| record.was_asked() && record.found.owner == pod.owner);
        match other.phase {
            NodePhase::Done => true,
            NodePhase::Released => !other.returned,
            phase => phase.is_draining() && (is_ahead() || has_given_up_a_peer()),
        }
    }

    fn state_of(self, node: &Node) -> Option<&'a NodeState> {
        let state = self.drain.find_node(&node.name, &node.uid)?;
        (state.is_held() || (state.phase == NodePhase::Released && !state.returned)).then_some(state)
    }
}
