//! The program behind `./dev demo`, `bench` and `soak`. It runs the `ebbtide` that was built beside it.

mod bench;
mod demo;
mod soak;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use ebbtide_sandbox::wait::{self, Interrupted};

#[derive(Parser)]
enum Command {
    /// Drain a pool of a sandbox cluster.
    Demo {
        /// Leave everything running afterwards, until Ctrl-C.
        #[arg(long)]
        keep: bool,
    },
    /// Measure a drain.
    #[command(subcommand)]
    Bench(Bench),
    /// Kill replicas during continuous drains, and judge what became of the drains.
    Soak(soak::Options),
}

#[derive(clap::Subcommand)]
enum Bench {
    /// Under a node autoscaler, without `reserve_capacity` and with it.
    Capacity {
        #[arg(long, default_value_t = 1)]
        runs: u32,
    },
}

fn run(command: Command) -> Result<()> {
    let program = env::current_exe()?.with_file_name("ebbtide");
    ensure!(program.is_file(), "{} is missing: `./dev` builds it", program.display());
    match command {
        Command::Demo { keep } => {
            let demo = demo::Demo::start(program)?;
            demo.drain()?;
            if keep { demo.keep() } else { Ok(()) }
        }
        Command::Bench(Bench::Capacity { runs }) => bench::capacity(&program, runs),
        Command::Soak(options) => soak::run(&program, &options),
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    match wait::interruptible(|| run(command)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        Err(Interrupted) => {
            eprintln!("\nEverything is stopped.");
            ExitCode::from(130)
        }
    }
}
