//! Benchmarks of Ebbtide's parts at full size. Each prints rows of a Markdown table. Memory is read from Linux's
//! `/proc`.

mod cluster;
mod environment;
mod figures;
mod objects;
mod planner;
mod reads;
mod simulated_drain;
mod store;
mod streams;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// Cargo passes this.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Benchmark {
    /// The planner's memory and steps, while it drains an in-memory cluster with 30 pods on each node
    Planner {
        #[arg(default_values_t = [500, 5000])]
        nodes: Vec<usize>,
    },
    /// Durable appends and replay, of the events of one drain
    Store {
        #[arg(default_value_t = 500)]
        nodes: usize,
    },
    /// The server's answers from a long history
    Reads {
        #[arg(default_value_t = 5_000_000)]
        events: u64,
        #[arg(default_value_t = 2000)]
        requests_per_second: u32,
    },
    /// From a commit to the readers of a drain's event stream
    Streams {
        #[arg(default_value_t = 1000)]
        streams: usize,
        #[arg(default_value_t = 20)]
        stalled: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Arguments::parse().benchmark {
        Some(Benchmark::Planner { nodes }) => planner::run(&nodes),
        Some(Benchmark::Store { nodes }) => store::run(nodes).await,
        Some(Benchmark::Reads { events, requests_per_second }) => reads::run(events, requests_per_second).await,
        Some(Benchmark::Streams { streams, stalled }) => streams::run(streams, stalled).await,
        // Not an error, since `cargo test --all-targets` runs this too.
        None => {
            eprintln!("name a benchmark: planner, store, reads or streams");
            Ok(())
        }
    }
}
