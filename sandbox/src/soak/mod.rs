//! Kills replicas during continuous drains, and judges by the audit log and the kubelets' record.
//!
//! A lease takes seconds to pass on, so several lanes run at once. Each has its own database, nodes and replicas.

mod faults;
mod pipeline;
mod verdict;

use std::{
    num::NonZeroUsize,
    panic::resume_unwind,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, ScopedJoinHandle},
    time::Instant,
};

use anyhow::{Context, Result};
use ebbtide_sandbox::{App, Cluster, Node, Postgres, Server, ServiceAccount, TestNamespace};
use fastrand::Rng;
use pipeline::Pipeline;
use serde_json::json;
use verdict::Verdict;

const NODES: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// How often to send SIGKILL. Freezes and SIGTERMs come on top.
    #[arg(long, default_value = "200")]
    kills: NonZeroUsize,
    /// How many independent installations share the kills.
    #[arg(long, default_value = "5")]
    lanes: NonZeroUsize,
    /// Chooses the faults and the requests, though not how they interleave.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

struct Lane {
    namespace: TestNamespace,
    nodes: Vec<Node>,
    account: ServiceAccount,
    draining: AtomicBool,
}

pub fn run(program: &Path, options: &Options) -> Result<()> {
    let (cluster, postgres) = (Cluster::start()?, Postgres::start()?);
    let (kills, lanes) = (options.kills.get(), options.lanes.min(options.kills).get());
    println!("{kills} kills in {lanes} lanes, seed {}", options.seed);
    let (mut random, began) = (Rng::with_seed(options.seed), Instant::now());
    let verdicts = thread::scope(|scope| {
        let start = |number: usize| {
            let (cluster, postgres, random) = (&cluster, &postgres, random.fork());
            scope.spawn(move || {
                let lane = Lane::new(TestNamespace::new(cluster, &format!("lane-{number}")));
                let replicas = lane.start_replicas(program, postgres, 2 + number % 2)?;
                lane.run(replicas, (kills + number) / lanes, random)
                    .with_context(|| format!("lane {number}"))
            })
        };
        let running: Vec<_> = (0..lanes).map(start).collect();
        running.into_iter().map(join).collect::<Vec<_>>()
    });
    verdict::report(&verdicts.into_iter().collect::<Result<Vec<_>>>()?, began.elapsed())
}

impl Lane {
    fn new(namespace: TestNamespace) -> Self {
        let nodes = (0..NODES).map(|number| namespace.add_node(&number.to_string())).collect();
        let apps = [
            App::deployment("web", 6),
            App::deployment("lone", 1),
            App::stateful_set("db", 3),
            App::stateful_set("unbudgeted", 3),
        ];
        namespace.run(apps.map(|app| app.starts_in("700ms").stops_in("200ms")));
        namespace.add_budget("web", "web", json!({"maxUnavailable": 1}));
        namespace.add_budget("lone", "lone", json!({"minAvailable": 1}));
        namespace.add_budget("db", "db", json!({"maxUnavailable": 1}));
        let account = ServiceAccount::create(namespace.cluster(), namespace.name());
        Self { namespace, nodes, account, draining: AtomicBool::new(false) }
    }

    fn start_replicas(&self, program: &Path, postgres: &Postgres, count: usize) -> Result<Vec<Server>> {
        let mut model = Server::new(program, &self.account.kubeconfig())?;
        model.set("DATABASE_URL", postgres.create_database()?.url());
        (0..count)
            .map(|_| model.replica().and_then(|mut replica| replica.start().map(|()| replica)))
            .collect()
    }

    fn run(&self, mut replicas: Vec<Server>, kills: usize, mut random: Rng) -> Result<Verdict> {
        let mut pipeline = Pipeline::new(self, &replicas, random.fork());
        let strikes = thread::scope(|scope| {
            let striking = scope.spawn(|| faults::strike(self, &mut replicas, kills, random));
            while !striking.is_finished() {
                pipeline.drain_and_release().inspect_err(|error| {
                    eprintln!("{}: {error:#}", self.namespace.name());
                    self.draining.store(false, Ordering::Relaxed);
                })?;
            }
            join(striking)
        })?;
        Ok(Verdict::of(self, replicas[0].api(), &pipeline, strikes))
    }
}

/// Passes a thread's panic on as it is, so that an interruption stays one.
fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|cause| resume_unwind(cause))
}
