//! Measurements on a sandbox cluster. Results go to standard output as Markdown, and progress to standard error.

mod capacity;
mod machine;
mod pools;
mod reaction;
mod report;
mod scale;
mod shapes;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use ebbtide_sandbox::{AuditEntry, Cluster, Drain, Server, ServiceAccount, text, wait};
use jiff::Timestamp;

/// Only ends a run that has gone wrong.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Retire three pools, with Ebbtide and with two kubectl scripts.
    Pools,
    /// How soon an eviction follows a budget's allowance, and what a waiting drain asks of the cluster.
    Reaction,
    /// CPU, memory and planning time on many nodes.
    Scale,
    /// A drain under a node autoscaler, without `reserve_capacity` and with it.
    Capacity,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "NAME", default_value = "pools")]
    names: Vec<Name>,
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
    // The server runs in a folder of its own.
    let program = program.canonicalize().with_context(|| format!("cannot find {}", program.display()))?;
    println!("{}", machine::describe()?);
    eprintln!("Measuring {}", program.display());
    options.names.iter().try_for_each(|name| match name {
        Name::Pools => pools::run(&program, &options.shape),
        Name::Reaction => reaction::run(&program, options.evictions, Duration::from_secs(options.waiting)),
        Name::Scale => scale::run(&program, &options.nodes),
        Name::Capacity => capacity::run(&program, options.runs),
    })
}

/// A server with the chart's rights and its private Postgres, which commits durably.
fn serve(program: &Path, cluster: &Arc<Cluster>) -> Result<(Server, ServiceAccount)> {
    let account = ServiceAccount::create(cluster, "measured");
    let mut server = Server::new(program, &account.kubeconfig())?;
    server.start()?;
    // Its first lists belong to its start, and to no drain.
    let is_healthy = |line: &str| line.starts_with("ebbtide_watches_healthy") && line.ends_with(" 1");
    wait::until("the server watches", || text(&server.api().get("/metrics").ok()).lines().any(is_healthy));
    Ok((server, account))
}

/// Returns the moment that the drain is done, which polling would blur.
fn follow(drain: &Drain) -> Result<()> {
    wait::try_for("the drain ends", LONGEST_RUN, || {
        let shown = drain.get("?wait=10s").ok();
        if shown["state"] == "done" {
            return Ok(Some(()));
        }
        ensure!(shown["state"] == "queued" || shown["state"] == "running", "the drain did not succeed: {shown}");
        let pods = &shown["progress"]["pods"];
        eprintln!("  {} of {} pods are gone", pods["gone"], pods["total"]);
        Ok(None)
    })
}

/// A sleep that Ctrl-C ends.
fn let_pass(time: Duration) -> Result<()> {
    let began = Instant::now();
    wait::try_for("the time has passed", Duration::MAX, || Ok((began.elapsed() >= time).then_some(())))
}

/// All but watches.
fn requests_since(account: &ServiceAccount, since: Timestamp) -> Vec<AuditEntry> {
    account
        .requests()
        .into_iter()
        .filter(|request| request.received >= since && request.verb != "watch")
        .collect()
}
