//! The commands that call a server. They know it by its REST API alone.

mod admin;
mod connection;
mod drain;
mod exit;
mod follow;
mod narration;
mod plan;
mod report;
mod request;
mod screen;

use std::process::ExitCode;

use screen::Screen;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drain nodes, follow the drain, and exit with its outcome
    #[command(after_help = exit::HELP)]
    Drain(drain::Arguments),
    /// Show what a drain would do, and change nothing
    #[command(after_help = plan::HELP)]
    Plan(plan::Arguments),
    /// Look after the server
    #[command(subcommand)]
    Admin(admin::Command),
}

pub async fn run(command: Command) -> ExitCode {
    let screen = Screen::new();
    let outcome = match command {
        Command::Drain(arguments) => drain::run(arguments, &screen).await,
        Command::Admin(command) => admin::run(command, &screen).await,
        Command::Plan(arguments) => plan::run(arguments, &screen).await,
    };
    screen.remove_bars();
    let exit = outcome.unwrap_or_else(|failure| {
        failure.lines.iter().for_each(|line| screen.note(line));
        failure.exit
    });
    ExitCode::from(exit as u8)
}
