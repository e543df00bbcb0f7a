//! Measures the planner's memory and the time of its steps, over a whole drain with a relist in the middle.

use std::{env, process};

use anyhow::{Result, ensure};

use crate::{
    cluster::{Cluster, PODS_ON_A_NODE},
    figures::{Memory, percentiles, row},
    simulated_drain::{NODES_AT_ONCE, SimulatedDrain},
};

pub fn run(sizes: &[usize]) -> Result<()> {
    if let [nodes] = sizes {
        return measure(*nodes);
    }
    // Run each size in a new process, because a process's peak memory never goes down.
    for nodes in sizes {
        let status = process::Command::new(env::current_exe()?)
            .args(["planner", &nodes.to_string()])
            .status()?;
        ensure!(status.success(), "the run with {nodes} nodes ended with {status}");
    }
    Ok(())
}

fn measure(nodes: usize) -> Result<()> {
    let cluster = Cluster::new(nodes);
    let baseline = Memory::of(process::id())?.now;
    let peak = || anyhow::Ok(Memory::of(process::id())?.peak - baseline);
    let mut simulated = SimulatedDrain::in_cluster(cluster, nodes, NODES_AT_ONCE)?;
    let listed = peak()?;
    while simulated.drain().progress.nodes.done < nodes / 2 && simulated.batch(1)?.is_some() {}
    simulated.relist();
    let relisted = peak()?;
    while simulated.batch(1)?.is_some() {}
    let size = format!("{nodes} nodes with {} pods", nodes * PODS_ON_A_NODE);
    row(
        format!("{size}: peak memory, less {baseline:.0} MB for the program and the cluster"),
        format!("{:.0} MB ({listed:.0} MB by the first list's end, {relisted:.0} MB by the relist's)", peak()?),
    );
    row(
        format!("{size}: a planning step, {NODES_AT_ONCE} nodes at once, {} events", simulated.drain().version),
        percentiles(simulated.steps),
    );
    Ok(())
}
