//! `ebbtide admin`.

use crate::cli::{
    exit::{Exit, Failure},
    server::connection::Connection,
    terminal::Screen,
    text::words::counted,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rebuild the tables that reads are served from, by replaying the events
    Rebuild(Connection),
}

pub async fn run(command: Command, screen: &Screen) -> Result<Exit, Failure> {
    let Command::Rebuild(connection) = command;
    let drains = connection.open(screen).await?.rebuild().await?.drains;
    screen.print(&format!("Rebuilt {}.", counted(drains, "drain")));
    Ok(Exit::Done)
}
