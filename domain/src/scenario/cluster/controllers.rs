//! The controllers, the scheduler and the kubelets.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{AppPod, Cluster, Hold};
use crate::{
    duration::Duration,
    marks::DetachStage,
    names::{Name, NodeName},
    scenario::{Pdb, budget::Limit},
    snapshot::{Budget, CreateFailure, Node, Object, OwnerKind, Pod, PodPhase, Workload},
};

impl Pdb {
    pub(super) fn covers(&self, pod: &Pod) -> bool {
        pod.id.namespace == self.budget.namespace
            && self.budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }
}

impl Cluster {
    /// Does everything that is due now.
    pub fn run_controllers(&mut self) {
        loop {
            let serial = self.serial;
            self.count_serving();
            self.run_kubelets();
            for index in 0..self.workloads.len() {
                self.run_workload(index);
            }
            self.schedule();
            self.count_budgets();
            if self.serial == serial {
                return;
            }
        }
    }

    /// When a kubelet next starts or stops a pod.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.pods.iter().filter_map(|entry| self.due(entry)).min()
    }

    fn due(&self, entry: &AppPod) -> Option<Timestamp> {
        let hold = if entry.pod.is_terminating() { Hold::Stop } else { Hold::Start };
        let is_held = entry.app.as_ref().is_some_and(|app| self.apps[app].holds.contains(&hold));
        if is_held { None } else { entry.due }
    }

    fn names_of(&self, is_wanted: impl Fn(&AppPod) -> bool) -> Vec<Name> {
        self.pods
            .iter()
            .filter(|entry| is_wanted(entry))
            .map(|entry| entry.pod.id.name.clone())
            .collect()
    }

    fn run_kubelets(&mut self) {
        let now = self.now;
        for name in self.names_of(|entry| self.due(entry).is_some_and(|due| due <= now)) {
            self.entry(&name).due = None;
            let app = self.entry(&name).app.clone();
            let gets_ready = app.is_none_or(|app| self.apps[&app].gets_ready);
            self.edit_pod(&name, |pod| {
                pod.phase = if pod.is_terminating() { PodPhase::Finished } else { PodPhase::Running };
                pod.running_since = pod.is_live().then_some(now);
                pod.ready_since = (pod.is_live() && gets_ready).then_some(now);
            });
        }
        self.pods.retain(|AppPod { pod, .. }| {
            !(pod.is_terminating() && pod.phase == PodPhase::Finished && pod.finalizers.is_empty())
        });
    }

    fn run_workload(&mut self, index: usize) {
        let (app, workload) = self.workloads[index].clone();
        if workload.id.kind == OwnerKind::Deployment {
            return self.scale_old_replica_sets(&app, &workload);
        }
        self.adopt(&app, &workload);
        // A StatefulSet or an operator recreates a pod only after the old pod is gone.
        let counts =
            |pod: &Pod| pod.is_live() || matches!(workload.id.kind, OwnerKind::StatefulSet | OwnerKind::Custom);
        let members = self.names_of(|entry| entry.pod.owner.as_ref() == Some(&workload.id) && counts(&entry.pod));
        let lacks_a_pod = members.len() < workload.replicas;
        let failure = match self.pod_refusal {
            _ if !lacks_a_pod => None,
            Some(message) => Some(CreateFailure::Refused(message.into())),
            None => (self.pods.len() >= self.pod_limit).then(|| CreateFailure::Quota("exceeded quota".into())),
        };
        self.workloads[index].1.failure = failure.clone();
        if lacks_a_pod && failure.is_none() {
            self.create_pod(&app, &workload);
        } else if members.len() > workload.replicas {
            self.terminate(members.last().unwrap(), None);
        }
    }

    /// A rollout gives up one old pod for each new pod that is Ready.
    fn scale_old_replica_sets(&mut self, app: &Name, deployment: &Workload) {
        let newest = self.workloads_of(app).last().unwrap().id.clone();
        let ready = self
            .pods_of(app)
            .filter(|pod| pod.owner.as_ref() == Some(&newest) && pod.is_serving())
            .count();
        for set in self.workloads_of(app).skip(1).filter(|set| set.id != newest) {
            set.replicas = set.replicas.min(deployment.replicas.saturating_sub(ready));
        }
    }

    fn adopt(&mut self, app: &Name, set: &Workload) {
        let is_offered = |entry: &AppPod| {
            entry.app.as_ref() == Some(app)
                && entry.pod.detachment.as_ref().is_some_and(|detachment| {
                    detachment.stage == DetachStage::Offered && Some(&detachment.annotation.hash) == set.hash.as_ref()
                })
        };
        for name in self.names_of(is_offered) {
            self.edit_pod(&name, |pod| {
                pod.owner = Some(set.id.clone());
                pod.detachment.as_mut().unwrap().stage = DetachStage::Adopted;
            });
        }
    }

    fn schedule(&mut self) {
        for name in self.names_of(|entry| entry.pod.node.is_none() && entry.pod.is_live()) {
            let pod = self.entry(&name).pod.clone();
            match self.node_for(&pod) {
                Some(node) => {
                    let app = self.entry(&name).app.clone();
                    let starts_in = app.map_or(Duration::ZERO, |app| self.apps[&app].starts_in);
                    self.entry(&name).due = Some(self.now + starts_in);
                    self.edit_pod(&name, |pod| {
                        pod.node = Some(node);
                        pod.not_running_reason = None;
                    });
                }
                None if pod.not_running_reason.is_none() => {
                    self.edit_pod(&name, |pod| pod.not_running_reason = Some("no node has room".into()));
                }
                None => {}
            }
        }
    }

    /// The first node by name that may take the pod. So a pod lands on a node of the drain wherever it can.
    fn node_for(&self, pod: &Pod) -> Option<NodeName> {
        let has_room = |node: &Node| {
            let mut pods = self.pods_on(&node.name).chain([pod]);
            pods.try_fold(node.allocatable, |free, pod| free.minus(pod.requests)).is_some()
        };
        let volumes = || {
            self.others.values().filter_map(|(_, object)| match object {
                Object::Volume(volume) if pod.claims.contains(&volume.name) => Some(volume),
                _ => None,
            })
        };
        let admits = |node: &Node| pod.affinity.admits(node) && volumes().all(|volume| volume.affinity.admits(node));
        self.nodes
            .values()
            .filter(|node| (node.takes_pods() || pod.tolerates_cordon()) && admits(node) && has_room(node))
            .min_by_key(|node| node.marks.queued.is_some())
            .map(|node| node.name.clone())
    }

    fn count_budgets(&mut self) {
        for (name, pdb) in self.budgets.clone() {
            let counted = self.counted(&pdb);
            if counted != pdb.budget || counted.version.is_empty() {
                let version = self.next_version();
                self.budgets.insert(name, Pdb { budget: Budget { version, ..counted }, ..pdb });
            }
        }
    }

    fn counted(&self, pdb: &Pdb) -> Budget {
        let members: Vec<&AppPod> = self.pods.iter().filter(|entry| pdb.covers(&entry.pod)).collect();
        let healthy = members.iter().filter(|entry| entry.pod.is_serving()).count();
        let (expected, desired) = match pdb.limit {
            Limit::MinAvailable(pods) => (members.len(), pods),
            Limit::MaxUnavailable(pods) => {
                let apps: BTreeSet<&Name> = members.iter().filter_map(|entry| entry.app.as_ref()).collect();
                let replicas: usize = apps.into_iter().map(|app| self.apps[app].controller.replicas).sum();
                (replicas, replicas.saturating_sub(pods))
            }
        };
        let budget = pdb.budget.clone();
        let allowed = if budget.failure.is_some() { 0 } else { healthy.saturating_sub(desired + budget.granted) };
        Budget { allowed, healthy, desired, expected, ..budget }
    }

    fn count_serving(&mut self) {
        for app in self.apps.keys() {
            let serving = self.pods_of(app).filter(|pod| pod.is_serving()).count();
            let fewest = self.fewest_serving.entry(app.clone()).or_insert(serving);
            *fewest = serving.min(*fewest);
        }
    }
}
