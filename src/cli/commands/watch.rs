//! `ebbtide watch`.

use crate::cli::{
    exit::{Exit, Failure},
    follow::{Following, Interrupts},
    server::lookup,
    terminal::Screen,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The drain's id, or its start or end [default: the newest drain]
    drain: Option<String>,

    #[command(flatten)]
    following: Following,
}

pub async fn run(Arguments { drain, following }: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    if drain.is_none() && (following.exec.is_some() || following.cancel_on_interrupt) {
        return Err(Failure::usage(
            "--exec and --cancel-on-interrupt need the drain's id: the newest may be another's",
        ));
    }
    let client = following.connection.open(screen).await?;
    let drain = client.drain(lookup::drain_or_newest(&client, drain.as_deref()).await?, None).await?;
    following.to_the_end(client, &drain, Interrupts::catch()?, screen).await
}
