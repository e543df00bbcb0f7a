//! What `reserve_capacity` saves under a node autoscaler.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use ebbtide_sandbox::{App, Autoscaler, Cluster, Server, ServiceAccount, TestNamespace};
use serde_json::json;

use super::report::{header, row, seconds};

const PODS: usize = 6;
const NODE_DELAY: Duration = Duration::from_secs(5);
const START_TIME: &str = "1s";

/// Retires a pool that has no spare room, without `reserve_capacity` and with it.
pub fn run(program: &Path, runs: u32) -> Result<()> {
    println!(
        "\nA StatefulSet has {PODS} pods, one to a node. A pod starts in {START_TIME}; a new node joins in {NODE_DELAY:?}."
    );
    header(&["`reserve_capacity`", "Drained", "All serving", "Short of a replica", "Nodes requested at once"]);
    let cluster = Cluster::start()?;
    for (run, reserve) in (0..runs).flat_map(|run| [(run, false), (run, true)]) {
        retire_pool(program, &TestNamespace::new(&cluster, &format!("run-{run}-{reserve}")), reserve)?;
    }
    Ok(())
}

fn retire_pool(program: &Path, namespace: &TestNamespace, reserve: bool) -> Result<()> {
    let nodes: Vec<_> = (1..=PODS)
        .map(|number| namespace.add_node(&format!("old-{number}")).name().to_owned())
        .collect();
    // Each pod requests more than half of a node's CPU, so it needs a node of its own.
    namespace.run([App::stateful_set("db", PODS).cpu("20").starts_in(START_TIME)]);
    namespace.add_budget("db", "db", json!({"maxUnavailable": 1}));
    let mut server = Server::new(program, &ServiceAccount::create(namespace.cluster(), namespace.name()).kubeconfig())?;
    server.set("EBBTIDE_PLACEHOLDER_NAMESPACE", namespace.add_placeholder_namespace().name());
    server.start()?;
    let autoscaler = Autoscaler::start(namespace, NODE_DELAY);

    let began = Instant::now();
    server
        .drain(&json!({"nodes": nodes, "allow_empty_cluster": true, "reserve_capacity": reserve}))
        .ends("done");
    let drained = seconds(began.elapsed());
    namespace.wait_until_all_serving();
    let (all_serving, short) = (seconds(began.elapsed()), seconds(namespace.time_below("db", PODS)));
    row(&[&format!("`{reserve}`"), &drained, &all_serving, &short, &autoscaler.most_at_once().to_string()]);
    Ok(())
}
