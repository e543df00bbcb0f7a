//! What happens to a pod after its creation: the scheduler, the kubelet, and the attachment of volumes.

use std::{collections::BTreeMap, time::Duration};

use ebbtide::domain::{
    marks::QUEUED_TAINT,
    names::{NodeName, Uid},
    snapshot::{Attachment, Kind, Node, Object, Pod, PodPhase, TaintEffect},
};

use super::{Cluster, app_of, uids};
use crate::rng::Rng;

impl Cluster {
    pub(super) fn schedule(&mut self, rng: &mut Rng) {
        for (uid, node) in std::mem::take(&mut self.placements) {
            self.edit_pod(&uid, |pod| {
                pod.node = Some(node);
                pod.not_running_reason = None;
            });
        }
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_none() && pod.is_live())) {
            let Some(pod) = self.pods.get(&uid) else { continue };
            let fitting: Vec<&Node> = self.nodes.values().filter(|node| self.fits(pod, node)).collect();
            let untainted = rng.pick(fitting.iter().filter(|node| node.marks.queued.is_none()).copied());
            match untainted.or_else(|| rng.pick(fitting)).map(|node| node.name.clone()) {
                Some(node) => {
                    self.placements.insert(uid, node.clone());
                    self.preempt_on(&node);
                }
                None => self.edit_pod(&uid, |pod| pod.not_running_reason = Some("no node is available".into())),
            }
        }
    }

    fn pods_on<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a Pod> {
        let is_here = move |pod: &&Pod| pod.node.as_ref().or_else(|| self.placements.get(&pod.id.uid)) == Some(node);
        self.pods.values().filter(is_here).filter(|pod| pod.phase != PodPhase::Finished)
    }

    /// A placeholder takes room only from other placeholders, because real pods preempt it.
    pub fn fits(&self, pod: &Pod, node: &Node) -> bool {
        let competitors = self
            .pods_on(&node.name)
            .filter(|other| other.placeholder.is_none() || pod.placeholder.is_some());
        let barred = node.marks.queued == Some(TaintEffect::NoSchedule);
        node.ready
            && (!node.marks.cordoned || pod.tolerates_cordon())
            && (!barred || pod.tolerates(QUEUED_TAINT, "", TaintEffect::NoSchedule))
            && node.taints.iter().all(|taint| pod.tolerates(&taint.key, "", taint.effect))
            && (competitors.count() as u64) < node.allocatable.pods
    }

    fn preempt_on(&mut self, node: &NodeName) {
        if self.pods_on(node).count() as u64 > self.nodes[node].allocatable.pods {
            let victims = uids(self.pods_on(node).filter(|pod| pod.placeholder.is_some()).take(1));
            for uid in &victims {
                self.remove_pod(uid);
            }
        }
    }

    pub(super) fn run_kubelets(&mut self) {
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_some() && !self.is_steady(pod))) {
            let pod = &self.pods[&uid];
            match pod.node.as_ref().and_then(|name| self.nodes.get(name)) {
                None => {
                    self.record_uncounted_loss(&uid);
                    self.remove_pod(&uid);
                }
                Some(node) if !node.ready => {
                    self.kubelet_due.remove(&uid);
                }
                Some(_) => self.run_pod(&uid),
            }
        }
    }

    fn is_steady(&self, pod: &Pod) -> bool {
        pod.is_serving() && pod.node.as_ref().is_some_and(|node| self.nodes.contains_key(node))
    }

    fn run_pod(&mut self, uid: &Uid) {
        let (pod, now) = (&self.pods[uid], self.now);
        let app = app_of(pod).map(|app| &self.apps[app]);
        let (start, stop) = app.map_or((Duration::ZERO, Duration::ZERO), |app| (app.starts_in, app.stops_in));
        let due = match (pod.phase, pod.deletion_time) {
            (PodPhase::Finished, Some(_)) if pod.finalizers.is_empty() => return self.remove_pod(uid),
            (PodPhase::Finished, _) => None,
            (_, Some(deadline)) => Some(deadline.min(now + stop)),
            (PodPhase::Running, None) if app.is_some_and(|app| app.never_ready) => None,
            (_, None) => Some(now + start / 2),
        };
        let Some(due) = due else {
            self.kubelet_due.remove(uid);
            return;
        };
        if *self.kubelet_due.entry(uid.clone()).or_insert(due) > now {
            return;
        }
        self.kubelet_due.remove(uid);
        self.edit_pod(uid, |pod| match pod.phase {
            _ if pod.is_terminating() => {
                pod.phase = PodPhase::Finished;
                pod.ready_since = None;
            }
            PodPhase::Pending => pod.phase = PodPhase::Running,
            _ => pod.ready_since = Some(now),
        });
    }

    pub(super) fn attach_volumes(&mut self) {
        let users = self.pods.values().filter(|pod| !pod.claims.is_empty());
        let mut wanted: BTreeMap<Uid, Attachment> = users
            .filter_map(|pod| {
                let (node, volume) = (pod.node.clone()?, format!("volume-{}", pod.id.name));
                let uid = Uid::from(format!("attachment-{}", pod.id.uid));
                Some((uid.clone(), Attachment { uid, node, volume: volume.into() }))
            })
            .collect();
        let attached = self.list(Kind::Attachment).map(Object::uid);
        let unused: Vec<Uid> = attached.filter(|uid| wanted.remove(*uid).is_none()).cloned().collect();
        for uid in &unused {
            self.remove_object(Kind::Attachment, uid);
        }
        for attachment in wanted.into_values() {
            self.put_object(Kind::Attachment, Object::Attachment(Box::new(attachment)));
        }
    }
}
