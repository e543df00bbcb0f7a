//! Measurements on a sandbox cluster. Results go to standard output as Markdown, and progress to standard error.

mod capacity;
mod harness;
mod machine;
mod pools;
mod reaction;
mod report;
mod scale;
mod shapes;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Benchmark {
    /// Retire three pools, with Ebbtide and with two kubectl scripts.
    Pools,
    /// How soon an eviction follows a budget's allowance, and which requests a waiting drain sends.
    Reaction,
    /// CPU, memory and planning time on many nodes.
    Scale,
    /// A drain under a node autoscaler, without `reserve_capacity` and with it.
    Capacity,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "NAME", default_value = "pools")]
    names: Vec<Benchmark>,
    /// Measure this `ebbtide`, and not the one that was just built.
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// pools: only these shapes.
    #[arg(long, value_delimiter = ',')]
    shape: Vec<shapes::Shape>,
    /// reaction: how many evictions to time.
    #[arg(long, default_value_t = 200, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    evictions: usize,
    /// reaction: for how many seconds to observe a waiting drain.
    #[arg(long, default_value_t = 70, value_parser = clap::value_parser!(u64).range(1..=1200))]
    waiting: u64,
    /// scale: the sizes of cluster.
    #[arg(long, value_delimiter = ',', default_value = "100,1000", value_parser = clap::value_parser!(u16).range(1..))]
    nodes: Vec<u16>,
    /// capacity: how often to run it.
    #[arg(long, default_value_t = 1)]
    runs: u32,
}

pub fn run(built: &Path, options: &Options) -> Result<()> {
    let program = options.program.as_deref().unwrap_or(built);
    // The server runs in another folder, so the path must be absolute.
    let program = program.canonicalize().with_context(|| format!("cannot find {}", program.display()))?;
    println!("{}", machine::describe()?);
    eprintln!("Measuring {}", program.display());
    options.names.iter().try_for_each(|name| match name {
        Benchmark::Pools => pools::run(&program, &options.shape),
        Benchmark::Reaction => reaction::run(&program, options.evictions, Duration::from_secs(options.waiting)),
        Benchmark::Scale => scale::run(&program, &options.nodes),
        Benchmark::Capacity => capacity::run(&program, options.runs),
    })
}
