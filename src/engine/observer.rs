//! Feeds the worker with the cluster's changes, once it is known to be the right cluster.

use std::{collections::BTreeSet, time::Duration};

use futures::StreamExt;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tracing::warn;

use super::Site;
use crate::domain::snapshot::{Change, Kind};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// `sight` is false while some kind cannot be read. A list that is still arriving counts as read, however long it takes.
pub async fn observe(site: Site, sender: mpsc::Sender<Change>, sight: watch::Sender<bool>) {
    let mut pause = FIRST_PAUSE;
    while let Err(error) = site.verify().await {
        if pause == FIRST_PAUSE {
            warn!(%error, "the cluster cannot be read");
        }
        sight.send_replace(false);
        let _ = sender.send(Change::Broken(Kind::Node, error.to_string())).await;
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
    let (mut changes, mut broken) = (site.cluster.watch(), BTreeSet::new());
    while let Some(change) = changes.next().await {
        match &change {
            Change::Broken(kind, _) => drop(broken.insert(*kind)),
            Change::Put(kind, _) | Change::Watching(kind) => drop(broken.remove(kind)),
            Change::Removed(_) | Change::Listed(..) => {}
        }
        sight.send_replace(broken.is_empty());
        if sender.send(change).await.is_err() {
            return;
        }
    }
}
