//! Removes every obstacle to a drain, as the people who read the blockers' remedies would.

use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{NodeAffinity, OwnerKind, Pod, PodPhase, Volume},
};

use crate::{
    cluster::{App, Storage},
    world::World,
};

impl World {
    pub fn remove_obstacles(&mut self) {
        self.trace(|| "every obstacle is removed");
        self.observed.obstacles_are_removed = true;
        let cluster = &mut self.cluster;
        cluster.add_node("spare", "c", 1000);
        for name in cluster.budgets.keys().cloned().collect::<Vec<Name>>() {
            cluster.remove_budget(&name);
        }
        for name in cluster.nodes.keys().cloned().collect::<Vec<NodeName>>() {
            cluster.edit_node(&name, |node| node.delays.clear());
            cluster.set_ready(&name, true);
        }
        for (claim, volume) in cluster.volumes.clone() {
            cluster.put_volume(claim, Volume { affinity: NodeAffinity::default(), ..volume });
        }
        for name in cluster.apps.keys().cloned().collect::<Vec<Name>>() {
            cluster.record_uncounted_change(&name);
            cluster.edit_app(&name, repair_app);
        }
        for uid in cluster.pods.keys().cloned().collect::<Vec<Uid>>() {
            cluster.edit_pod(&uid, repair_pod);
            // A pod without a node has no kubelet that would remove it.
            if cluster.pods[&uid].is_terminating() && cluster.pods[&uid].node.is_none() {
                cluster.remove_pod(&uid);
            }
        }
    }
}

fn repair_app(app: &mut App) {
    app.never_ready = false;
    app.needs_lease = false;
    app.refusal = None;
    app.storage = app.storage.map(|_| Storage::Network);
    app.template.node = None;
    repair_pod(&mut app.template);
    if app.kind == Some(OwnerKind::Job) {
        app.replicas = 0;
    }
}

fn repair_pod(pod: &mut Pod) {
    pod.finalizers = Box::default();
    pod.tolerations = Box::default();
    pod.affinity = NodeAffinity::default();
    if pod.controller_is(OwnerKind::Job) {
        pod.phase = PodPhase::Finished;
        pod.ready_since = None;
    }
}
