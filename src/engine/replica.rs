//! What all tasks of one replica share.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use uuid::Uuid;

use super::ports::{Cluster, Store};
use crate::domain::{names::ClusterName, reconcile::Policy};

/// The time of day. It can jump, so lease deadlines and timeouts of calls use tokio's monotonic clock instead.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The real time, cut to microseconds as in Postgres, so that a replay gives exactly the same state.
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
