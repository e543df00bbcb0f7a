//! The program behind `./dev demo`.

mod demo;

use std::process::ExitCode;

use clap::Parser;
use ebbtide_sandbox::wait::{self, Interrupted};

#[derive(Parser)]
enum Command {
    /// Drain a pool of a sandbox cluster with the `ebbtide` that was built beside this program.
    Demo {
        /// Leave everything running afterwards, until Ctrl-C.
        #[arg(long)]
        keep: bool,
    },
}

fn main() -> ExitCode {
    let Command::Demo { keep } = Command::parse();
    let outcome = wait::interruptible(|| {
        let demo = demo::Demo::start()?;
        demo.drain()?;
        if keep { demo.keep() } else { Ok(()) }
    });
    match outcome {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("The demo failed: {error:#}");
            ExitCode::FAILURE
        }
        Err(Interrupted) => {
            eprintln!("\nEverything is stopped.");
            ExitCode::from(130)
        }
    }
}
