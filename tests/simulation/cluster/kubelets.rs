//! The kubelets, which start and stop the pods that have a node.

use std::time::Duration;

use ebbtide::domain::{
    names::{NodeName, Uid},
    snapshot::{Pod, PodPhase},
};
use jiff::Timestamp;

use super::{Cluster, app_of, uids};

impl Cluster {
    pub(super) fn run_kubelets(&mut self) {
        for uid in uids(self.pods.values().filter(|pod| pod.node.is_some() && !self.is_steady(pod))) {
            match self.host_of(&self.pods[&uid]) {
                None => {
                    self.record_uncounted_loss(&uid);
                    self.count_job_failure(&uid);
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
        pod.is_serving() && self.host_of(pod).is_some()
    }

    fn run_pod(&mut self, uid: &Uid) {
        let pod = &self.pods[uid];
        if pod.phase == PodPhase::Finished && pod.is_terminating() && pod.finalizers.is_empty() {
            return self.remove_pod(uid);
        }
        let Some(next) = self.next_step(pod) else {
            self.kubelet_due.remove(uid);
            return;
        };
        // A grace period that has been shortened brings the step forward.
        if *self
            .kubelet_due
            .entry(uid.clone())
            .and_modify(|due| *due = next.min(*due))
            .or_insert(next)
            > self.now
        {
            return;
        }
        self.kubelet_due.remove(uid);
        let clock = self.clock();
        self.edit_pod(uid, |pod| match pod.phase {
            _ if pod.is_terminating() => {
                pod.phase = PodPhase::Finished;
                pod.running_since = None;
                pod.ready_since = None;
            }
            _ if pod.running_since.is_none() => {
                pod.phase = PodPhase::Running;
                pod.running_since = Some(clock);
            }
            _ => pod.ready_since = Some(clock),
        });
    }

    /// When the pod would next change if its kubelet began with that now.
    fn next_step(&self, pod: &Pod) -> Option<Timestamp> {
        let app = app_of(pod).map(|app| &self.apps[app]);
        let (start, stop) = app.map_or((Duration::ZERO, Duration::ZERO), |app| (app.starts_in, app.stops_in));
        let stays_unready = app.is_some_and(|app| app.never_ready || (app.needs_lease && !self.is_leader(pod)));
        match (pod.phase, pod.deletion_time) {
            (PodPhase::Finished, _) => None,
            (_, Some(deadline)) => Some(self.true_time(deadline).min(self.now + stop)),
            _ if pod.running_since.is_some() && stays_unready => None,
            _ => Some(self.now + start / 2),
        }
    }

    /// The pod's containers stop. Its kubelet starts them again.
    pub fn crash_pod(&mut self, uid: &Uid) {
        self.record_uncounted_loss(uid);
        self.edit_pod(uid, |pod| {
            pod.has_restarted |= pod.running_since.take().is_some();
            pod.ready_since = None;
        });
    }

    pub fn set_ready(&mut self, node: &NodeName, ready: bool) {
        let clock = self.clock();
        self.edit_node(node, |node| {
            if node.ready != ready {
                node.ready = ready;
                node.ready_changed_at = clock;
            }
        });
    }

    pub fn switch_off(&mut self, node: &NodeName) {
        self.set_ready(node, false);
        for uid in uids(self.pods.values().filter(|pod| pod.node.as_ref() == Some(node))) {
            self.crash_pod(&uid);
        }
    }
}
