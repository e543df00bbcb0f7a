//! The callers of Ebbtide's API. They request drains, send commands, and release the nodes of rolling drains.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbtide::{
    domain::{
        access::Role,
        drain::{NodePhase, PodState, command::Command},
        names::{DrainId, NodeName},
        request::Mode,
    },
    engine::{Accepted, CreateError, Engine, ports::CommandEnvelope},
};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::{external_changes, scenario, world::SharedWorld};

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
    pub async fn request_drain(self, key: String) {
        let request = self.world.with(|world| scenario::request(&mut world.rng, &world.cluster));
        loop {
            let id = self.world.with(|world| {
                world.observed.requests += 1;
                let number = world.observed.requests;
                world.trace(|| format!("drain {number} is requested: {}", serde_json::json!(request)));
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
