//! Kills replicas during continuous drains, and checks the result against the audit log and the pods' history.
//!
//! A failover takes seconds, so several lanes run at once to save time.

mod faults;
mod lane;
mod pipeline;
mod results;

use std::{
    num::NonZeroUsize,
    panic::resume_unwind,
    path::Path,
    sync::atomic::Ordering,
    thread::{self, ScopedJoinHandle},
    time::Instant,
};

use anyhow::{Context, Result};
use ebbtide_sandbox::{Cluster, Postgres, Server, TestNamespace};
use fastrand::Rng;
use lane::Lane;
use pipeline::Pipeline;
use results::LaneResults;

#[derive(clap::Args)]
pub struct Options {
    /// How often to send SIGKILL. Freezes and SIGTERMs are not counted.
    #[arg(long, default_value = "200")]
    kills: NonZeroUsize,
    /// How many independent installations share the kills.
    #[arg(long, default_value = "5")]
    lanes: NonZeroUsize,
    /// Chooses the faults and the requests, though not how they interleave.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(program: &Path, options: &Options) -> Result<()> {
    let (cluster, postgres) = (Cluster::start()?, Postgres::start()?);
    let (kills, lanes) = (options.kills.get(), options.lanes.min(options.kills).get());
    println!("{kills} kills in {lanes} lanes, seed {}", options.seed);
    let (mut random, began) = (Rng::with_seed(options.seed), Instant::now());
    let lane_results = thread::scope(|scope| {
        let start = |number: usize| {
            let (cluster, postgres, random) = (&cluster, &postgres, random.fork());
            scope.spawn(move || {
                let lane = Lane::new(TestNamespace::new(cluster, &format!("lane-{number}")));
                let replicas = lane.start_replicas(program, postgres, 2 + number % 2)?;
                run_lane(&lane, replicas, (kills + number) / lanes, random).with_context(|| format!("lane {number}"))
            })
        };
        let running: Vec<_> = (0..lanes).map(start).collect();
        running.into_iter().map(join).collect::<Vec<_>>()
    });
    results::report(&lane_results.into_iter().collect::<Result<Vec<_>>>()?, began.elapsed())
}

/// Drains continuously until the replicas have been killed `kills` times.
fn run_lane(lane: &Lane, mut replicas: Vec<Server>, kills: usize, mut random: Rng) -> Result<LaneResults> {
    let mut pipeline = Pipeline::new(lane, &replicas, random.fork());
    let injected_faults = thread::scope(|scope| {
        let injector = scope.spawn(|| faults::inject(lane, &mut replicas, kills, random));
        while !injector.is_finished() {
            pipeline.drain_and_release().inspect_err(|error| {
                eprintln!("{}: {error:#}", lane.namespace.name());
                lane.draining.store(false, Ordering::Relaxed);
            })?;
        }
        join(injector)
    })?;
    Ok(LaneResults::of(lane, replicas[0].api(), &pipeline, injected_faults))
}

/// Passes on a thread's panic unchanged, so that `wait::interruptible` still recognises Ctrl-C.
fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|cause| resume_unwind(cause))
}
