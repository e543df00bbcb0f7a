//! `ebbtide admin`.

use crate::cli::{
    exit::{Exit, Failure},
    server::connection::Connection,
    terminal::Screen,
    text::narration::counted,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the tables that reads are served from anew, from the events
    Rebuild(Connection),
}

pub async fn run(command: Command, screen: &Screen) -> Result<Exit, Failure> {
    let Command::Rebuild(connection) = command;
    let drains = connection.open(screen).await?.rebuild().await?.drains;
    screen.print(&format!("Rebuilt {}.", counted(drains, "drain")));
    Ok(Exit::Done)
}
