//! The metrics that count what this replica has done.

use std::{collections::BTreeMap, sync::LazyLock};

use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{
    drain_gauges::DrainGauges,
    series::{Labels, cluster_labels, register},
};
use crate::domain::{
    call::{CallResult, Verb},
    drain::{
        NodePhase,
        event::{Event, NodeEvent},
    },
    duration::Duration,
    names::ClusterName,
    reconcile::Batch,
};

type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    registry: Registry,
    lease_held: Family<Labels, Gauge>,
    watches_healthy: Family<Labels, Gauge>,
    evictions: Family<Labels, Counter>,
    calls: Family<Labels, Counter>,
    events: Family<Labels, Counter>,
    phases: Histograms,
    appends: Histograms,
    steps: Histograms,
    requests: Histograms,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LeaseState {
    NotHeld,
    Held { watches_healthy: bool },
}

impl Metrics {
    fn new() -> Self {
        let latency = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 15)));
        let long = Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.25, 2.0, 15)));
        let mut registry = Registry::with_prefix("ebbtide");
        let all = &mut registry;
        Self {
            lease_held: register(all, "lease_held", "1 if this replica holds the cluster's lease", Family::default()),
            watches_healthy: register(
                all,
                "watches_healthy",
                "1 if it holds the lease and every watch is open",
                Family::default(),
            ),
            evictions: register(all, "evictions", "Eviction requests, by their answer", Family::default()),
            calls: register(all, "cluster_calls", "Calls that workers made, by purpose and answer", Family::default()),
            events: register(all, "events_appended", "Events that workers committed", Family::default()),
            phases: register(all, "node_phase_duration_seconds", "How long nodes were in a phase", long),
            appends: register(all, "append_duration_seconds", "How long a worker's commit took", latency()),
            steps: register(all, "planning_step_duration_seconds", "How long a planning step took", latency()),
            requests: register(all, "http_request_duration_seconds", "Time until an answer began", latency()),
            registry,
        }
    }

    /// Starts series at zero. Prometheus sees no increase in a series' first sample, so it would miss a short drain.
    pub fn start_series(&self, cluster: &ClusterName) {
        use NodePhase::{Cordoning, DelayWait, EvictingCritical, EvictingNonCritical, Finishing, Queued};
        self.record_lease(cluster, LeaseState::NotHeld);
        drop(self.appends.get_or_create(&cluster_labels(cluster, &[])));
        drop(self.events.get_or_create(&cluster_labels(cluster, &[])));
        for phase in [Queued, Cordoning, DelayWait, EvictingNonCritical, EvictingCritical, Finishing] {
            drop(self.phases.get_or_create(&cluster_labels(cluster, &[("phase", &phase)])));
        }
        for result in [CallResult::Done, CallResult::NoAllowance(String::new()), CallResult::Refused(String::new())] {
            drop(self.evictions.get_or_create(&cluster_labels(cluster, &[("outcome", &result)])));
        }
    }

    pub fn record_lease(&self, cluster: &ClusterName, state: LeaseState) {
        let held = state != LeaseState::NotHeld;
        let watching = state == LeaseState::Held { watches_healthy: true };
        self.lease_held.get_or_create(&cluster_labels(cluster, &[])).set(held.into());
        self.watches_healthy.get_or_create(&cluster_labels(cluster, &[])).set(watching.into());
    }

    pub fn record_call(&self, cluster: &ClusterName, verb: Verb, result: &CallResult) {
        self.calls
            .get_or_create(&cluster_labels(cluster, &[("verb", &verb), ("outcome", result)]))
            .inc();
        if verb == Verb::Evict && *result != CallResult::NotSent {
            self.evictions.get_or_create(&cluster_labels(cluster, &[("outcome", result)])).inc();
        }
    }

    pub fn record_step(&self, cluster: &ClusterName, took: std::time::Duration) {
        self.steps.get_or_create(&cluster_labels(cluster, &[])).observe(took.as_secs_f64());
    }

    pub fn record_commit(&self, cluster: &ClusterName, batches: &[Batch], took: std::time::Duration) {
        self.appends.get_or_create(&cluster_labels(cluster, &[])).observe(took.as_secs_f64());
        for batch in batches {
            self.events.get_or_create(&cluster_labels(cluster, &[])).inc_by(batch.events.len() as u64);
            self.record_ended_phases(cluster, batch);
        }
    }

    fn record_ended_phases(&self, cluster: &ClusterName, Batch { after, events, .. }: &Batch) {
        let mut changes_by_node = BTreeMap::<_, usize>::new();
        for recorded in events {
            if let Event::Node(name, NodeEvent::NodePhaseChanged { .. }) = &recorded.event
                && let Some(index) = after.index_of(name)
            {
                *changes_by_node.entry(index).or_default() += 1;
            }
        }
        for (index, changes) in changes_by_node {
            for [ended, next] in after.node(index).timeline.array_windows().rev().take(changes) {
                let took = Duration::between(ended.since, next.since).as_std();
                self.phases
                    .get_or_create(&cluster_labels(cluster, &[("phase", &ended.phase)]))
                    .observe(took.as_secs_f64());
            }
        }
    }

    pub fn record_request(&self, method: &str, route: &str, status: u16, took: std::time::Duration) {
        let labels = vec![("method", method.into()), ("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).observe(took.as_secs_f64());
    }

    /// In the OpenMetrics text format. While Postgres is down there are no `gauges`, and their series are absent.
    pub fn render(&self, gauges: Option<&DrainGauges>) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        if let Some(gauges) = gauges {
            encode_registry(&mut text, &gauges.registry())?;
        }
        encode_eof(&mut text)?;
        Ok(text)
    }
}
