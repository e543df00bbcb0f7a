//! The list of commands, and the function that runs each.

use std::{io::ErrorKind, process::ExitCode};

use super::{
    commands::{admin, audit, drain, events, plan, status, steer, tokens, watch},
    exit::{self, Exit, Failure},
    terminal::Screen,
};
use crate::client::DrainCommand;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drain nodes, follow the drain, and exit with its outcome
    #[command(after_help = exit::HELP)]
    Drain(drain::Arguments),
    /// Show what a drain would do, and change nothing
    #[command(after_help = plan::HELP)]
    Plan(plan::Arguments),
    /// List drains, the newest first
    List(status::List),
    /// Show a drain's health, and what it is waiting for
    Status(status::Status),
    /// Follow a drain, and exit with its outcome
    #[command(after_help = exit::HELP)]
    Watch(watch::Arguments),
    /// Cancel a drain; nodes that are done stay cordoned
    Cancel(steer::Awaited),
    /// Pause a drain; its nodes stay cordoned
    Pause(steer::Awaited),
    /// Resume a paused drain
    Resume(steer::Awaited),
    /// Put a drain's nodes back into service
    Release(steer::Release),
    /// Change the limits, timeouts or pod policy of a running drain
    Change(steer::Change),
    /// Leave one pod on its node
    Skip(steer::OnePod),
    /// Delete one pod, past its budget
    Force(steer::OnePod),
    /// Read, follow or export the history
    Events(events::Arguments),
    /// Ask who evicted a pod, and prove that the history is unchanged
    #[command(subcommand)]
    Audit(audit::Command),
    /// Create, list and revoke API tokens
    #[command(subcommand)]
    Token(tokens::Command),
    /// Show who your token identifies, and what it allows
    Whoami(tokens::CommonFlags),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Maintain the server
    #[command(subcommand)]
    Admin(admin::Command),
}

/// `program` is the whole command line, for completions.
pub async fn run(command: Command, program: fn() -> clap::Command) -> ExitCode {
    let screen = Screen::new();
    // For these two, the exit code is the drain's outcome, even if some output was lost.
    let is_narrated = matches!(command, Command::Drain(_) | Command::Watch(_));
    let outcome = match command {
        Command::Drain(arguments) => drain::run(arguments, &screen).await,
        Command::Admin(command) => admin::run(command, &screen).await,
        Command::Plan(arguments) => plan::run(arguments, &screen).await,
        Command::List(arguments) => status::list(arguments, &screen).await,
        Command::Status(arguments) => status::show(arguments, &screen).await,
        Command::Watch(arguments) => watch::run(arguments, &screen).await,
        Command::Cancel(arguments) => steer::cancel(arguments, &screen).await,
        Command::Pause(arguments) => steer::pause(arguments, &screen).await,
        Command::Resume(arguments) => steer::resume(arguments, &screen).await,
        Command::Release(arguments) => steer::release(arguments, &screen).await,
        Command::Change(arguments) => steer::change(arguments, &screen).await,
        Command::Skip(arguments) => steer::pod(arguments, DrainCommand::Skip, &screen).await,
        Command::Force(arguments) => steer::pod(arguments, DrainCommand::Force, &screen).await,
        Command::Events(arguments) => events::run(arguments, &screen).await,
        Command::Audit(command) => audit::run(command, &screen).await,
        Command::Token(command) => tokens::run(command, &screen).await,
        Command::Whoami(arguments) => tokens::whoami(arguments, &screen).await,
        Command::Completions { shell } => Ok(completions(shell, program(), &screen)),
    };
    let outcome = match screen.output_error() {
        Some(error) if !is_narrated && error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(Exit::Failed, format!("the output is incomplete: {error}")))
        }
        _ => outcome,
    };
    screen.remove_bars();
    let exit = outcome.unwrap_or_else(|failure| {
        for line in &failure.lines {
            screen.note(line);
        }
        failure.exit
    });
    ExitCode::from(exit as u8)
}

fn completions(shell: clap_complete::Shell, mut program: clap::Command, screen: &Screen) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "ebbtide", &mut script);
    screen.print_all(String::from_utf8_lossy(&script).lines());
    Exit::Done
}
