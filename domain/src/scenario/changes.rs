//! What other people and controllers do to the cluster. The planner sees each change at once, and reacts.

use jiff::Timestamp;

use super::{App, Hold, NAMESPACE, Pdb, Scenario, app::GPU, cluster::Cluster};
use crate::{
    names::DrainId,
    selector::Selector,
    snapshot::{Attachment, Kind, Lease, Node, Object, OwnerKind, Pod, PodPhase, TrafficSelector},
};

impl Scenario {
    fn change(&mut self, change: impl FnOnce(&mut Cluster)) {
        change(&mut self.cluster);
        self.cluster.run_controllers();
        self.react();
    }

    pub fn add_node(&mut self, name: &str) {
        self.change(|cluster| cluster.add_node(name));
    }

    pub fn edit_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        self.change(|cluster| cluster.edit_node(name, change));
    }

    pub fn label_node(&mut self, name: &str, key: &str, value: &str) {
        self.edit_node(name, |node| node.labels = node.labels.with(key, value.into()));
    }

    pub fn give_gpus(&mut self, node: &str, count: u64) {
        self.edit_node(node, |node| node.other_allocatable = [(GPU.into(), count)].into());
    }

    pub fn cordon(&mut self, node: &str) {
        self.edit_node(node, |node| node.marks.cordoned = true);
    }

    pub fn uncordon(&mut self, node: &str) {
        self.edit_node(node, |node| node.marks.cordoned = false);
    }

    /// Replaces the node's delay-deletion annotations.
    pub fn set_delays(&mut self, node: &str, keys: &[&str]) {
        self.edit_node(node, |node| node.delays = keys.iter().map(|&key| key.into()).collect());
    }

    /// Deletes the node together with its pods.
    pub fn delete_node(&mut self, name: &str) {
        self.change(|cluster| {
            cluster.nodes.remove(name).expect("the cluster has no such node");
            cluster.pods.retain(|entry| entry.pod.node.as_deref() != Some(name));
        });
    }

    /// Deletes the node alone. Its pods look as they did, until Kubernetes collects them.
    pub fn delete_node_object(&mut self, name: &str) {
        self.change(|cluster| assert!(cluster.nodes.remove(name).is_some()));
    }

    /// Adds the app with all its pods running, even on a cordoned node.
    pub fn add_app(&mut self, app: App) {
        self.change(|cluster| cluster.add_app(app));
    }

    pub fn hold(&mut self, hold: Hold, app: &str) {
        self.change(|cluster| {
            cluster.apps.get_mut(app).expect("the cluster has no such app").holds.insert(hold);
        });
    }

    pub fn lift(&mut self, hold: Hold, app: &str) {
        self.change(|cluster| assert!(cluster.apps.get_mut(app).is_some_and(|app| app.holds.remove(&hold))));
    }

    /// Sets the replicas of the app's controller, and of a Deployment's ReplicaSets.
    pub fn scale(&mut self, app: &str, replicas: usize) {
        self.change(|cluster| {
            cluster.apps.get_mut(app).expect("the cluster has no such app").controller.replicas = replicas;
            for workload in cluster.workloads_of(app) {
                workload.replicas = replicas;
            }
        });
    }

    /// Takes the `nodeName` out of the app's template.
    pub fn unpin(&mut self, app: &str) {
        self.change(|cluster| cluster.workloads_of(app).for_each(|workload| workload.node = None));
    }

    /// Gives a Deployment a new template.
    pub fn roll_out(&mut self, app: &str) {
        self.change(|cluster| {
            cluster.add_replica_set(&app.into());
        });
    }

    /// Sets a quota on the number of pods.
    pub fn limit_pods(&mut self, most: usize) {
        self.change(|cluster| cluster.pod_limit = most);
    }

    /// Makes admission refuse every new pod with `message`, or accept pods again.
    pub fn refuse_pods(&mut self, message: Option<&'static str>) {
        self.change(|cluster| cluster.pod_refusal = message);
    }

    pub fn edit_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        self.change(|cluster| cluster.edit_pod(name, change));
    }

    /// Lets the pod run to completion. It stays on its node.
    pub fn complete_pod(&mut self, name: &str) {
        self.edit_pod(name, |pod| pod.phase = PodPhase::Finished);
    }

    /// Deletes the pod with its grace period, as `kubectl delete` does.
    pub fn delete_pod(&mut self, name: &str) {
        self.change(|cluster| cluster.terminate(name, None));
    }

    /// Adds a placeholder for `pod` that no call of the running planner created.
    pub fn add_stray_placeholder(&mut self, pod: &str, drain: DrainId) {
        let pod = self.pod(pod).clone();
        let installation = self.policy.installation;
        self.change(|cluster| cluster.add_placeholder(pod, drain, installation));
    }

    /// Adds the budget, or replaces the budget that has its name.
    pub fn set_budget(&mut self, pdb: Pdb) {
        self.change(|cluster| {
            cluster.budgets.insert(pdb.budget.name.clone(), pdb);
        });
    }

    pub fn remove_budget(&mut self, name: &str) {
        self.change(|cluster| assert!(cluster.budgets.remove(name).is_some()));
    }

    /// With no `expires_at`, the holder keeps renewing the Lease.
    pub fn give_lease(&mut self, holder: &str, expires_at: Option<Timestamp>) {
        let lease = Lease {
            uid: "Lease".into(),
            namespace: NAMESPACE.into(),
            name: "leader".into(),
            holder: Some(holder.into()),
            expires_at,
        };
        self.change(|cluster| cluster.put(Kind::Lease, Object::Lease(lease.into())));
    }

    /// Deletes a Deployment with `--cascade=orphan`.
    pub fn orphan(&mut self, app: &str) {
        self.change(|cluster| {
            cluster
                .workloads
                .retain(|(name, workload)| **name != *app || workload.id.kind != OwnerKind::Deployment);
            cluster.workloads_of(app).for_each(|set| set.owner = None);
            let detached = cluster.pods_of(app).filter(|pod| pod.controller_is(OwnerKind::Deployment));
            for name in detached.map(|pod| pod.id.name.clone()).collect::<Vec<_>>() {
                cluster.edit_pod(&name, |pod| pod.owner = None);
            }
        });
    }

    /// Deletes the oldest ReplicaSet of a Deployment, with its pods.
    pub fn prune_replica_set(&mut self, app: &str) {
        self.change(|cluster| {
            let set = cluster.workloads_of(app).find(|set| set.hash.is_some()).unwrap().id.clone();
            cluster.workloads.retain(|(_, workload)| workload.id != set);
            cluster.pods.retain(|entry| entry.pod.owner.as_ref() != Some(&set));
        });
    }

    pub fn attach_volume(&mut self, volume: &str, node: &str) {
        let attachment = Attachment { uid: volume.into(), node: node.into(), volume: volume.into() };
        self.change(|cluster| cluster.put(Kind::Attachment, Object::Attachment(attachment.into())));
    }

    pub fn detach_volume(&mut self, volume: &str) {
        self.change(|cluster| assert!(cluster.others.remove(volume).is_some()));
    }

    /// Adds a Service with `externalTrafficPolicy: Local`.
    pub fn add_local_service(&mut self, selector: Selector) {
        self.add_service("local", Some(selector), Vec::new());
    }

    /// Adds a Service whose selector mentions `pod-template-hash`.
    pub fn add_service_by_hash(&mut self, selector: Selector) {
        self.add_service("by-hash", None, vec![selector]);
    }

    fn add_service(&mut self, uid: &str, local_backends: Option<Selector>, by_hash: Vec<Selector>) {
        let service = TrafficSelector { namespace: NAMESPACE.into(), uid: uid.into(), local_backends, by_hash };
        self.change(|cluster| cluster.put(Kind::Service, Object::TrafficSelector(service.into())));
    }
}
