//! The event store of one cluster, in memory. Like the Postgres store, it rewrites only the views that a batch names.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use ebbtide::{
    domain::{
        backoff::Backoffs,
        drain::{
            DesiredState, Drain,
            command::Rejection,
            event::{Event, Recorded},
        },
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        reconcile::Batch,
        request::{DrainRequest, OnConflict},
        rules::empty_cluster::{Holding, out_at_once},
    },
    engine::ports::{CommandEnvelope, Commit, Creation, Keyed, Lease, Position, WorkerGuard},
    wire::{DrainStatus, DrainView, NodeView, PodView},
};
use jiff::Timestamp;
use uuid::Uuid;

pub struct StoredDrain {
    pub events: Vec<Recorded>,
    pub view: DrainView,
    pub nodes: Vec<NodeView>,
    pub pods: BTreeMap<Uid, PodView>,
    pub open: bool,
    /// Folded from `events` alone, for the checks.
    pub replayed: Drain,
    requests: Vec<Arc<DrainRequest>>,
    /// The position of its latest event.
    changed_at: Position,
}

impl StoredDrain {
    fn append(&mut self, recorded: Recorded, position: &mut Position) {
        position.0 += 1;
        self.changed_at = *position;
        self.replayed.evolve(&recorded).expect("every stored event can be replayed");
        if !self.requests.last().is_some_and(|last| Arc::ptr_eq(last, &self.replayed.request)) {
            self.requests.push(self.replayed.request.clone());
        }
        self.events.push(recorded);
    }

    /// The request as it was accepted, and after each amendment.
    pub fn requests(&self) -> impl Iterator<Item = &DrainRequest> {
        self.requests.iter().map(|request| &**request)
    }

    fn held_nodes(&self) -> impl Iterator<Item = &NodeView> {
        self.kept_nodes().filter(|_| !self.view.status.state.has_ended())
    }

    /// The nodes that it holds, or held when it ended.
    fn kept_nodes(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes
            .iter()
            .filter(|node| node.handed_over_to.is_none() && (!node.phase.has_ended() || node.phase.awaits_release()))
    }
}

#[derive(Default)]
pub struct Store {
    pub drains: BTreeMap<DrainId, StoredDrain>,
    pub backoffs: Backoffs,
    pub holder: Option<Uuid>,
    pub bound: Option<Uid>,
    pub position: Position,
    epoch: i64,
    expires: Timestamp,
}

impl Store {
    pub fn create(&mut self, drain: &Drain, first: &Recorded, guard: Option<&WorkerGuard>) -> Creation {
        let key = first.event.requested().and_then(|requested| requested.idempotency.as_ref());
        if let Some(earlier) = key.and_then(|idempotency| self.find_by_key(&drain.requester, &idempotency.key)) {
            return Creation::KeyUsed(Box::new(earlier));
        }
        let nodes: Vec<NodeView> = drain.indexes().map(|index| NodeView::of(drain.node(index))).collect();
        let held = self.held(&nodes.iter().map(|node| &node.uid).collect::<Vec<_>>());
        if !held.is_empty() && drain.request.on_conflict != OnConflict::TakeOver {
            return Creation::Held(held);
        }
        if let Some(Err(drains)) = guard.map(|guard| guard.workers.check(&self.holdings(guard.since))) {
            return Creation::WouldEmpty(drains);
        }
        self.position.0 += 1;
        let (events, view, pods) = (vec![first.clone()], DrainView::of(drain), BTreeMap::new());
        let (replayed, requests) = (drain.clone(), vec![drain.request.clone()]);
        self.drains.insert(
            drain.id,
            StoredDrain { events, view, nodes, pods, open: true, replayed, requests, changed_at: self.position },
        );
        Creation::Created
    }

    pub fn holdings(&self, since: Position) -> Vec<Holding> {
        let counts = |stored: &StoredDrain| {
            let status = &stored.view.status;
            (!status.state.has_ended() || stored.changed_at > since)
                && status.wish.known_as() != Some(DesiredState::Cancel)
        };
        let drains = self.drains.iter().rev().filter(|(_, stored)| counts(stored));
        drains
            .map(|(id, stored)| Holding {
                drain: *id,
                nodes: stored.kept_nodes().map(|node| node.uid.clone()).collect(),
                out_at_once: out_at_once(&stored.view.request, stored.nodes.len()),
            })
            .collect()
    }

    pub fn held(&self, uids: &[&Uid]) -> Vec<(NodeName, DrainId)> {
        let all_held = self
            .drains
            .iter()
            .rev()
            .flat_map(|(id, stored)| stored.held_nodes().map(|node| (node, *id)));
        all_held
            .filter(|(node, _)| uids.contains(&&node.uid))
            .map(|(node, id)| (node.name.clone(), id))
            .collect()
    }

    pub fn find_by_key(&self, requester: &Actor, key: &str) -> Option<Keyed> {
        self.drains
            .values()
            .filter(|stored| stored.view.status.requester == *requester)
            .find_map(|stored| {
                let used = stored.events[0].event.requested()?.idempotency.as_ref().filter(|used| used.key == key)?;
                Some(Keyed { fingerprint: used.fingerprint.clone(), drain: stored.view.clone() })
            })
    }

    pub fn holders(&self, nodes: &[NodeName]) -> Vec<(DrainView, Vec<NodeName>)> {
        let holders = self
            .drains
            .values()
            .rev()
            .filter(|stored| stored.held_nodes().any(|node| nodes.contains(&node.name)));
        holders
            .map(|stored| (stored.view.clone(), stored.nodes.iter().map(|node| node.name.clone()).collect()))
            .collect()
    }

    pub fn append_command(&mut self, id: DrainId, envelope: CommandEnvelope) -> Result<DrainView, Rejection> {
        let stored = self
            .drains
            .get_mut(&id)
            .ok_or_else(|| Rejection::NotFound(format!("there is no drain {id}")))?;
        let pod = envelope.command.pod().and_then(|uid| stored.pods.get(uid)).cloned();
        let name = envelope.command.node().or(pod.as_ref().map(|pod| &pod.node));
        let node = stored.nodes.iter().find(|node| Some(&node.name) == name).cloned();
        let mut view = stored.view.clone();
        if let Some(event) = view.apply_command(&envelope.command, envelope.reason, node.as_ref(), pod.as_ref())? {
            stored.append(
                Recorded { seq: view.status.version, time: envelope.time, actor: envelope.actor, event },
                &mut self.position,
            );
            stored.view = view.clone();
            stored.open = true;
        }
        Ok(view)
    }

    pub fn open_drains(&self) -> Vec<(DrainId, u64)> {
        self.drains
            .iter()
            .filter(|(_, stored)| stored.open)
            .map(|(id, stored)| (*id, stored.view.status.version))
            .collect()
    }

    /// Returns one small page, so that a replay needs several pages, as it does for a large drain.
    pub fn events_after(&self, id: DrainId, seq: u64) -> Vec<Recorded> {
        let events = self.drains.get(&id).and_then(|stored| stored.events.get(seq as usize..));
        events.unwrap_or_default().iter().take(64).cloned().collect()
    }

    pub fn commit(&mut self, lease: &Lease, batches: &[Batch]) -> Commit {
        if lease.epoch != self.epoch {
            return Commit::LeaseLost;
        }
        if batches
            .iter()
            .any(|batch| self.drains[&batch.after.id].view.status.version != batch.before.version)
        {
            return Commit::Conflict;
        }
        for Batch { after, events, refreshed, .. } in batches {
            let stored = self.drains.get_mut(&after.id).expect("its version was just read");
            stored.view.status = DrainStatus::of(after);
            stored.open = after.is_open();
            let mut indexes = refreshed.clone();
            for recorded in events {
                stored.append(recorded.clone(), &mut self.position);
                if let Event::Drain(event) = &recorded.event {
                    self.backoffs.evolve(event);
                }
                let Some(index) = recorded.event.node().and_then(|name| after.index_of(name)) else { continue };
                indexes.insert(index);
                if let Some(record) = recorded.event.pod().and_then(|pod| after.node(index).pods.get(&pod.uid)) {
                    stored.pods.insert(record.pod.uid.clone(), PodView::of(after.node(index), record));
                }
            }
            for index in indexes {
                stored.nodes[index] = NodeView::of(after.node(index));
            }
        }
        Commit::Done
    }

    pub fn acquire(&mut self, cluster: &ClusterName, replica: Uuid, term: Duration, now: Timestamp) -> Option<Lease> {
        if now < self.expires {
            return None;
        }
        self.holder = Some(replica);
        self.epoch += 1;
        self.expires = now + term;
        Some(Lease { cluster: cluster.clone(), epoch: self.epoch })
    }

    pub fn extend(&mut self, lease: &Lease, term: Duration, now: Timestamp) -> bool {
        if lease.epoch == self.epoch {
            self.expires = now + term;
        }
        lease.epoch == self.epoch
    }

    pub fn is_held_by(&self, replica: Uuid, now: Timestamp) -> bool {
        self.holder == Some(replica) && now < self.expires
    }
}
