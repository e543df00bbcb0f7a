//! The program behind `./dev demo`, `./dev bench` and `./dev soak`. It runs the `ebbtide` binary in its own folder.

mod bench;
mod demo;
mod soak;

use std::{env, process::ExitCode};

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
    /// Measure Ebbtide on a real control plane.
    Bench(bench::Options),
    /// Kill replicas during continuous drains, and check that no drain was harmed.
    Soak(soak::Options),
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
        Command::Bench(options) => bench::run(&program, &options),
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
