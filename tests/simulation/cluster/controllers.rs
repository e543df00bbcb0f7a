//! The workload controllers, which create and delete each app's pods.

use std::cmp::Reverse;

use ebbtide::domain::{
    duration::Duration,
    marks::{DetachStage, HASH_LABEL},
    names::{Name, NodeName, PodRef},
    snapshot::{
        CreateFailure, Kind, NodeAffinity, Object, Owner, OwnerKind, Pod, PodPhase, Volume, VolumeClaim, Workload,
    },
};
use jiff::Timestamp;

use super::{App, Cluster, NAMESPACE, uids};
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
        if self.placements.is_empty() { self.kubelet_due.values().min().copied() } else { Some(self.now) }
    }

    fn reconcile_app(&mut self, app: &App) {
        let Some(owner) = app.controller() else { return };
        if app.is_workload() {
            self.put_workload(Workload {
                max_surge: app.max_surge,
                min_ready: app.min_ready,
                ..workload(&owner, app.replicas)
            });
        }
        match owner.kind {
            OwnerKind::Deployment => self.reconcile_deployment(app, &owner),
            OwnerKind::StatefulSet => self.reconcile_stateful_set(app, &owner),
            OwnerKind::DaemonSet => self.reconcile_daemon_set(app, &owner),
            _ => self.reconcile_replicas(app, &owner, app.replicas, None),
        }
    }

    /// The newest ReplicaSet gets all replicas, and the older ones shrink as its pods become Ready.
    fn reconcile_deployment(&mut self, app: &App, deployment: &Owner) {
        let mut lacking = app.replicas;
        for revision in (1..=app.revision).rev() {
            let (name, hash) = (format!("{}-r{revision}", app.name), Name::from(format!("r{revision}")));
            let set = Owner { kind: OwnerKind::ReplicaSet, name: name.as_str().into(), uid: name.into() };
            let before = self.workloads.get(&set.uid).map(|set| set.replicas);
            let replicas = if revision == app.revision { lacking } else { lacking.min(before.unwrap_or(0)) };
            if before != Some(replicas) {
                self.record_uncounted_change(&app.name);
            }
            self.adopt(app, &set, &hash);
            self.reconcile_replicas(app, &set, replicas, Some(&hash));
            let failure =
                (self.live_pods(&set).count() < replicas).then(|| CreateFailure::Quota("exceeded quota".into()));
            self.put_workload(Workload {
                owner: Some(deployment.clone()),
                hash: Some(hash),
                failure,
                ..workload(&set, replicas)
            });
            lacking -= self.live_pods(&set).filter(|pod| pod.is_serving()).count().min(lacking);
        }
    }

    fn adopt(&mut self, app: &App, set: &Owner, hash: &Name) {
        let is_orphan = |pod: &&Pod| {
            pod.detachment
                .as_ref()
                .map_or(pod.owner.is_none(), |detachment| detachment.stage == DetachStage::Offered)
                && pod.is_live()
                && pod.labels.get(HASH_LABEL) == Some(hash)
        };
        for uid in uids(self.pods_of(&app.name).filter(is_orphan)) {
            self.edit_pod(&uid, |pod| {
                pod.owner = Some(set.clone());
                if let Some(detachment) = &mut pod.detachment {
                    detachment.stage = DetachStage::Adopted;
                }
            });
        }
    }

    fn reconcile_replicas(&mut self, app: &App, owner: &Owner, replicas: usize, hash: Option<&Name>) {
        let mut pods: Vec<&Pod> = self.live_pods(owner).collect();
        let count = pods.len();
        if count > replicas {
            // A ReplicaSet deletes unscheduled pods first, then pending pods, then unready pods, then the youngest.
            pods.sort_by_key(|pod| (pod.node.is_some(), pod.phase == PodPhase::Running, pod.ready_since.map(Reverse)));
            for uid in uids(pods.into_iter().take(count - replicas)) {
                self.terminate(&uid, None);
            }
        }
        if app.over_quota {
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

    /// A StatefulSet reuses a pod's name, but only after the old pod is gone.
    fn reconcile_stateful_set(&mut self, app: &App, owner: &Owner) {
        let names: Vec<String> = (0..app.replicas).map(|ordinal| format!("{}-{ordinal}", app.name)).collect();
        for uid in uids(self.live_pods(owner).filter(|pod| !names.iter().any(|name| **name == *pod.id.name))) {
            self.record_uncounted_change(&app.name);
            self.terminate(&uid, None);
        }
        for name in names {
            if self.pod_named(&name).is_none() {
                let claims = app.has_volumes.then(|| self.provision(&name)).into_iter().collect();
                self.create_pod(app, Some(owner), name, |pod| pod.claims = claims);
            }
        }
    }

    fn provision(&mut self, pod: &str) -> Name {
        let (claim, volume) = (format!("claim-{pod}"), format!("volume-{pod}"));
        let (name, bound) = (Name::from(claim.as_str()), Name::from(volume.as_str()));
        if self.list(Kind::Claim).all(|known| **known.uid() != *claim) {
            let volume =
                Volume { name: bound.clone(), uid: volume.into(), host_path: false, affinity: NodeAffinity::default() };
            self.put_object(Kind::Volume, Object::Volume(Box::new(volume)));
            let (namespace, uid) = (NAMESPACE.into(), claim.into());
            let claim = VolumeClaim { namespace, name: name.clone(), uid, volume: Some(bound), exclusive: true };
            self.put_object(Kind::Claim, Object::Claim(Box::new(claim)));
        }
        name
    }

    fn reconcile_daemon_set(&mut self, app: &App, owner: &Owner) {
        let lacks_pod = |node: &&NodeName| self.pods_of(&app.name).all(|pod| pod.node.as_ref() != Some(node));
        for node in self.nodes.keys().filter(lacks_pod).cloned().collect::<Vec<_>>() {
            let name = format!("{}-{}", app.name, self.next_serial());
            self.create_pod(app, Some(owner), name, |pod| pod.node = Some(node));
        }
    }

    fn live_pods<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = &'a Pod> {
        self.pods
            .values()
            .filter(|pod| pod.owner.as_ref().is_some_and(|found| found.uid == owner.uid) && pod.is_live())
    }

    fn create_pod(&mut self, app: &App, owner: Option<&Owner>, name: String, finish: impl FnOnce(&mut Pod)) {
        let id = PodRef { namespace: NAMESPACE.into(), uid: self.new_uid(&name), name: name.into() };
        let mut pod = Pod { id, owner: owner.cloned(), ..app.template.clone() };
        finish(&mut pod);
        self.put_pod(pod);
    }

    fn put_workload(&mut self, workload: Workload) {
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

fn workload(id: &Owner, replicas: usize) -> Workload {
    Workload {
        id: id.clone(),
        namespace: NAMESPACE.into(),
        owner: None,
        replicas,
        node: None,
        protects_pods: false,
        max_surge: 0,
        min_ready: Duration::ZERO,
        hash: None,
        failure: None,
    }
}
