//! Checks that the cluster is the right one, and then passes its changes to the worker.

use std::{collections::BTreeSet, time::Duration};

use async_stream::stream;
use futures::{
    Stream, StreamExt,
    stream::{PollNext, select_with_strategy},
};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tracing::{info, warn};

use crate::{
    domain::{
        self,
        snapshot::{Change, Kind},
    },
    engine::cluster::ClusterHandle,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// Comparing the clocks takes no request, so a jump of the server's clock can be noticed this soon.
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);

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
    // The lead comes first, so that the snapshot has it before it is current.
    let mut changes =
        select_with_strategy(clock_leads(&cluster).boxed(), cluster.api.watch(), |(): &mut ()| PollNext::Left);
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

/// Each change of the server's lead over the cluster's clock. A snapshot starts with none.
fn clock_leads(cluster: &ClusterHandle) -> impl Stream<Item = Change> {
    stream! {
        let mut known = domain::duration::Duration::ZERO;
        loop {
            let lead = cluster.clock_lead(known);
            if lead != known {
                if lead == domain::duration::Duration::ZERO {
                    info!("this server's clock agrees with the cluster's again");
                } else {
                    warn!(ahead_seconds = lead.as_seconds(), "this server's clock differs from the cluster's");
                }
                known = lead;
                yield Change::ClockLead(lead);
            }
            sleep(CLOCK_INTERVAL).await;
        }
    }
}
