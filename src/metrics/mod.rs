//! Prometheus metrics. No label is a pod, a node or a drain, so the number of series is bounded.

mod census;

use std::{collections::BTreeMap, sync::LazyLock};

pub use census::Census;
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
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

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// What this replica has done and seen.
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

fn of(cluster: &ClusterName, more: &[(&'static str, &dyn ToString)]) -> Labels {
    // The encoder leaves escaping to its caller.
    let name = cluster.replace('\\', r"\\").replace('"', "\\\"");
    [("cluster", name)]
        .into_iter()
        .chain(more.iter().map(|(key, value)| (*key, value.to_string())))
        .collect()
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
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
    pub fn expect(&self, cluster: &ClusterName) {
        use NodePhase::{Cordoning, DelayWait, EvictingCritical, EvictingNonCritical, Finishing, Queued};
        self.lease(cluster, false, false);
        drop(self.appends.get_or_create(&of(cluster, &[])));
        drop(self.events.get_or_create(&of(cluster, &[])));
        for phase in [Queued, Cordoning, DelayWait, EvictingNonCritical, EvictingCritical, Finishing] {
            drop(self.phases.get_or_create(&of(cluster, &[("phase", &phase)])));
        }
        for result in [CallResult::Done, CallResult::NoAllowance(String::new()), CallResult::Refused(String::new())] {
            drop(self.evictions.get_or_create(&of(cluster, &[("outcome", &result)])));
        }
    }

    pub fn lease(&self, cluster: &ClusterName, held: bool, watching: bool) {
        self.lease_held.get_or_create(&of(cluster, &[])).set(held.into());
        self.watches_healthy.get_or_create(&of(cluster, &[])).set(watching.into());
    }

    pub fn called(&self, cluster: &ClusterName, verb: Verb, result: &CallResult) {
        self.calls.get_or_create(&of(cluster, &[("verb", &verb), ("outcome", result)])).inc();
        if verb == Verb::Evict && *result != CallResult::NotSent {
            self.evictions.get_or_create(&of(cluster, &[("outcome", result)])).inc();
        }
    }

    pub fn stepped(&self, cluster: &ClusterName, took: std::time::Duration) {
        self.steps.get_or_create(&of(cluster, &[])).observe(took.as_secs_f64());
    }

    pub fn committed(&self, cluster: &ClusterName, batches: &[Batch], took: std::time::Duration) {
        self.appends.get_or_create(&of(cluster, &[])).observe(took.as_secs_f64());
        for Batch { after, events, .. } in batches {
            self.events.get_or_create(&of(cluster, &[])).inc_by(events.len() as u64);
            let mut changes = BTreeMap::<_, usize>::new();
            for recorded in events {
                if let Event::Node(name, NodeEvent::NodePhaseChanged { .. }) = &recorded.event {
                    after.index_of(name).into_iter().for_each(|index| *changes.entry(index).or_default() += 1);
                }
            }
            for span in changes
                .into_iter()
                .flat_map(|(index, count)| after.node(index).timeline.windows(2).rev().take(count))
            {
                let took = Duration::between(span[0].since, span[1].since).as_std();
                self.phases
                    .get_or_create(&of(cluster, &[("phase", &span[0].phase)]))
                    .observe(took.as_secs_f64());
            }
        }
    }

    pub fn answered(&self, method: &str, route: &str, status: u16, took: std::time::Duration) {
        let labels = vec![("method", method.into()), ("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).observe(took.as_secs_f64());
    }

    /// In the OpenMetrics text format. Without a `census`, as when Postgres is down, its metrics are absent.
    pub fn render(&self, census: Option<&Census>) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        if let Some(census) = census {
            encode_registry(&mut text, &census.registry())?;
        }
        encode_eof(&mut text)?;
        Ok(text)
    }
}
