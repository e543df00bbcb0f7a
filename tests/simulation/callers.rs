//! The callers of Ebbtide's API. They request drains, send commands, and release the nodes of rolling drains.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbtide::{
    domain::{
        access::Role,
        drain::{Drain, NodePhase, NodeSet, PodState, command::Command},
        names::{DrainId, NodeName},
        request::{Amendment, DrainRequest, Mode, OnTimeout},
    },
    engine::{Accepted, CreateError, Engine, ports::CommandEnvelope},
};
use serde_json::json;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::{
    external_changes, scenario,
    world::{SharedWorld, World},
};

/// Callers need a timeout, because a replica that has crashed never answers.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Callers {
    pub world: SharedWorld,
    /// The latest process of each replica.
    pub engines: Arc<Mutex<Vec<Engine>>>,
}

impl Callers {
    fn any_engine(&self) -> Engine {
        let engines = self.engines.lock().unwrap();
        self.world
            .with(|world| world.rng.pick(engines.iter()))
            .expect("there is a replica")
            .clone()
    }

    /// Repeats the request, with the same idempotency key, until a replica accepts or refuses it.
    pub async fn request_drain(self, key: String, request: DrainRequest) {
        loop {
            let id = self.world.with(|world| {
                world.observed.requests += 1;
                let number = world.observed.requests;
                world.trace(|| format!("drain {number} is requested: {}", json!(request)));
                DrainId(Uuid::from_u128(number))
            });
            let engine = self.any_engine();
            match timeout(REQUEST_TIMEOUT, engine.create(id, request.clone(), "pipeline".into(), Some(key.clone())))
                .await
            {
                Ok(Ok(Accepted::New(drain) | Accepted::Known(drain))) => {
                    return self.world.with(|world| world.observed.accepted.push(drain.status.id));
                }
                Err(_) | Ok(Err(CreateError::Store(_) | CreateError::Cluster(_))) => {
                    self.world.sleep_between(100, 2_000).await
                }
                Ok(Err(refusal)) => {
                    return self.world.with(|world| world.trace(|| format!("it is refused: {refusal}")));
                }
            }
        }
    }

    /// Repeats the command until the store accepts or rejects it.
    pub async fn append_command(&self, id: DrainId, command: Command) {
        loop {
            let envelope = CommandEnvelope {
                command: command.clone(),
                actor: "admin".into(),
                reason: None,
                time: self.world.now(),
            };
            if let Ok(Ok(_)) = timeout(REQUEST_TIMEOUT, self.any_engine().store.append_command(id, envelope)).await {
                return;
            }
            self.world.sleep_between(100, 2_000).await;
        }
    }

    pub async fn send_random_command(self) {
        let choice = self.world.with(|world| {
            let rng = &mut world.rng;
            let (id, stored) = rng.pick(&world.store.drains)?;
            let mut pods = stored
                .pods
                .values()
                .filter(|pod| matches!(pod.state.known_as(), Some(PodState::Pending | PodState::Replacing)));
            let command = match rng.between(0, 10) {
                0 | 1 => Command::Cancel,
                2..=4 => Command::Pause(None),
                5 => Command::Release,
                6 => Command::ReleaseNode(rng.pick(&stored.nodes)?.name.clone()),
                7 => Command::Skip(rng.pick(&mut pods)?.pod.uid.clone()),
                8 => Command::Force(rng.pick(&mut pods)?.pod.uid.clone()),
                _ => Command::Amend(Box::new(scenario::amendment(rng)), Role::Admin),
            };
            Some((*id, matches!(command, Command::Pause(_)) && rng.chance(0.85), command))
        });
        let Some((id, resumes, command)) = choice else { return };
        self.append_command(id, command).await;
        if resumes {
            self.world.sleep_between(1, 6_000).await;
            self.append_command(id, Command::Resume(None, Role::Admin)).await;
        }
    }

    pub async fn switch_force_off(self) {
        let is_forcing = |drain: &&Drain| drain.nodes_in(NodeSet::Draining).any(|node| node.forced);
        let forcing =
            |world: &World| Some(world.store.drains.values().map(|stored| &stored.replayed).find(is_forcing)?.id);
        if let Some(id) = self.world.watch_for(forcing).await {
            self.world.with(|world| world.observed.reach("force switched off"));
            let amendment = Amendment { on_timeout: Some(OnTimeout::Fail), ..Amendment::default() };
            self.append_command(id, Command::Amend(Box::new(amendment), Role::Admin)).await;
        }
    }

    /// Acts as a pipeline that patches and releases the nodes of rolling drains. Sometimes the pipeline releases a node
    /// that is still rebooting.
    pub async fn patch_nodes(self) {
        loop {
            sleep(Duration::from_secs(2)).await;
            for (id, node) in self.nodes_of_rolling_drains(|phase| phase == NodePhase::Done) {
                if self.world.with(|world| world.rng.chance(0.3)) {
                    let (world, node) = (self.world.clone(), node.clone());
                    tokio::spawn(async move { external_changes::reboot(&world, &node).await });
                }
                self.append_command(id, Command::ReleaseNodeAsFound(node)).await;
            }
        }
    }

    /// Acts as a pipeline that switches each node off the moment that it is done. It deletes some retired nodes, and
    /// switches the others on again later.
    pub async fn switch_off_nodes(self) {
        let (world, mut seen) = (&self.world, BTreeSet::new());
        let node_done = world.with(|world| world.node_done.clone());
        loop {
            node_done.notified().await;
            let done: Vec<_> = world.with(|world| {
                let cordoned = world.all_done_nodes().filter(|(_, node)| node.marks.cordoned);
                cordoned.map(|(state, node)| (node.name.clone(), state.since)).collect()
            });
            for (name, _) in done.into_iter().filter(|done| seen.insert(done.clone())) {
                world.with(|world| {
                    world.observed.reach("a done node switched off");
                    world.switch_off(&name);
                });
                tokio::spawn(self.clone().finish_maintenance(name));
            }
        }
    }

    async fn finish_maintenance(self, name: NodeName) {
        self.world.sleep_between(300, 6_000).await;
        self.world.with(|world| {
            let is_rolling = world.store.drains.values().any(|stored| stored.view.request.mode == Mode::Rolling);
            if is_rolling || world.observed.obstacles_are_removed || world.rng.chance(0.5) {
                world.cluster.set_ready(&name, true);
            } else {
                world.trace(|| format!("the pipeline deletes {name}"));
                world.record_node_deletion(&name);
                world.cluster.remove_node(&name);
            }
        });
    }

    pub fn nodes_of_rolling_drains(&self, filter: fn(NodePhase) -> bool) -> Vec<(DrainId, NodeName)> {
        self.world.with(|world| {
            let rolling = world
                .store
                .drains
                .iter()
                .filter(|(_, stored)| stored.open && stored.view.request.mode == Mode::Rolling);
            let nodes = rolling.flat_map(|(id, stored)| stored.nodes.iter().map(|node| (*id, node)));
            let own =
                nodes.filter(|(_, node)| node.phase.known_as().is_some_and(filter) && node.handed_over_to.is_none());
            own.map(|(id, node)| (id, node.name.clone())).collect()
        })
    }
}
