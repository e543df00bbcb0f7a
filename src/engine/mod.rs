//! Carries out what the domain decides: holds the lease, replays, plans, commits, and only then acts.

mod commands;
mod executor;
mod kube_events;
mod lease;
mod observer;
pub mod ports;
mod survey;
mod worker;

use std::{collections::BTreeMap, sync::Arc};

pub use commands::{Accepted, CreateError};
use futures::future::try_join_all;
use jiff::Timestamp;
use ports::{Cluster, Store};
use tokio::task::JoinError;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use uuid::Uuid;

use crate::domain::{names::ClusterName, reconcile::Policy};

/// The name of the span that lasts for as long as a replica competes for one cluster.
pub const TERM_SPAN: &str = "lease";

/// The time of day. Deadlines that must not move with it use tokio's monotonic clock instead.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The real time, to the microsecond that Postgres keeps, so that a replay gives the very same state.
pub fn system_clock() -> Clock {
    Arc::new(|| {
        let now = Timestamp::now();
        Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
    })
}

/// One replica of Ebbtide.
#[derive(Clone)]
pub struct Engine {
    pub replica: Uuid,
    pub store: Arc<dyn Store>,
    pub clusters: BTreeMap<ClusterName, Arc<dyn Cluster>>,
    pub policy: Policy,
    pub clock: Clock,
}

impl Engine {
    /// Competes for every cluster's lease, and drains while it holds one. Returns once `stop` has freed them all.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), JoinError> {
        let _stop_all_if_one_crashes = stop.drop_guard_ref();
        let sites = self.clusters.iter().map(|(name, cluster)| self.site(name, cluster));
        let tasks = sites.map(|site| AbortOnDropHandle::new(tokio::spawn(lease::lead(site, stop.clone()))));
        let attendance = AbortOnDropHandle::new(tokio::spawn(lease::heartbeat(self.clone(), stop.clone())));
        try_join_all(tasks.chain([attendance])).await.map(drop)
    }

    fn site(&self, name: &ClusterName, cluster: &Arc<dyn Cluster>) -> Site {
        Site { engine: self.clone(), name: name.clone(), cluster: cluster.clone() }
    }
}

/// A replica's dealings with one cluster.
#[derive(Clone)]
struct Site {
    engine: Engine,
    name: ClusterName,
    cluster: Arc<dyn Cluster>,
}
