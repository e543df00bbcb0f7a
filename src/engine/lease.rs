//! Wins a cluster's lease, keeps it, and runs the worker for as long as it lasts.

use std::time::Duration;

use tokio::{
    select,
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, instrument, warn};

use super::{Engine, Site, TERM_SPAN, ports::Lease, worker::Worker};
use crate::{domain::names::ClusterName, metrics::METRICS};

const TERM: Duration = Duration::from_secs(5);
/// The holder stops calling this long before anybody else can start.
const MARGIN: Duration = Duration::from_secs(1);
const RENEWAL: Duration = Duration::from_secs(1);
const CAMPAIGN: Duration = Duration::from_millis(250);
/// How long a holder that cannot see the cluster keeps the lease to itself. Longer than a clean-up's deadline, which
/// starts anew with each holder.
const BLIND_PATIENCE: Duration = Duration::from_secs(40);
/// Long enough for a replica that has its share of the leases, and so waits before it takes another.
const OFFER: Duration = Duration::from_millis(2500);

/// Until when the lease is certainly this replica's. The epoch fences Postgres, and only this fences the cluster.
#[derive(Clone)]
pub struct Tenure(watch::Receiver<Instant>);

impl Tenure {
    pub fn holds(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    pub async fn regained(&mut self) {
        if self.0.wait_for(|deadline| Instant::now() < *deadline).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

#[instrument(name = TERM_SPAN, skip_all, fields(cluster = %site.name))]
pub async fn lead(site: Site, stop: CancellationToken) {
    let store = site.engine.store.clone();
    METRICS.expect(&site.name);
    while let Some((lease, asked)) = stop.run_until_cancelled(campaign(&site)).await {
        info!(epoch = lease.epoch, "holding the lease");
        let (deadline, tenure) = watch::channel(asked + TERM - MARGIN);
        let (sight, mut worker) = (watch::Sender::new(true), None);
        let start = Worker::start(site.clone(), lease.clone(), Tenure(tenure), sight.clone());
        let work = async { worker.insert(start.await).run().await };
        select! {
            biased;
            () = stop.cancelled() => {}
            () = keep(&site, &lease, &deadline, &sight) => {}
            () = work => {}
        }
        deadline.send_replace(Instant::now());
        // An eviction that is cut off midway can spend its budget and leave its pod, which costs two minutes.
        if let Some(worker) = worker.filter(|_| stop.is_cancelled()) {
            let _ = timeout(MARGIN, worker.settle()).await;
        }
        METRICS.lease(&site.name, false, false);
        info!(epoch = lease.epoch, "no longer holding the lease");
        if !matches!(timeout(RENEWAL, store.release(&lease)).await, Ok(Ok(()))) {
            warn!("the lease could not be given up, and will run out");
        }
    }
}

/// Lets the other replicas count on this one, so that the clusters spread over all of them.
pub async fn heartbeat(engine: Engine, stop: CancellationToken) {
    let clusters: Vec<ClusterName> = engine.clusters.keys().cloned().collect();
    let say =
        async |term: Duration| drop(timeout(RENEWAL, engine.store.heartbeat(engine.replica, &clusters, term)).await);
    let stay = async {
        loop {
            say(TERM).await;
            sleep(RENEWAL).await;
        }
    };
    if clusters.len() > 1 {
        stop.run_until_cancelled(stay).await;
        say(Duration::ZERO).await;
    }
}

/// The lease, and when it was asked for: its term cannot have begun before that.
async fn campaign(site: &Site) -> (Lease, Instant) {
    let mut complained = false;
    loop {
        let asked = Instant::now();
        match timeout(TERM, site.engine.store.acquire(&site.name, site.engine.replica, TERM)).await {
            Ok(Ok(Some(lease))) => return (lease, asked),
            Ok(Err(error)) if !std::mem::replace(&mut complained, true) => warn!(%error, "cannot ask for the lease"),
            _ => {}
        }
        sleep(CAMPAIGN).await;
    }
}

/// Returns when the lease has passed on, or should. While Postgres is down it cannot, so the watches stay warm.
async fn keep(site: &Site, lease: &Lease, deadline: &watch::Sender<Instant>, sight: &watch::Sender<bool>) {
    let mut blind_since = None;
    loop {
        sleep(RENEWAL).await;
        // The fault may be this replica's alone. If no other takes the lease, the renewal goes on with it.
        blind_since = (!*sight.borrow()).then(|| blind_since.unwrap_or_else(Instant::now));
        if blind_since.take_if(|since| since.elapsed() > BLIND_PATIENCE).is_some() {
            info!("the cluster cannot be read from here, so the lease is offered to the other replicas");
            deadline.send_replace(Instant::now());
            let _it_runs_out_otherwise = timeout(RENEWAL, site.engine.store.release(lease)).await;
            sleep(OFFER).await;
        }
        let asked = Instant::now();
        match timeout(TERM - MARGIN, site.engine.store.renew(lease, TERM)).await {
            Ok(Ok(true)) => drop(deadline.send_replace(asked + TERM - MARGIN)),
            Ok(Ok(false)) => return,
            Ok(Err(_)) | Err(_) => continue,
        }
        if site.engine.clusters.len() > 1
            && matches!(timeout(RENEWAL, site.engine.store.is_surplus(lease)).await, Ok(Ok(true)))
        {
            return;
        }
    }
}
