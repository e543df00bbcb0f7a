//! The scheduler, and the questions about room that it shares with the checks.

use ebbtide::domain::{
    marks::QUEUED_TAINT,
    names::{NodeName, Uid},
    snapshot::{Node, Pod, PodPhase, Resources, TaintEffect},
};
use jiff::Timestamp;

use super::{Cluster, uids};
use crate::rng::Rng;

/// How a pod came to its node.
#[derive(Clone, Copy)]
pub struct Binding {
    pub time: Timestamp,
    /// Before that, the scheduler had found no node for the pod.
    pub was_unschedulable: bool,
}

impl Cluster {
    pub(super) fn schedule(&mut self, rng: &mut Rng) {
        for (uid, node) in std::mem::take(&mut self.placements) {
            self.bind(&uid, node);
        }
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_none() && pod.is_live())) {
            let Some(pod) = self.pods.get(&uid) else { continue };
            match self.choose_node(pod, rng) {
                Some(node) => {
                    self.placements.insert(uid, node.clone());
                    self.preempt_on(&node);
                }
                None => self.edit_pod(&uid, |pod| pod.not_running_reason = Some("no node is available".into())),
            }
        }
    }

    fn bind(&mut self, uid: &Uid, node: NodeName) {
        let Some(pod) = self.pods.get(uid) else { return };
        self.bindings
            .insert(uid.clone(), Binding { time: self.now, was_unschedulable: pod.is_unschedulable() });
        self.given_room
            .extend(pod.placeholder.as_ref().map(|placeholder| placeholder.pod.clone()));
        let started_at = self.clock();
        self.edit_pod(uid, |pod| {
            pod.node = Some(node);
            pod.not_running_reason = None;
            pod.started_at = started_at;
        });
    }

    fn choose_node(&self, pod: &Pod, rng: &mut Rng) -> Option<NodeName> {
        let fitting: Vec<&Node> = self.nodes.values().filter(|node| self.fits(pod, node)).collect();
        // The real scheduler favours the emptiest node, which is the one that is being drained.
        let chosen = if pod.tolerates_cordon() && self.is_warm() && rng.chance(0.7) {
            fitting
                .into_iter()
                .min_by_key(|node| (!node.marks.cordoned, self.pods_on(&node.name).count()))
        } else {
            rng.pick(fitting.iter().filter(|node| node.marks.queued.is_none()).copied())
                .or_else(|| rng.pick(fitting))
        };
        chosen.map(|node| node.name.clone())
    }

    /// The pods that take room on `node`, including those that are about to be bound to it.
    pub fn pods_on<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a Pod> {
        let is_here = move |pod: &&Pod| pod.node.as_ref().or_else(|| self.placements.get(&pod.id.uid)) == Some(node);
        self.pods.values().filter(is_here).filter(|pod| pod.phase != PodPhase::Finished)
    }

    /// A placeholder takes room only from other placeholders, because real pods preempt it.
    pub fn fits(&self, pod: &Pod, node: &Node) -> bool {
        let barred = node.marks.queued == Some(TaintEffect::NoSchedule);
        node.ready
            && (!node.marks.cordoned || pod.tolerates_cordon())
            && (!barred || pod.tolerates(QUEUED_TAINT, "", TaintEffect::NoSchedule))
            && self.has_room(node, pod, |other| other.placeholder.is_none() || pod.placeholder.is_some())
    }

    /// Whether `node`, if it were open, could take `pod` beside those of its pods that `competes` accepts.
    pub fn has_room(&self, node: &Node, pod: &Pod, competes: impl Fn(&Pod) -> bool) -> bool {
        pod.affinity.admits(node)
            && self.volumes_of(pod).all(|volume| volume.affinity.admits(node))
            && node.taints.iter().all(|taint| pod.tolerates(&taint.key, "", taint.effect))
            && holds(node, self.pods_on(&node.name).filter(|other| competes(other)).chain([pod]))
    }

    /// Whether the pod's selector or its volume names `node`.
    pub fn is_pinned(&self, pod: &Pod, node: &Node) -> bool {
        pod.affinity.pins_to(node) || self.volumes_of(pod).any(|volume| volume.affinity.pins_to(node))
    }

    fn preempt_on(&mut self, node: &NodeName) {
        for uid in uids(self.pods_on(node).filter(|pod| pod.placeholder.is_some())) {
            if !holds(&self.nodes[node], self.pods_on(node)) {
                self.remove_pod(&uid);
            }
        }
    }
}

fn holds<'a>(node: &Node, pods: impl Iterator<Item = &'a Pod>) -> bool {
    pods.map(|pod| pod.requests).try_fold(node.allocatable, Resources::minus).is_some()
}
