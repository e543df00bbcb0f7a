//! Counts the drains for `/metrics`. That call needs no token, so it must cost little however often it comes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use crate::{engine::Engine, metrics::DrainGauges, store::Postgres};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct GaugeCache(Mutex<LatestCount>);

#[derive(Default)]
struct LatestCount {
    began: Option<Instant>,
    /// Empty if the count failed or was interrupted.
    gauges: Option<Arc<DrainGauges>>,
}

impl GaugeCache {
    /// A count that began after this call did. Calls that wait at the same time share one count.
    pub async fn fresh(&self, engine: &Engine, store: &Postgres) -> Option<Arc<DrainGauges>> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        if latest.began < Some(asked) || latest.gauges.is_none() {
            sleep_until(latest.began.map_or(asked, |began| began + SHORTEST_INTERVAL)).await;
            *latest = LatestCount { began: Some(Instant::now()), gauges: None };
            latest.gauges = Some(Arc::new(DrainGauges {
                clusters: engine.clusters.keys().cloned().collect(),
                drains: store.count_drains().await.ok()?,
                active: store.active_drains().await.ok()?,
                now: (engine.clock)(),
            }));
        }
        latest.gauges.clone()
    }
}
