//! `ebbtide admin`.

use super::{
    Screen,
    connection::Connection,
    exit::{Exit, Failure},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the tables that reads are served from anew, from the events
    Rebuild(Connection),
}

pub async fn run(command: Command, screen: &Screen) -> Result<Exit, Failure> {
    let Command::Rebuild(connection) = command;
    let drains = connection.open(screen).await?.rebuild().await?.drains;
    screen.print(&format!("Rebuilt {drains} {}.", if drains == 1 { "drain" } else { "drains" }));
    Ok(Exit::Done)
}
