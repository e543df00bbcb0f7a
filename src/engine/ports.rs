//! What the engine needs from the event store and from a cluster.

use std::{net::IpAddr, ops::RangeInclusive, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use tokio::sync::watch;
use uuid::Uuid;

use crate::{
    domain::{
        backoff::Backoffs,
        call::{CallResult, Operation},
        drain::{
            Drain,
            command::{Command, Rejection},
            event::{Recorded, Target},
        },
        kube_event::KubeEvent,
        names::{Actor, ClusterName, DrainId, Name, NodeName, Uid},
        reconcile::Batch,
        rules::empty_cluster::{Holding, Workers},
        snapshot::{Change, Kind, Node, Object},
    },
    wire::DrainView,
};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// A write that fails with this error may still have been committed.
    #[error("Postgres is unavailable: {0}")]
    Unavailable(String),
    #[error("the stored data cannot be read: {0}")]
    Unreadable(String),
    /// A retry will not help. An operator has to fix the cause, for example with a grant.
    #[error("Postgres refused: {0}")]
    Refused(String),
    #[error("Postgres cancelled the query, because it took too long")]
    TooSlow,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ClusterError(pub String);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ListError {
    /// Ebbtide lacks the right to read this kind.
    #[error(transparent)]
    Forbidden(ClusterError),
    #[error(transparent)]
    Failed(#[from] ClusterError),
}

impl From<ListError> for ClusterError {
    fn from((ListError::Forbidden(error) | ListError::Failed(error)): ListError) -> Self {
        error
    }
}

impl ListError {
    /// Whether a read of `kind` that ended like this only switches off the rule that needs the kind.
    pub fn switches_off(&self, kind: Kind) -> bool {
        kind.is_optional() && matches!(self, Self::Forbidden(_))
    }
}

/// The right to change one cluster. Each new holder has a higher epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub cluster: ClusterName,
    pub epoch: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Commit {
    Done,
    /// Somebody else has appended to one of the drains.
    Conflict,
    LeaseLost,
}

#[derive(Debug)]
pub enum Creation {
    Created,
    /// The requester has used the idempotency key before.
    KeyUsed(Box<Keyed>),
    /// These nodes belong to other active drains.
    Held(Vec<(NodeName, DrainId)>),
    /// These drains are taking the schedulable workers that the new drain would leave.
    WouldEmpty(Vec<DrainId>),
}

/// A moment in the store: the global position of its latest event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub i64);

/// The condition that a new drain leaves a schedulable worker.
#[derive(Debug)]
pub struct WorkerGuard {
    pub workers: Workers,
    /// From before the workers were read. A drain can cordon a node and end between that read and the creation.
    pub since: Position,
}

/// The drain that an idempotency key was used for.
#[derive(Debug)]
pub struct Keyed {
    pub fingerprint: String,
    pub drain: DrainView,
}

/// A command, with who gave it, when and why.
#[derive(Clone, Debug)]
pub struct CommandEnvelope {
    pub command: Command,
    pub actor: Actor,
    pub reason: Option<String>,
    pub time: Timestamp,
}

#[async_trait]
pub trait Store: Send + Sync {
    /// Stores a new drain, whose only event is `first`. A take-over is stored even if other drains hold its nodes.
    /// No other drain is created between the checks and the write.
    async fn create(
        &self,
        drain: &Drain,
        first: &Recorded,
        guard: Option<&WorkerGuard>,
    ) -> Result<Creation, StoreError>;

    async fn position(&self) -> Result<Position, StoreError>;

    /// The nodes of the drains that are active or have changed after `since`, the newest drain first. A drain that is
    /// being cancelled is left out.
    async fn holdings(&self, cluster: &ClusterName, since: Position) -> Result<Vec<Holding>, StoreError>;

    /// The address at which the database server took our connection. `None` over a Unix socket.
    async fn address(&self) -> Result<Option<IpAddr>, StoreError>;

    async fn find_by_key(&self, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError>;

    /// The active drains that have any of `nodes`, each with the names of all its nodes.
    async fn holders(
        &self,
        cluster: &ClusterName,
        nodes: &[NodeName],
    ) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError>;

    /// Those of `nodes` that an active drain holds, each with that drain.
    async fn held(&self, cluster: &ClusterName, nodes: &[Target]) -> Result<Vec<(NodeName, DrainId)>, StoreError>;

    /// Validates the command and appends its event, with no other append in between.
    async fn append_command(
        &self,
        id: DrainId,
        envelope: CommandEnvelope,
    ) -> Result<Result<DrainView, Rejection>, StoreError>;

    /// The drains that still have work for the worker, with their versions.
    async fn open_drains(&self, cluster: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError>;

    /// The next events after `seq`; none at the end of the stream.
    async fn events_after(&self, id: DrainId, seq: u64) -> Result<Vec<Recorded>, StoreError>;

    async fn backoffs(&self, cluster: &ClusterName) -> Result<Backoffs, StoreError>;

    /// Stores all of `batches` or none. With no batch, it only checks the lease.
    async fn commit(&self, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError>;

    /// Changes when a drain may have been created or received a command. It is a hint, and can be lost.
    fn command_notifications(&self) -> watch::Receiver<()>;

    /// Records that `replica` is alive for `term`, and can serve `clusters`.
    async fn heartbeat(&self, replica: Uuid, clusters: &[ClusterName], term: Duration) -> Result<(), StoreError>;

    /// Whether the cluster is idle, and its holder has more than its share of the leases.
    async fn is_surplus(&self, lease: &Lease) -> Result<bool, StoreError>;

    /// Takes the lease if it has expired. A replica that has its share of the leases lets the others try first.
    async fn acquire(&self, cluster: &ClusterName, replica: Uuid, term: Duration) -> Result<Option<Lease>, StoreError>;

    /// Extends the lease. Returns false if another replica has taken it.
    async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool, StoreError>;

    async fn release(&self, lease: &Lease) -> Result<(), StoreError>;

    /// Binds the name to `uid` unless it is bound already. Returns the UID that the name is bound to.
    async fn bind(&self, cluster: &ClusterName, uid: &Uid) -> Result<Uid, StoreError>;
}

/// Every call ends by itself, within a timeout.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// The UID of the `kube-system` namespace.
    async fn identity(&self) -> Result<Uid, ClusterError>;

    /// The earliest and the latest time that the cluster's clock can show now, going by its last answer. It makes no
    /// request, so it is `None` before the first answer.
    fn time(&self) -> Option<RangeInclusive<Timestamp>>;

    /// Every object of every kind, and then every change, for as long as it is polled.
    fn watch(&self) -> BoxStream<'static, Change>;

    /// A fresh read, a page at a time.
    fn list(&self, kind: Kind) -> BoxStream<'_, Result<Vec<Object>, ListError>>;

    /// A fresh read.
    async fn pods_on(&self, node: &NodeName) -> Result<Vec<Object>, ClusterError>;

    /// A fresh read.
    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError>;

    /// Whether Ebbtide has the right to patch the pods of `namespace`, or with `None` those of all namespaces.
    async fn may_patch_pods(&self, namespace: Option<&Name>) -> Result<bool, ClusterError>;

    async fn perform(&self, operation: &Operation) -> CallResult;

    /// Publishes a Kubernetes Event on a node.
    async fn publish_event(&self, kube_event: &KubeEvent) -> CallResult;
}
