//! The changes that other people make to the cluster while Ebbtide drains it.

use ebbtide::domain::{
    names::NodeName,
    snapshot::{CreateFailure, OwnerKind},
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
        (node.map(|node| node.name.clone()).unwrap_or_default(), world.rng.between(0, 14))
    });
    match choice {
        0 => replace_node(&shared, &node).await,
        1 => reboot(&shared, &node).await,
        2..=4 => shared.with(|world| world.change_node(&node)),
        5 => shared.with(|world| world.switch_off(&node)),
        6 => shared.with(World::uncordon_done_node),
        7..=9 => shared.with(World::change_deployment),
        _ => shared.with(World::change_app),
    }
}

pub async fn change_deployment_in_mid_move(shared: SharedWorld) {
    let has_detached = |world: &World| world.cluster.pods.values().any(|pod| pod.detached().is_some()).then_some(());
    if shared.watch_for(has_detached).await.is_some() {
        shared.with(World::change_deployment);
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
    shared.with(|world| world.cluster.set_ready(name, false));
    shared.sleep_between(300, 4_000).await;
    shared.with(|world| world.cluster.set_ready(name, true));
}

impl World {
    pub fn switch_off(&mut self, name: &NodeName) {
        self.trace(|| format!("somebody switches {name} off"));
        self.cluster.switch_off(name);
    }

    fn uncordon_done_node(&mut self) {
        let done: Vec<NodeName> = self.all_done_nodes().map(|(_, node)| node.name.clone()).collect();
        if let Some(name) = self.rng.pick(done) {
            self.trace(|| format!("somebody uncordons {name}"));
            self.cluster.edit_node(&name, |node| node.marks.cordoned = false);
        }
    }

    /// Prefers a Deployment that has a detached pod.
    fn change_deployment(&mut self) {
        let cluster = &self.cluster;
        let has_detached = |app: &App| cluster.pods_of(&app.name).any(|pod| pod.is_live() && pod.detachment.is_some());
        let deployments = || {
            cluster
                .apps
                .values()
                .filter(|app| app.kind == Some(OwnerKind::Deployment) && !app.is_orphaned)
        };
        let mid_move = self.rng.pick(deployments().filter(|app| has_detached(app)));
        let Some(app) = mid_move.or_else(|| self.rng.pick(deployments())).cloned() else { return };
        let (name, is_mid_move) = (&app.name, mid_move.is_some());
        self.trace(|| format!("somebody changes the Deployment {name}"));
        match self.rng.between(0, 5) {
            0 if !self.cluster.is_rolling_out(&app) => {
                self.observed.reached.extend(is_mid_move.then_some("a detached pod orphaned"));
                self.cluster.orphan(&app);
            }
            1 => {
                self.observed.reached.extend(is_mid_move.then_some("a detached pod's ReplicaSet pruned"));
                self.cluster.prune_replica_sets(&app);
            }
            2 | 3 if app.refusal.is_some() => self.cluster.edit_app(name, |app| app.refusal = None),
            2 => {
                self.observed.failed_surges.insert(name.clone());
                self.cluster
                    .edit_app(name, |app| app.refusal = Some(CreateFailure::Quota("exceeded quota".into())));
            }
            3 => self
                .cluster
                .edit_app(name, |app| app.refusal = Some(CreateFailure::Refused("denied".into()))),
            _ => self.cluster.edit_app(name, |app| app.revision += 1),
        }
    }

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
        let workloads = self.cluster.apps.values().filter(|app| app.is_workload() && !app.is_orphaned);
        let Some(app) = self.rng.pick(workloads).cloned() else { return };
        let name = &app.name;
        let Some(pod) = self.rng.pick(self.cluster.pods_of(name)).cloned() else { return };
        self.trace(|| format!("somebody meddles with {name}"));
        self.cluster.record_uncounted_change(name);
        match self.rng.between(0, 6) {
            0 | 1 => self.cluster.edit_app(name, |app| app.replicas = self.rng.between(1, 5)),
            2 => self.cluster.crash_pod(&pod.id.uid),
            3 => {
                let Some(budget) = self.rng.pick(self.cluster.budgets.values()) else { return };
                let (name, apps) = (budget.object.name.clone(), budget.apps.clone());
                self.cluster.set_budget(&name, apps, scenario::limit(&mut self.rng, app.replicas), false);
            }
            4 => {
                // This pod sets `nodeName`, so a cordon does not keep it off the node.
                let mut late_pod = App::new(&format!("late{}", self.cluster.apps.len()), None, 1);
                late_pod.template.node = self.rng.pick(self.cluster.nodes.keys().cloned());
                late_pod.template.consent.safe_to_evict = self.rng.chance(0.6);
                self.cluster.add_app(late_pod);
            }
            _ => self.cluster.terminate(&pod.id.uid, None),
        }
    }
}
