//! The engine's [`Store`] port, on Postgres.

use std::{net::IpAddr, time::Duration};

use async_trait::async_trait;
use tokio::sync::watch;
use uuid::Uuid;

use super::{append, holdings, installation, leases, postgres::Postgres, reads};
use crate::{
    domain::{
        backoff::Backoffs,
        drain::{
            Drain,
            command::Rejection,
            event::{Recorded, Target},
        },
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        reconcile::Batch,
        rules::empty_cluster::Holding,
    },
    engine::ports::{CommandEnvelope, Commit, Creation, Keyed, Lease, Position, Store, StoreError, WorkerGuard},
    wire::DrainView,
};

#[async_trait]
impl Store for Postgres {
    async fn create(
        &self,
        drain: &Drain,
        first: &Recorded,
        guard: Option<&WorkerGuard>,
    ) -> Result<Creation, StoreError> {
        append::create(&self.writers, drain, first, guard).await
    }

    async fn position(&self) -> Result<Position, StoreError> {
        holdings::position(&self.readers).await
    }

    async fn holdings(&self, cluster: &ClusterName, since: Position) -> Result<Vec<Holding>, StoreError> {
        holdings::read(&self.readers, cluster, since).await
    }

    async fn address(&self) -> Result<Option<IpAddr>, StoreError> {
        installation::address(&self.readers).await
    }

    async fn find_by_key(&self, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
        reads::keyed(&self.readers, requester, key).await
    }

    async fn holders(
        &self,
        cluster: &ClusterName,
        nodes: &[NodeName],
    ) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
        reads::holders(&self.readers, cluster, nodes).await
    }

    async fn held(&self, cluster: &ClusterName, nodes: &[Target]) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
        reads::held(&self.readers, cluster, &nodes.iter().collect::<Vec<_>>()).await
    }

    async fn append_command(
        &self,
        id: DrainId,
        envelope: CommandEnvelope,
    ) -> Result<Result<DrainView, Rejection>, StoreError> {
        append::append_command(&self.writers, id, envelope).await
    }

    async fn open_drains(&self, cluster: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
        reads::open_drains(&self.writers, cluster).await
    }

    async fn events_after(&self, id: DrainId, seq: u64) -> Result<Vec<Recorded>, StoreError> {
        reads::history(&self.writers, id, seq).await
    }

    async fn backoffs(&self, cluster: &ClusterName) -> Result<Backoffs, StoreError> {
        reads::backoffs(&self.writers, cluster).await
    }

    async fn commit(&self, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
        append::commit(&self.writers, lease, batches).await
    }

    fn command_notifications(&self) -> watch::Receiver<()> {
        self.signals.of_commands()
    }

    async fn heartbeat(&self, replica: Uuid, clusters: &[ClusterName], term: Duration) -> Result<(), StoreError> {
        leases::heartbeat(&self.writers, replica, clusters, term).await
    }

    async fn is_surplus(&self, lease: &Lease) -> Result<bool, StoreError> {
        leases::is_surplus(&self.writers, lease).await
    }

    async fn acquire(&self, cluster: &ClusterName, replica: Uuid, term: Duration) -> Result<Option<Lease>, StoreError> {
        leases::acquire(&self.writers, cluster, replica, term).await
    }

    async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
        leases::extend(&self.writers, lease, term).await
    }

    async fn release(&self, lease: &Lease) -> Result<(), StoreError> {
        leases::extend(&self.writers, lease, Duration::ZERO).await.map(drop)
    }

    async fn bind(&self, cluster: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
        leases::bind(&self.writers, cluster, uid).await
    }
}
