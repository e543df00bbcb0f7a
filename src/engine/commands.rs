//! Creates and plans drains. Any replica can do both, without the lease.

use std::sync::Arc;

use futures::try_join;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::{
    cluster::{ClusterHandle, ReadError},
    ports::{ClusterError, Creation, Keyed, Position, StoreError, WorkerGuard},
    replica::Engine,
};
use crate::{
    domain::{
        drain::{
            Drain, attaches,
            event::{DrainEvent, Event, Idempotency, Recorded, Requested, Target},
        },
        dry_run::{Plan, plan},
        names::{Actor, ClusterName, DrainId, NodeName, some_of},
        request::{DrainRequest, InvalidField, OnConflict},
        rules::{
            Rules,
            empty_cluster::Workers,
            validation::{Refusal, check_choice, check_installation, chosen_nodes, depends_on_controllers, validate},
        },
        snapshot::{Kind, Node, Snapshot},
    },
    wire::DrainView,
};

#[derive(Debug)]
pub enum Accepted {
    New(DrainView),
    /// The request was accepted before, or attaches to an active drain.
    Known(DrainView),
}

#[derive(Debug, thiserror::Error)]
pub enum CreateError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("drain {drain} holds {}", some_of(nodes))]
    Held { drain: DrainId, nodes: Vec<NodeName> },
    #[error("the idempotency key was used for drain {0}, with another request")]
    KeyReused(DrainId),
    #[error(transparent)]
    Cluster(ClusterError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<ReadError> for CreateError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Cluster(error) => Self::Cluster(error),
            ReadError::Store(error) => Self::Store(error),
        }
    }
}

impl Engine {
    pub async fn create(
        &self,
        id: DrainId,
        request: DrainRequest,
        requester: Actor,
        key: Option<String>,
    ) -> Result<Accepted, CreateError> {
        let request = Arc::new(request.checked().map_err(Refusal::from)?);
        let cluster = self.cluster_for(&request)?;
        let idempotency = key.map(|key| Idempotency { key, fingerprint: fingerprint(&request) });
        // A repeated request is answered even if its nodes were deleted or the cluster is unreachable.
        if let Some(Idempotency { key, .. }) = &idempotency
            && let Some(earlier) = self.store.find_by_key(&requester, key).await?
        {
            return answer_repeat(earlier, &request);
        }
        if let Some(active) = self.drain_to_attach_to(&cluster, &request, &request.nodes).await? {
            return Ok(Accepted::Known(active));
        }
        let since = self.store.position().await?;
        let mut snapshot = cluster.list_nodes().await?;
        let nodes = chosen_nodes(&request, &snapshot)?;
        let names = names_of(&nodes);
        if request.selector.is_some()
            && let Some(active) = self.drain_to_attach_to(&cluster, &request, &names).await?
        {
            return Ok(Accepted::Known(active));
        }
        self.check_nodes(&request, &nodes, &snapshot)?;
        let guard = worker_guard(&request, &nodes, &snapshot, since);
        cluster.list_pods_on(&names, &mut snapshot).await?;
        self.protect_own_database(&cluster, &request, &mut snapshot).await?;
        let now = (self.clock)();
        let judge = |snapshot: &Snapshot| {
            validate(&Rules { request: &request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now })
        };
        let mut outcome = judge(&snapshot);
        // A large cluster has many controllers, so they are listed only when the plan could answer otherwise.
        if depends_on_controllers(&request, &outcome) {
            cluster.list_fresh(Kind::CONTROLLERS, &mut snapshot).await?;
            outcome = judge(&snapshot);
        }
        let nodes = outcome?;

        let requested = Requested { cluster: cluster.name.clone(), request: request.clone(), nodes, idempotency };
        let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
        let first = Recorded { seq: 1, time: now, actor: requester, event };
        let drain = Drain::begin(id, &first).map_err(|error| StoreError::Unreadable(error.to_string()))?;
        match self.store.create(&drain, &first, guard.as_ref()).await? {
            Creation::Created => Ok(Accepted::New(DrainView::of(&drain))),
            Creation::KeyUsed(earlier) => answer_repeat(*earlier, &request),
            Creation::WouldEmpty(others) => Err(Refusal::EmptyWithOthers(others).into()),
            Creation::Held(held) => {
                // An equal request may have created its drain since the check above.
                if let Some(active) = self.drain_to_attach_to(&cluster, &request, &names).await? {
                    return Ok(Accepted::Known(active));
                }
                let drain = held.first().map_or(id, |(_, holder)| *holder);
                let nodes = held.into_iter().filter(|(_, holder)| *holder == drain).map(|(node, _)| node).collect();
                Err(CreateError::Held { drain, nodes })
            }
        }
    }

    /// What `request` would do. Nothing is changed, in the cluster or in the store.
    pub async fn plan(&self, request: DrainRequest) -> Result<Plan, CreateError> {
        let request = request.checked().map_err(Refusal::from)?;
        let cluster = self.cluster_for(&request)?;
        let since = self.store.position().await?;
        let mut snapshot = Snapshot::default();
        try_join!(cluster.verify_identity(), cluster.list_fresh(Kind::ALL, &mut snapshot))?;
        let nodes = chosen_nodes(&request, &snapshot)?;
        let names = names_of(&nodes);
        let held = match self.drain_to_attach_to(&cluster, &request, &names).await? {
            Some(_) => Vec::new(),
            None => self.foresee_creation(&cluster, &request, &nodes, &snapshot, since).await?,
        };
        cluster.review_pod_patches(&names, &mut snapshot).await;
        let policy = self.policy.clone();
        let now = (self.clock)();
        // A large plan takes seconds, and this thread has other requests to serve.
        match spawn_blocking(move || plan(&request, &policy, snapshot, now)).await {
            Ok(plan) => Ok(plan?.with_held(&held, now)),
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }

    /// Makes the checks of [`Self::create`] that a dry run does not, in the same order. Returns the nodes for which
    /// `request` would be refused, each with the drain that holds it.
    async fn foresee_creation(
        &self,
        cluster: &ClusterHandle,
        request: &DrainRequest,
        nodes: &[&Node],
        snapshot: &Snapshot,
        since: Position,
    ) -> Result<Vec<(NodeName, DrainId)>, CreateError> {
        self.check_nodes(request, nodes, snapshot)?;
        if let Some(address) = self.store.address().await? {
            self.check_own_database(request, nodes, snapshot, address).map_err(Refusal::from)?;
        }
        if request.on_conflict != OnConflict::TakeOver {
            let targets =
                nodes
                    .iter()
                    .map(|node| Target { name: node.name.clone(), uid: node.uid.clone(), topology: None });
            let held = self.store.held(&cluster.name, &targets.collect::<Vec<_>>()).await?;
            if !held.is_empty() {
                return Ok(held);
            }
        }
        if let Some(WorkerGuard { workers, since }) = worker_guard(request, nodes, snapshot, since) {
            workers
                .check(&self.store.holdings(&cluster.name, since).await?)
                .map_err(Refusal::EmptyWithOthers)?;
        }
        Ok(Vec::new())
    }

    /// The checks that need no pods.
    fn check_nodes(&self, request: &DrainRequest, nodes: &[&Node], snapshot: &Snapshot) -> Result<(), Refusal> {
        check_installation(request, self.policy.installation, nodes)?;
        check_choice(request, snapshot, nodes)
    }

    async fn drain_to_attach_to(
        &self,
        cluster: &ClusterHandle,
        request: &DrainRequest,
        names: &[NodeName],
    ) -> Result<Option<DrainView>, StoreError> {
        if request.on_conflict != OnConflict::Attach || names.is_empty() {
            return Ok(None);
        }
        let holders = self.store.holders(&cluster.name, names).await?;
        Ok(holders
            .into_iter()
            .find(|(active, theirs)| active.facts().is_ok_and(|active| attaches(request, names, &active, theirs)))
            .map(|(active, _)| active))
    }

    /// The cluster that `request` is for.
    pub fn cluster_of(&self, request: &DrainRequest) -> Result<ClusterName, CreateError> {
        Ok(self.cluster_for(request)?.name)
    }

    fn cluster_for(&self, request: &DrainRequest) -> Result<ClusterHandle, Refusal> {
        let found = match &request.cluster {
            Some(name) => self.clusters.get_key_value(name),
            None if self.clusters.len() == 1 => self.clusters.first_key_value(),
            None => None,
        };
        let unknown = || InvalidField::new("cluster", format!("name one of {}", some_of(self.clusters.keys())));
        Ok(found.map(|(name, api)| ClusterHandle::new(self, name, api)).ok_or_else(unknown)?)
    }
}

fn names_of(nodes: &[&Node]) -> Vec<NodeName> {
    nodes.iter().map(|node| node.name.clone()).collect()
}

fn worker_guard(request: &DrainRequest, nodes: &[&Node], snapshot: &Snapshot, since: Position) -> Option<WorkerGuard> {
    (!request.allow_empty_cluster).then(|| WorkerGuard { workers: Workers::beside(request, nodes, snapshot), since })
}

/// Computed from the parsed request, so that spacing and the order of fields make no difference.
fn fingerprint(request: &DrainRequest) -> String {
    let mut fields = json!(request);
    let defaults = json!(DrainRequest::default());
    // Defaults are left out, so that a field that a later release adds does not change a stored fingerprint.
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, value| defaults[name] != *value);
    }
    hex::encode(Sha256::digest(fields.to_string()))
}

fn answer_repeat(earlier: Keyed, request: &DrainRequest) -> Result<Accepted, CreateError> {
    if earlier.fingerprint == fingerprint(request) {
        Ok(Accepted::Known(earlier.drain))
    } else {
        Err(CreateError::KeyReused(earlier.drain.status.id))
    }
}
