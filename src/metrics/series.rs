//! Registers metrics, and labels their series.

use prometheus_client::registry::{Metric, Registry};

use crate::domain::names::ClusterName;

pub type Labels = Vec<(&'static str, String)>;

pub fn cluster_labels(cluster: &ClusterName, more: &[(&'static str, &dyn ToString)]) -> Labels {
    // The encoder does not escape label values.
    let name = cluster.replace('\\', r"\\").replace('"', "\\\"");
    [("cluster", name)]
        .into_iter()
        .chain(more.iter().map(|(key, value)| (*key, value.to_string())))
        .collect()
}

pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
