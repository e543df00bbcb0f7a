//! Where a pod could run. This is an estimate: it knows nothing of pod affinity or of spread constraints.

use super::{AntiAffinity, Node, Pod, Room, Snapshot, Taint, TaintEffect, node::amount_of, pod::UNSCHEDULABLE_TAINT};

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
            && node.allocatable.minus(pod.requests).is_some()
            && pod
                .other_requests()
                .iter()
                .all(|(name, amount)| *amount <= amount_of(&node.other_allocatable, name))
            && node.taints.iter().all(is_passed)
            && self.volumes_of(pod).all(|volume| volume.affinity.admits(node))
    }

    /// Whether a pod on `node`, or a peer in its zone, keeps a successor of `pod` away, however much room there is.
    pub fn repels(&self, node: &Node, pod: &Pod) -> bool {
        let stays = |other: &&Pod| other.is_live() && other.id.uid != pod.id.uid;
        let has_peer_nearby = |term: &AntiAffinity| {
            let peers = pod.owner.iter().flat_map(|owner| self.group(&owner.uid).live());
            let peers = peers
                .filter_map(|uid| self.pod(uid))
                .filter(stays)
                .filter(|peer| term.selects(&peer.id.namespace, &peer.labels));
            let mut hosts = peers.filter_map(|peer| self.node_named(peer.node.as_ref()?));
            let domain = node.labels.get(&term.topology_key);
            domain.is_some() && hosts.any(|host| host.labels.get(&term.topology_key) == domain)
        };
        let neighbours = if pod.needs.is_some() { &self.on_node } else { &self.with_anti_affinity };
        let mut neighbours = neighbours.get(&node.name).filter_map(|uid| self.pod(uid)).filter(stays);
        neighbours.any(|other| other.conflicts_with(pod))
            || pod.anti_affinity().iter().filter(|term| !term.is_per_node()).any(has_peer_nearby)
    }

    /// Whether `node` admits one more pod like `pod`, and has room for it.
    pub fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        Room::on(self, node).fits(pod)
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
