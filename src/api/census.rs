//! Counts the drains for `/metrics`. That call needs no token, so however often it comes, it must cost little.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use super::Api;
use crate::metrics::Census;

const PACE: Duration = Duration::from_millis(250);

/// When the latest count began, and what it found.
#[derive(Default)]
pub struct LatestCensus(Mutex<(Option<Instant>, Option<Arc<Census>>)>);

impl Api {
    /// A count that began after this call did. The calls that wait meanwhile share it.
    pub(super) async fn census(&self) -> Option<Arc<Census>> {
        let asked = Instant::now();
        let (began, found) = &mut *self.latest_census.0.lock().await;
        if *began < Some(asked) || found.is_none() {
            sleep_until(began.map_or(asked, |began| began + PACE)).await;
            (*began, *found) = (Some(Instant::now()), None);
            *found = Some(Arc::new(Census {
                clusters: self.engine.clusters.keys().cloned().collect(),
                drains: self.store.count_drains().await.ok()?,
                active: self.store.active_drains().await.ok()?,
                now: (self.engine.clock)(),
            }));
        }
        found.clone()
    }
}
