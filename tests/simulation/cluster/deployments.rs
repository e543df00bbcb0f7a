//! The Deployment controller, and what people can do to a Deployment's ReplicaSets.

use ebbtide::domain::{
    marks::{DetachStage, HASH_LABEL},
    names::Name,
    snapshot::{Kind, Owner, OwnerKind, Pod, Workload},
};

use super::{App, Cluster, uids};

impl Cluster {
    /// The newest ReplicaSet gets all replicas, and the older ones shrink as its pods become Ready.
    pub(super) fn reconcile_deployment(&mut self, app: &App, deployment: &Owner) {
        let mut lacking = app.replicas;
        for revision in (app.oldest_revision..=app.revision).rev() {
            let (set, hash) = replica_set(app, revision);
            let before = self.workloads.get(&set.uid).map(|set| set.replicas);
            let replicas = if revision == app.revision { lacking } else { lacking.min(before.unwrap_or(0)) };
            if before != Some(replicas) {
                self.record_uncounted_change(&app.name);
            }
            self.adopt(app, &set, &hash);
            self.reconcile_replicas(app, &set, replicas, Some(&hash));
            self.put_workload(Workload {
                owner: (!app.is_orphaned).then(|| deployment.clone()),
                hash: Some(hash),
                failure: app.refusal.clone().filter(|_| self.live_pods(&set).count() < replicas),
                ..app.workload(&set, replicas)
            });
            lacking -= self.live_pods(&set).filter(|pod| pod.is_serving()).count().min(lacking);
        }
        if app.is_orphaned {
            self.collect_garbage(app, deployment);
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

    /// Whether more than the newest ReplicaSet wants pods.
    pub fn is_rolling_out(&self, app: &App) -> bool {
        let replicas = |revision| self.workloads.get(&replica_set(app, revision).0.uid).map(|set| set.replicas);
        replicas(app.revision).is_none() || (app.oldest_revision..app.revision).any(|old| replicas(old) > Some(0))
    }

    /// `kubectl delete deployment --cascade=orphan`.
    pub fn orphan(&mut self, app: &App) {
        let Some(deployment) = app.controller() else { return };
        self.edit_app(&app.name, |app| app.is_orphaned = true);
        self.remove_workload(Kind::Deployment, &deployment);
        for uid in uids(self.pods.values().filter(|pod| pod.owner.as_ref() == Some(&deployment))) {
            self.edit_pod(&uid, |pod| pod.owner = None);
        }
    }

    /// Starts a rollout, and deletes every older ReplicaSet with its pods.
    pub fn prune_replica_sets(&mut self, app: &App) {
        self.record_uncounted_change(&app.name);
        self.pruned_pods.extend(uids(self.pods_of(&app.name)));
        for revision in app.oldest_revision..=app.revision {
            let (set, _) = replica_set(app, revision);
            self.remove_workload(Kind::ReplicaSet, &set);
            self.collect_garbage(app, &set);
        }
        self.edit_app(&app.name, |app| {
            app.revision += 1;
            app.oldest_revision = app.revision;
        });
    }

    fn collect_garbage(&mut self, app: &App, deleted: &Owner) {
        for uid in uids(self.live_pods(deleted)) {
            self.record_uncounted_change(&app.name);
            self.terminate(&uid, None);
        }
    }

    fn remove_workload(&mut self, kind: Kind, id: &Owner) {
        if self.workloads.remove(&id.uid).is_some() {
            self.remove_object(kind, &id.uid);
        }
    }
}

/// The ReplicaSet of a revision, and its hash.
fn replica_set(app: &App, revision: u32) -> (Owner, Name) {
    let name = format!("{}-r{revision}", app.name);
    (Owner { kind: OwnerKind::ReplicaSet, name: name.as_str().into(), uid: name.as_str().into() }, name.into())
}
