//! The planner's memory and steps, over a whole drain with a relist in its middle.

use std::{env, process};

use anyhow::{Result, ensure};

use crate::{
    drive::{Drive, WIDE},
    figures::{Memory, row, spread},
    world::{PODS_ON_A_NODE, World},
};

pub fn run(sizes: &[usize]) -> Result<()> {
    if let [nodes] = sizes {
        return measure(*nodes);
    }
    // A process for each size, since a peak never comes down.
    for nodes in sizes {
        let status = process::Command::new(env::current_exe()?)
            .args(["planner", &nodes.to_string()])
            .status()?;
        ensure!(status.success(), "the run with {nodes} nodes ended with {status}");
    }
    Ok(())
}

fn measure(nodes: usize) -> Result<()> {
    let world = World::new(nodes);
    let baseline = Memory::of(process::id())?.now;
    let peak = || anyhow::Ok(Memory::of(process::id())?.peak - baseline);
    let mut drive = Drive::in_world(world, nodes, WIDE)?;
    let listed = peak()?;
    while drive.drain().progress.nodes.done < nodes / 2 && drive.batch(1)?.is_some() {}
    drive.relist();
    let relisted = peak()?;
    while drive.batch(1)?.is_some() {}
    let size = format!("{nodes} nodes with {} pods", nodes * PODS_ON_A_NODE);
    row(
        format!("{size}: peak memory, less {baseline:.0} MB for the program and the cluster"),
        format!("{:.0} MB ({listed:.0} MB by the first list's end, {relisted:.0} MB by the relist's)", peak()?),
    );
    row(
        format!("{size}: a planning step, {WIDE} nodes at once, {} events", drive.drain().version),
        spread(drive.steps),
    );
    Ok(())
}
