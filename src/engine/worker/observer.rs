//! Checks that the cluster is the right one, and then passes its changes to the worker.

use std::{collections::BTreeSet, time::Duration};

use futures::StreamExt;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tracing::warn;

use crate::{
    domain::snapshot::{Change, Kind},
    engine::cluster::ClusterHandle,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// `watches_healthy` is false while some kind cannot be read. A list that is still arriving counts as healthy.
pub async fn observe(cluster: ClusterHandle, sender: mpsc::Sender<Change>, watches_healthy: watch::Sender<bool>) {
    let mut backoff = FIRST_BACKOFF;
    while let Err(error) = cluster.verify_identity().await {
        if backoff == FIRST_BACKOFF {
            warn!(%error, "the cluster cannot be read");
        }
        watches_healthy.send_replace(false);
        let _ = sender.send(Change::Broken(Kind::Node, error.to_string())).await;
        sleep(backoff).await;
        backoff = (backoff * 2).min(LONGEST_BACKOFF);
    }
    let mut changes = cluster.api.watch();
    let mut broken = BTreeSet::new();
    while let Some(change) = changes.next().await {
        match &change {
            Change::Broken(kind, _) => {
                broken.insert(*kind);
            }
            Change::Put(kind, _) | Change::Watching(kind) | Change::Forbidden(kind) => {
                broken.remove(kind);
            }
            Change::Removed(_) | Change::Listed(..) | Change::ClockLead(_) | Change::PodPatchDenied(_) => {}
        }
        watches_healthy.send_replace(broken.is_empty());
        if sender.send(change).await.is_err() {
            return;
        }
    }
}
