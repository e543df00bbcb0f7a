//! The metrics that are read from the store for each scrape.

use jiff::Timestamp;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::series::{Labels, cluster_labels, register};
use crate::{
    domain::{duration::Duration, names::ClusterName},
    wire::{DrainState, DrainStatus},
};

/// The drains in the store. Every replica reports the same values.
pub struct DrainGauges {
    pub clusters: Vec<ClusterName>,
    pub drains: Vec<(ClusterName, DrainState, i64)>,
    pub active: Vec<DrainStatus>,
    pub now: Timestamp,
}

impl DrainGauges {
    pub(super) fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("ebbtide");
        let mut gauges =
            |name: &str, help: &str| register(&mut registry, name, help, Family::<Labels, Gauge>::default());
        let drains = gauges("drains", "Drains, by state");
        let nodes = gauges("nodes", "The nodes of active drains, by state");
        let blockers = gauges("blockers", "Blockers, by code");
        let ages = gauges("blocker_age_seconds", "The age of the oldest blocker, by code");
        let stuck =
            gauges("stuck_seconds", "How long the longest-stuck drain has needed attention, or made no progress");
        let keep_oldest = |gauge: &Gauge, since: Timestamp| {
            gauge.set(gauge.get().max(Duration::between(since, self.now).as_seconds()))
        };

        for cluster in &self.clusters {
            stuck.get_or_create(&cluster_labels(cluster, &[])).set(0);
            for state in [DrainState::Queued, DrainState::Running, DrainState::Paused] {
                drains.get_or_create(&cluster_labels(cluster, &[("state", &state)])).set(0);
            }
        }
        for (cluster, state, count) in &self.drains {
            drains.get_or_create(&cluster_labels(cluster, &[("state", state)])).set(*count);
        }
        for drain in &self.active {
            for (state, count) in drain.progress.nodes.by_state() {
                nodes
                    .get_or_create(&cluster_labels(&drain.cluster, &[("state", &state)]))
                    .inc_by(count.try_into().unwrap_or_default());
            }
            for (code, count) in &drain.blocker_counts {
                blockers
                    .get_or_create(&cluster_labels(&drain.cluster, &[("code", code)]))
                    .inc_by((*count).try_into().unwrap_or_default());
            }
            for blocker in &drain.blockers {
                let labels = cluster_labels(&drain.cluster, &[("code", &blocker.cause.code)]);
                keep_oldest(&ages.get_or_create(&labels), blocker.since);
            }
            if let Some(since) = drain.stuck_since() {
                keep_oldest(&stuck.get_or_create(&cluster_labels(&drain.cluster, &[])), since);
            }
        }
        registry
    }
}
