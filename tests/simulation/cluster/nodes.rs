//! What happens to a pod once it exists: the scheduler, its kubelet, and the attachment of its volumes.

use std::{collections::BTreeMap, time::Duration};

use ebbtide::domain::{
    marks::QUEUED_TAINT,
    names::{NodeName, Uid},
    snapshot::{Attachment, Kind, Node, Object, Pod, PodPhase, TaintEffect},
};

use super::{Cluster, app_of, controllers::uids};
use crate::dice::Dice;

impl Cluster {
    pub(super) fn schedule(&mut self, dice: &mut Dice) {
        for (uid, node) in std::mem::take(&mut self.placements) {
            self.edit_pod(&uid, |pod| (pod.node, pod.trouble) = (Some(node), None));
        }
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_none() && pod.is_live())) {
            let Some(pod) = self.pods.get(&uid) else { continue };
            let fitting: Vec<&Node> = self.nodes.values().filter(|node| self.fits(pod, node)).collect();
            let untainted = dice.pick(fitting.iter().filter(|node| node.marks.queued.is_none()).copied());
            match untainted.or_else(|| dice.pick(fitting)).map(|node| node.name.clone()) {
                Some(node) => {
                    self.placements.insert(uid, node.clone());
                    self.preempt_on(&node);
                }
                None => self.edit_pod(&uid, |pod| pod.trouble = Some("no node is available".into())),
            }
        }
    }

    fn tenants<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a Pod> {
        let is_here = move |pod: &&Pod| pod.node.as_ref().or_else(|| self.placements.get(&pod.id.uid)) == Some(node);
        self.pods.values().filter(is_here).filter(|pod| pod.phase != PodPhase::Finished)
    }

    /// A placeholder stands in the way of its own kind only.
    fn fits(&self, pod: &Pod, node: &Node) -> bool {
        let rivals = self
            .tenants(&node.name)
            .filter(|other| other.placeholder.is_none() || pod.placeholder.is_some());
        let barred = node.marks.queued == Some(TaintEffect::NoSchedule);
        node.ready
            && (!node.marks.cordoned || pod.tolerates_cordon())
            && (!barred || pod.tolerates(QUEUED_TAINT, "", TaintEffect::NoSchedule))
            && node.taints.iter().all(|taint| pod.tolerates(&taint.key, "", taint.effect))
            && (rivals.count() as u64) < node.allocatable.pods
    }

    fn preempt_on(&mut self, node: &NodeName) {
        if self.tenants(node).count() as u64 > self.nodes[node].allocatable.pods {
            let victims = uids(self.tenants(node).filter(|pod| pod.placeholder.is_some()).take(1));
            victims.iter().for_each(|uid| self.remove_pod(uid));
        }
    }

    pub(super) fn run_kubelets(&mut self) {
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_some() && !self.is_at_rest(pod))) {
            let pod = &self.pods[&uid];
            match pod.node.as_ref().and_then(|name| self.nodes.get(name)) {
                None => {
                    self.upset_by_loss_of(&uid);
                    self.remove_pod(&uid);
                }
                Some(node) if !node.ready => _ = self.steps.remove(&uid),
                Some(_) => self.run_pod(&uid),
            }
        }
    }

    fn is_at_rest(&self, pod: &Pod) -> bool {
        pod.is_serving() && pod.node.as_ref().is_some_and(|node| self.nodes.contains_key(node))
    }

    fn run_pod(&mut self, uid: &Uid) {
        let (pod, now) = (&self.pods[uid], self.now);
        let app = app_of(pod).map(|app| &self.apps[app]);
        let (start, stop) = app.map_or((Duration::ZERO, Duration::ZERO), |app| (app.starts_in, app.stops_in));
        let due = match (pod.phase, pod.deadline) {
            (PodPhase::Finished, Some(_)) if pod.finalizers.is_empty() => return self.remove_pod(uid),
            (PodPhase::Finished, _) => None,
            (_, Some(deadline)) => Some(deadline.min(now + stop)),
            (PodPhase::Running, None) if app.is_some_and(|app| app.never_ready) => None,
            (_, None) => Some(now + start / 2),
        };
        let Some(due) = due else {
            self.steps.remove(uid);
            return;
        };
        if *self.steps.entry(uid.clone()).or_insert(due) > now {
            return;
        }
        self.steps.remove(uid);
        self.edit_pod(uid, |pod| match pod.phase {
            _ if pod.is_terminating() => (pod.phase, pod.ready_since) = (PodPhase::Finished, None),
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
        unused.iter().for_each(|uid| self.withdraw(Kind::Attachment, uid));
        wanted
            .into_values()
            .for_each(|it| self.publish(Kind::Attachment, Object::Attachment(Box::new(it))));
    }
}
