//! What `reserve_capacity` saves under a node autoscaler.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use ebbtide_sandbox::{Account, App, Autoscaler, Cluster, Scene, Server};
use serde_json::json;

use super::report::{head, row, seconds};

const PODS: usize = 6;
const NODE_DELAY: Duration = Duration::from_secs(5);
const START_TIME: &str = "1s";

/// Retires a pool that has no spare room, without `reserve_capacity` and with it.
pub fn run(program: &Path, runs: u32) -> Result<()> {
    println!(
        "\nA StatefulSet has {PODS} pods, one to a node. A pod starts in {START_TIME}; a new node joins in {NODE_DELAY:?}."
    );
    head(&["`reserve_capacity`", "Drained", "All serving", "Short of a replica", "Nodes on order at once"]);
    let cluster = Cluster::start()?;
    for (run, reserve) in (0..runs).flat_map(|run| [(run, false), (run, true)]) {
        retire_pool(program, &Scene::new(&cluster, &format!("run-{run}-{reserve}")), reserve)?;
    }
    Ok(())
}

fn retire_pool(program: &Path, scene: &Scene, reserve: bool) -> Result<()> {
    let nodes: Vec<_> = (1..=PODS)
        .map(|number| scene.add_node(&format!("old-{number}")).name().to_owned())
        .collect();
    // More than half of a node.
    scene.run([App::stateful_set("db", PODS).cpu("20").starts_in(START_TIME)]);
    scene.add_budget("db", "db", json!({"maxUnavailable": 1}));
    let mut server = Server::new(program, &Account::create(scene.cluster(), scene.name()).kubeconfig())?;
    server.set("EBBTIDE_PLACEHOLDER_NAMESPACE", scene.add_placeholder_namespace().name());
    server.start()?;
    let autoscaler = Autoscaler::start(scene, NODE_DELAY);

    let began = Instant::now();
    server
        .drain(&json!({"nodes": nodes, "allow_empty_cluster": true, "reserve_capacity": reserve}))
        .ends("done");
    let drained = seconds(began.elapsed());
    scene.wait_until_whole();
    let (whole, short) = (seconds(began.elapsed()), seconds(scene.time_below("db", PODS)));
    row(&[&format!("`{reserve}`"), &drained, &whole, &short, &autoscaler.most_at_once().to_string()]);
    Ok(())
}
