//! One replica at a time holds a cluster's lease, and only that replica changes the cluster.

mod heartbeat;
mod holder;
mod timing;

use futures::future::try_join_all;
pub use holder::LEASE_SPAN;
use tokio::task::JoinError;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{cluster::ClusterHandle, replica::Engine};

impl Engine {
    /// Competes for every cluster's lease, and drains each cluster while it holds the lease. After `stop`, it releases
    /// the leases and returns.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), JoinError> {
        let _stop_all_if_one_crashes = stop.drop_guard_ref();
        let clusters = self.clusters.iter().map(|(name, api)| ClusterHandle::new(self, name, api));
        let holders = clusters.map(|cluster| AbortOnDropHandle::new(tokio::spawn(holder::lead(cluster, stop.clone()))));
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(heartbeat::send_until(self.clone(), stop.clone())));
        try_join_all(holders.chain([heartbeat])).await?;
        Ok(())
    }
}
