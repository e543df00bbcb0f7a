//! The changes that other people make to the cluster while Ebbtide drains it.

use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{OwnerKind, PodPhase},
};

use crate::{
    cluster::App,
    scenario::{self, DELAY},
    world::{SharedWorld, World},
};

pub async fn make_random_change(shared: SharedWorld) {
    let (node, choice) = shared.with(|world| {
        // Prefer a node that Ebbtide has marked, because a change there is more likely to show a bug.
        let marked = world
            .rng
            .pick(world.cluster.nodes.values().filter(|node| node.marks.annotation.is_some()));
        let node = if marked.is_some() && world.rng.chance(0.7) {
            marked
        } else {
            world.rng.pick(world.cluster.nodes.values())
        };
        (node.map(|node| node.name.clone()).unwrap_or_default(), world.rng.between(0, 9))
    });
    match choice {
        0 => replace_node(&shared, &node).await,
        1 => reboot(&shared, &node).await,
        2..=4 => shared.with(|world| world.change_node(&node)),
        _ => shared.with(World::change_app),
    }
}

async fn replace_node(shared: &SharedWorld, name: &NodeName) {
    shared.with(|world| {
        world.trace(|| format!("somebody deletes {name}"));
        world.record_node_deletion(name);
        world.cluster.remove_node(name);
    });
    shared.sleep_between(300, 8_000).await;
    shared.with(|world| {
        if !world.cluster.nodes.contains_key(name) && world.rng.chance(0.7) {
            world.cluster.add_node(name, "a", 100);
        }
    });
}

pub async fn reboot(shared: &SharedWorld, name: &NodeName) {
    shared.with(|world| world.cluster.edit_node(name, |node| node.ready = false));
    shared.sleep_between(300, 4_000).await;
    shared.with(|world| world.cluster.edit_node(name, |node| node.ready = true));
}

impl World {
    fn change_node(&mut self, name: &NodeName) {
        let Some(mut node) = self.cluster.nodes.get(name).cloned() else { return };
        self.trace(|| format!("somebody edits {name}"));
        match self.rng.between(0, 5) {
            0..=2 => node.marks.cordoned = !node.marks.cordoned,
            3 => node.marks.annotation = None,
            _ if node.delays.is_empty() => node.delays.push(DELAY.into()),
            _ => node.delays.clear(),
        }
        self.record_manual_edit(&node);
        self.cluster.edit_node(name, |stored| *stored = node);
    }

    fn change_app(&mut self) {
        let workloads = self.cluster.apps.values().filter(|app| app.is_workload());
        let Some(app) = self.rng.pick(workloads).cloned() else { return };
        let (name, is_deployment) = (&app.name, app.kind == Some(OwnerKind::Deployment));
        let Some(pod) = self.rng.pick(self.cluster.pods_of(name)).cloned() else { return };
        self.trace(|| format!("somebody meddles with {name}"));
        self.cluster.record_uncounted_change(name);
        match self.rng.between(0, 8) {
            0 | 1 => self.cluster.edit_app(name, |app| app.replicas = self.rng.between(1, 5)),
            2 if is_deployment => self.cluster.edit_app(name, |app| app.revision += 1),
            3 if is_deployment => self.cluster.edit_app(name, |app| app.over_quota = !app.over_quota),
            4 => self.cluster.edit_pod(&pod.id.uid, |pod| pod.ready_since = None),
            5 => {
                let Some(budget) = self.rng.pick(self.cluster.budgets.values()) else { return };
                let (name, apps) = (budget.object.name.clone(), budget.apps.clone());
                self.cluster.set_budget(&name, apps, scenario::limit(&mut self.rng, app.replicas), false);
            }
            6 => {
                // This pod sets `nodeName`, so a cordon does not keep it off the node.
                let mut late_pod = App::new(&format!("late{}", self.cluster.apps.len()), None, 1);
                late_pod.template.node = self.rng.pick(self.cluster.nodes.keys().cloned());
                late_pod.template.consent.safe_to_evict = self.rng.chance(0.6);
                self.cluster.add_app(late_pod);
            }
            _ => self.cluster.terminate(&pod.id.uid, None),
        }
    }

    /// Makes every change in the cluster that a blocker's remedy could ask for.
    pub fn remove_obstacles(&mut self) {
        self.trace(|| "every obstacle is removed");
        let cluster = &mut self.cluster;
        cluster.add_node("spare", "c", 1000);
        for name in cluster.budgets.keys().cloned().collect::<Vec<Name>>() {
            cluster.remove_budget(&name);
        }
        for name in cluster.nodes.keys().cloned().collect::<Vec<NodeName>>() {
            cluster.edit_node(&name, |node| node.delays.clear());
        }
        for name in cluster.apps.keys().cloned().collect::<Vec<Name>>() {
            cluster.edit_app(&name, |app| {
                app.never_ready = false;
                app.over_quota = false;
                app.template.tolerations = Box::default();
                app.template.finalizers = Box::default();
                if app.kind == Some(OwnerKind::Job) {
                    app.replicas = 0;
                }
            });
        }
        for uid in cluster.pods.keys().cloned().collect::<Vec<Uid>>() {
            cluster.edit_pod(&uid, |pod| {
                pod.finalizers = Box::default();
                pod.tolerations = Box::default();
                if pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::Job) {
                    pod.phase = PodPhase::Finished;
                    pod.ready_since = None;
                }
            });
            // A pod without a node has no kubelet that would remove it.
            if cluster.pods[&uid].is_terminating() && cluster.pods[&uid].node.is_none() {
                cluster.remove_pod(&uid);
            }
        }
    }
}
