//! Tells the other replicas that this replica is alive, so that the leases of several clusters spread over all of them.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::timing::{RENEWAL_INTERVAL, TERM};
use crate::{domain::names::ClusterName, engine::replica::Engine};

pub async fn send_until(engine: Engine, stop: CancellationToken) {
    let clusters: Vec<ClusterName> = engine.clusters.keys().cloned().collect();
    if clusters.len() <= 1 {
        return;
    }
    let send = async |term: Duration| {
        // A lost heartbeat only makes the spread uneven for a while.
        let _ = timeout(RENEWAL_INTERVAL, engine.store.heartbeat(engine.replica, &clusters, term)).await;
    };
    let repeat = async {
        loop {
            send(TERM).await;
            sleep(RENEWAL_INTERVAL).await;
        }
    };
    stop.run_until_cancelled(repeat).await;
    send(Duration::ZERO).await;
}
