//! What others do to the cluster while Ebbtide drains it.

use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{OwnerKind, PodPhase},
};

use crate::{
    cluster::App,
    scenario::{self, DELAY},
    world::{Shared, World},
};

pub async fn meddle(shared: Shared) {
    let (node, choice) = shared.with(|world| {
        // Mostly where it matters.
        let marked = world
            .dice
            .pick(world.cluster.nodes.values().filter(|node| node.marks.annotation.is_some()));
        let node = marked
            .filter(|_| world.dice.chance(0.7))
            .or_else(|| world.dice.pick(world.cluster.nodes.values()));
        (node.map(|node| node.name.clone()).unwrap_or_default(), world.dice.between(0, 9))
    });
    match choice {
        0 => replace_node(&shared, &node).await,
        1 => reboot(&shared, &node).await,
        2..=4 => shared.with(|world| world.meddle_with_node(&node)),
        _ => drop(shared.with(World::meddle_with_app)),
    }
}

async fn replace_node(shared: &Shared, name: &NodeName) {
    shared.with(|world| {
        world.note(|| format!("somebody deletes {name}"));
        world.witness_node_deletion(name);
        world.cluster.remove_node(name);
    });
    shared.pause(300, 8_000).await;
    shared.with(|world| {
        if !world.cluster.nodes.contains_key(name) && world.dice.chance(0.7) {
            world.cluster.add_node(name, "a", 100);
        }
    });
}

pub async fn reboot(shared: &Shared, name: &NodeName) {
    shared.with(|world| world.cluster.edit_node(name, |node| node.ready = false));
    shared.pause(300, 4_000).await;
    shared.with(|world| world.cluster.edit_node(name, |node| node.ready = true));
}

impl World {
    fn meddle_with_node(&mut self, name: &NodeName) {
        let Some(mut node) = self.cluster.nodes.get(name).cloned() else { return };
        self.note(|| format!("somebody edits {name}"));
        match self.dice.between(0, 5) {
            0..=2 => node.marks.cordoned = !node.marks.cordoned,
            3 => node.marks.annotation = None,
            _ if node.delays.is_empty() => node.delays.push(DELAY.into()),
            _ => node.delays.clear(),
        }
        self.witness_hand_edit(&node);
        self.cluster.edit_node(name, |it| *it = node);
    }

    fn meddle_with_app(&mut self) -> Option<()> {
        let app = self.dice.pick(self.cluster.apps.values().filter(|app| app.is_workload()))?.clone();
        let (name, is_deployment) = (&app.name, app.kind == Some(OwnerKind::Deployment));
        let pod = self.dice.pick(self.cluster.pods_of(name))?.clone();
        self.note(|| format!("somebody meddles with {name}"));
        self.cluster.upset(name);
        match self.dice.between(0, 8) {
            0 | 1 => self.cluster.edit_app(name, |app| app.replicas = self.dice.between(1, 5)),
            2 if is_deployment => self.cluster.edit_app(name, |app| app.revision += 1),
            3 if is_deployment => self.cluster.edit_app(name, |app| app.over_quota = !app.over_quota),
            4 => self.cluster.edit_pod(&pod.id.uid, |pod| pod.ready_since = None),
            5 => {
                let budget = self.dice.pick(self.cluster.budgets.values())?;
                let (name, apps) = (budget.object.name.clone(), budget.apps.clone());
                self.cluster.set_budget(&name, apps, scenario::limit(&mut self.dice, app.replicas), false);
            }
            6 => {
                // It names its node, and so gets past any cordon.
                let mut latecomer = App::new(&format!("late{}", self.cluster.apps.len()), None, 1);
                latecomer.template.node = self.dice.pick(self.cluster.nodes.keys().cloned());
                latecomer.template.consent.safe_to_evict = self.dice.chance(0.6);
                self.cluster.add_app(latecomer);
            }
            _ => self.cluster.terminate(&pod.id.uid, None),
        }
        Some(())
    }

    /// Does all that any blocker could ask of the cluster.
    pub fn clear_the_way(&mut self) {
        self.note(|| "every obstacle is removed");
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
                (app.never_ready, app.over_quota, app.template.finalizers) = (false, false, Box::default());
                app.replicas *= usize::from(app.kind != Some(OwnerKind::Job));
            });
        }
        for uid in cluster.pods.keys().cloned().collect::<Vec<Uid>>() {
            cluster.edit_pod(&uid, |pod| {
                pod.finalizers = Box::default();
                if pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::Job) {
                    (pod.phase, pod.ready_since) = (PodPhase::Finished, None);
                }
            });
            // It has no kubelet to remove it.
            if cluster.pods[&uid].is_terminating() && cluster.pods[&uid].node.is_none() {
                cluster.remove_pod(&uid);
            }
        }
    }
}
