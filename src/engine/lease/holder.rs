//! Acquires one cluster's lease, renews it, and runs the worker while the lease lasts.

use tokio::{
    select,
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, instrument, warn};

use super::timing::{ACQUIRE_INTERVAL, LONGEST_WATCH_OUTAGE, OFFER_TIME, RENEWAL_INTERVAL, SAFETY_MARGIN, TERM};
use crate::{
    engine::{
        cluster::ClusterHandle,
        ports::Lease,
        worker::{LeaseGuard, Worker},
    },
    metrics::{LeaseState, METRICS},
};

/// The name of the span that lasts for as long as a replica competes for one cluster.
pub const LEASE_SPAN: &str = "lease";

#[instrument(name = LEASE_SPAN, skip_all, fields(cluster = %cluster.name))]
pub async fn lead(cluster: ClusterHandle, stop: CancellationToken) {
    let store = cluster.engine.store.clone();
    METRICS.start_series(&cluster.name);
    while let Some((lease, asked)) = stop.run_until_cancelled(acquire(&cluster)).await {
        info!(epoch = lease.epoch, "holding the lease");
        let deadline = watch::Sender::new(asked + TERM - SAFETY_MARGIN);
        let guard = LeaseGuard::new(deadline.subscribe());
        let watches_healthy = watch::Sender::new(true);
        let mut worker = None;
        let start = Worker::start(cluster.clone(), lease.clone(), guard, watches_healthy.clone());
        let work = async { worker.insert(start.await).run().await };
        select! {
            biased;
            () = stop.cancelled() => {}
            () = renew_until_lost(&cluster, &lease, &deadline, &watches_healthy) => {}
            () = work => {}
        }
        deadline.send_replace(Instant::now());
        // An interrupted eviction can use up the PDB's allowance without deleting the pod. Kubernetes then takes two
        // minutes to give the allowance back.
        if stop.is_cancelled()
            && let Some(worker) = worker
        {
            let _ = timeout(SAFETY_MARGIN, worker.finish_calls()).await;
        }
        METRICS.record_lease(&cluster.name, LeaseState::NotHeld);
        info!(epoch = lease.epoch, "no longer holding the lease");
        if !matches!(timeout(RENEWAL_INTERVAL, store.release(&lease)).await, Ok(Ok(()))) {
            warn!("the lease could not be released, and will expire");
        }
    }
}

/// Returns the lease, and the time at which this replica asked for it. The term cannot have started earlier.
async fn acquire(cluster: &ClusterHandle) -> (Lease, Instant) {
    let mut has_warned = false;
    loop {
        let asked = Instant::now();
        match timeout(TERM, cluster.engine.store.acquire(&cluster.name, cluster.engine.replica, TERM)).await {
            Ok(Ok(Some(lease))) => return (lease, asked),
            Ok(Err(error)) if !has_warned => {
                warn!(%error, "cannot ask for the lease");
                has_warned = true;
            }
            _ => {}
        }
        sleep(ACQUIRE_INTERVAL).await;
    }
}

/// Returns when another replica has the lease, or should get it. While Postgres is down no replica can take the lease,
/// so this keeps trying and the worker keeps its watches.
async fn renew_until_lost(
    cluster: &ClusterHandle,
    lease: &Lease,
    deadline: &watch::Sender<Instant>,
    watches_healthy: &watch::Sender<bool>,
) {
    let mut unhealthy_since = None;
    loop {
        sleep(RENEWAL_INTERVAL).await;
        // Another replica may be able to reach the cluster. If none takes the lease, the renewal below keeps it.
        unhealthy_since = (!*watches_healthy.borrow()).then(|| unhealthy_since.unwrap_or_else(Instant::now));
        if unhealthy_since.take_if(|since| since.elapsed() > LONGEST_WATCH_OUTAGE).is_some() {
            info!("the cluster cannot be read from here, so the lease is offered to the other replicas");
            deadline.send_replace(Instant::now());
            let _expires_if_this_fails = timeout(RENEWAL_INTERVAL, cluster.engine.store.release(lease)).await;
            sleep(OFFER_TIME).await;
        }
        let asked = Instant::now();
        match timeout(TERM - SAFETY_MARGIN, cluster.engine.store.renew(lease, TERM)).await {
            Ok(Ok(true)) => {
                deadline.send_replace(asked + TERM - SAFETY_MARGIN);
            }
            Ok(Ok(false)) => return,
            Ok(Err(_)) | Err(_) => continue,
        }
        if cluster.engine.clusters.len() > 1
            && matches!(timeout(RENEWAL_INTERVAL, cluster.engine.store.is_surplus(lease)).await, Ok(Ok(true)))
        {
            return;
        }
    }
}
