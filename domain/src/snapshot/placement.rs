//! Where a pod could run. This is an estimate from requests, node selectors, node affinity, taints and volume zones.

use super::{Node, Pod, Resources, Snapshot, Taint, TaintEffect, pod::UNSCHEDULABLE_TAINT};

/// These only repeat that a node is cordoned or not Ready, which callers ask by [`Node::takes_pods`].
const STATE_TAINTS: [&str; 3] = [UNSCHEDULABLE_TAINT, "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

impl Snapshot {
    /// Whether `node` is a kind of node that `pod` can run on, however full the node is and whether or not it is open.
    pub fn admits(&self, node: &Node, pod: &Pod) -> bool {
        let is_passed = |taint: &Taint| {
            taint.effect == TaintEffect::PreferNoSchedule
                || STATE_TAINTS.contains(&&*taint.key)
                || pod.tolerates(&taint.key, taint.value.as_deref().unwrap_or_default(), taint.effect)
        };
        pod.affinity.admits(node)
            && node.taints.iter().all(is_passed)
            && self.volumes_of(pod).all(|volume| volume.affinity.admits(node))
    }

    /// Placeholders take no room, because any pod preempts them.
    pub fn free_on(&self, node: &Node) -> Resources {
        node.allocatable.left_by(self.requested.get(&node.name).copied().unwrap_or_default())
    }

    /// Whether `node` admits one more pod like `pod`, and has room for it.
    pub fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        self.free_on(node).minus(pod.requests).is_some() && self.admits(node, pod)
    }

    /// Whether the pod's selector or one of its volumes names `node` and no other.
    pub fn is_pinned(&self, pod: &Pod, node: &Node) -> bool {
        pod.affinity.pins_to(node) || self.volumes_of(pod).any(|volume| volume.affinity.pins_to(node))
    }

    /// The pods that the scheduler has not tried yet. They are about to take some room.
    pub fn pods_to_schedule(&self) -> impl Iterator<Item = &Pod> {
        let unbound = self.unbound.get(&()).filter_map(|uid| self.pod(uid));
        unbound.filter(|pod| pod.is_live() && !pod.is_unschedulable())
    }
}
