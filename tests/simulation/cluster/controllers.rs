//! The workload controllers, which create and delete each app's pods.

use std::cmp::Reverse;

use ebbtide::domain::{
    marks::HASH_LABEL,
    names::{Name, NodeName, PodRef},
    snapshot::{Kind, NodeAffinity, Object, Owner, OwnerKind, Pod, PodPhase, Workload},
};
use jiff::Timestamp;

use super::{App, Binding, Cluster, NAMESPACE, Recreation, Storage, only_on, uids};
use crate::rng::Rng;

impl Cluster {
    pub fn add_app(&mut self, app: App) {
        if app.kind.is_none() {
            self.create_pod(&app, None, app.name.to_string(), |_| {});
        }
        self.apps.insert(app.name.clone(), app);
        self.changed.notify_waiters();
    }

    pub fn edit_app(&mut self, name: &Name, edit: impl FnOnce(&mut App)) {
        self.apps.entry(name.clone()).and_modify(edit);
        self.changed.notify_waiters();
    }

    /// Runs one pass of every controller except the budgets' controller. Returns when the next pass is due if nothing
    /// changes.
    pub fn reconcile(&mut self, rng: &mut Rng) -> Option<Timestamp> {
        // This is the reverse order of a pod's life, so that each step of that life takes at least one pass.
        self.run_kubelets();
        self.attach_volumes();
        self.schedule(rng);
        let apps = std::mem::take(&mut self.apps);
        for app in apps.values() {
            self.reconcile_app(app);
        }
        self.apps = apps;
        self.run_operators();
        if self.placements.is_empty() { self.kubelet_due.values().min().copied() } else { Some(self.now) }
    }

    fn reconcile_app(&mut self, app: &App) {
        let Some(owner) = app.controller() else { return };
        if app.is_workload() && !app.is_orphaned {
            self.put_workload(Workload {
                max_surge: app.max_surge,
                min_ready: app.min_ready,
                ..app.workload(&owner, app.replicas)
            });
        }
        if app.needs_lease {
            self.elect_leader(app);
        }
        match (owner.kind, app.recreation) {
            (OwnerKind::Deployment, _) => self.reconcile_deployment(app, &owner),
            (OwnerKind::DaemonSet, _) => self.reconcile_daemon_set(app, &owner),
            (OwnerKind::Job, _) => self.reconcile_job(app, &owner),
            (_, Recreation::AfterEnd) => self.reconcile_members(app, &owner),
            (_, Recreation::Never) if self.is_warm() => {}
            _ => self.reconcile_replicas(app, &owner, app.replicas, None),
        }
    }

    pub(super) fn reconcile_replicas(&mut self, app: &App, owner: &Owner, replicas: usize, hash: Option<&Name>) {
        let mut pods: Vec<&Pod> = self.live_pods(owner).collect();
        let count = pods.len();
        if count > replicas {
            // A ReplicaSet deletes unscheduled pods first, then pending pods, then unready pods, then the youngest.
            pods.sort_by_key(|pod| (pod.node.is_some(), pod.phase == PodPhase::Running, pod.ready_since.map(Reverse)));
            for uid in uids(pods.into_iter().take(count - replicas)) {
                self.terminate(&uid, None);
            }
        }
        if app.refusal.is_some() {
            return;
        }
        for _ in count..replicas {
            let name = format!("{}-{}", app.name, self.next_serial());
            self.create_pod(app, Some(owner), name, |pod| {
                if let Some(hash) = hash {
                    pod.labels = pod.labels.with(HASH_LABEL, hash.clone());
                }
            });
        }
    }

    /// A StatefulSet reuses a pod's name, but only after the old pod is gone. So do some custom controllers.
    fn reconcile_members(&mut self, app: &App, owner: &Owner) {
        let names: Vec<String> = (0..app.replicas).map(|ordinal| format!("{}-{ordinal}", app.name)).collect();
        for uid in uids(self.live_pods(owner).filter(|pod| !names.iter().any(|name| **name == *pod.id.name))) {
            self.record_uncounted_change(&app.name);
            self.terminate(&uid, None);
        }
        for (ordinal, name) in names.into_iter().enumerate() {
            if self.pod_named(&name).is_none() {
                let affinity = app.storage.map(|storage| match (storage, self.nodes.keys().cycle().nth(ordinal / 2)) {
                    (Storage::Local, Some(node)) => only_on(node),
                    _ => NodeAffinity::default(),
                });
                let claims = affinity.map(|affinity| self.provision(&name, affinity)).into_iter().collect();
                self.create_pod(app, Some(owner), name, |pod| pod.claims = claims);
            }
        }
    }

    fn reconcile_daemon_set(&mut self, app: &App, owner: &Owner) {
        let lacks_pod = |node: &&NodeName| self.pods_of(&app.name).all(|pod| pod.node.as_ref() != Some(node));
        for node in self.nodes.keys().filter(lacks_pod).cloned().collect::<Vec<_>>() {
            let name = format!("{}-{}", app.name, self.next_serial());
            self.create_pod(app, Some(owner), name, |pod| pod.node = Some(node));
        }
    }

    pub(super) fn live_pods<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = &'a Pod> {
        self.pods
            .values()
            .filter(|pod| pod.owner.as_ref().is_some_and(|found| found.uid == owner.uid) && pod.is_live())
    }

    fn create_pod(&mut self, app: &App, owner: Option<&Owner>, name: String, finish: impl FnOnce(&mut Pod)) {
        // The garbage collector would delete such a pod, and its controller would create it again without end.
        if app.template.node.as_ref().is_some_and(|node| !self.nodes.contains_key(node)) {
            return;
        }
        let id = PodRef { namespace: NAMESPACE.into(), uid: self.new_uid(&name), name: name.into() };
        let mut pod = Pod {
            id,
            owner: owner.cloned(),
            started_at: self.clock(),
            skipped_scheduler: app.template.node.is_some(),
            is_one_off: app.kind == Some(OwnerKind::Job),
            ..app.template.clone()
        };
        finish(&mut pod);
        if pod.node.is_some() {
            self.bindings
                .insert(pod.id.uid.clone(), Binding { time: self.now, was_unschedulable: false });
        }
        self.put_pod(pod);
    }

    pub(super) fn put_workload(&mut self, workload: Workload) {
        if self.workloads.get(&workload.id.uid) != Some(&workload) {
            let kind = match workload.id.kind {
                OwnerKind::Deployment => Kind::Deployment,
                OwnerKind::StatefulSet => Kind::StatefulSet,
                OwnerKind::ReplicationController => Kind::ReplicationController,
                _ => Kind::ReplicaSet,
            };
            self.put_object(kind, Object::Workload(Box::new(workload.clone())));
            self.workloads.insert(workload.id.uid.clone(), workload);
        }
    }
}
