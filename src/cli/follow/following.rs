//! What `ebbtide drain` and `ebbtide watch` do once they have their drain.

use std::pin::pin;

use tokio::select;

use super::{ending::Ending, exec::Maintenance, interrupts::Interrupts, narrator::follow};
use crate::{
    cli::{
        exit::{Exit, Failure},
        server::connection::Connection,
        terminal::{Screen, output::Output},
        text::drain::verdict,
    },
    client::{Client, DrainCommand},
    wire::{DrainId, DrainResponse, DrainState, Duration},
};

/// CI runners kill a job some ten seconds after they have asked it to stop.
const CANCEL_WAIT: Duration = Duration::seconds(5);

#[derive(clap::Args)]
#[command(next_help_heading = "Following")]
pub struct Following {
    /// Run this shell command for each drained node, named in EBBTIDE_NODE, and release the node if it succeeds
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    pub exec: Option<String>,

    /// Cancel the drain on SIGINT or SIGTERM, rather than detach from it
    #[arg(long)]
    pub cancel_on_interrupt: bool,

    /// How long the server may be unreachable while the drain is followed
    #[arg(long, value_name = "TIME", default_value = "5m")]
    reconnect_timeout: Duration,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    pub connection: Connection,
}

/// An empty command, from an unset variable, would succeed and release every node without its maintenance.
fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.into()) }
}

impl Following {
    pub async fn to_the_end(
        &self,
        client: Client,
        drain: &DrainResponse,
        mut interrupts: Interrupts,
        screen: &Screen,
    ) -> Result<Exit, Failure> {
        let id = drain.status.id;
        let client = client.retrying_for(self.reconnect_timeout.as_std());
        let narrator = if self.output.is_json() { screen.only_stderr() } else { screen.clone() };
        if !drain.status.state.has_ended() {
            let effect =
                if self.cancel_on_interrupt { "cancels the drain" } else { "only detaches: the drain goes on" };
            screen.note(&format!("Ctrl-C {effect}."));
        }
        let maintenance = self
            .exec
            .as_ref()
            .map(|command| Maintenance::new(&client, id, command, &narrator, self.output));
        let maintenance = maintenance.as_ref();
        let followed = async {
            let ended = follow_and_exec(&client, drain, maintenance, &narrator).await?;
            conclude(&client, ended, maintenance).await
        };
        // The drain may be done before the cancel arrives.
        let cancelled = async { conclude(&client, cancel(&client, id, &narrator).await?, maintenance).await };
        let outcome = select! {
            // Look at the signal first. Ctrl-C also ends the commands of --exec, which must not count as their failure.
            biased;
            () = interrupts.next() => None,
            outcome = followed => Some(outcome),
        };
        let detached = || Failure::new(Exit::Detached, format!("drain {id} goes on"));
        let outcome = match outcome {
            Some(outcome) => outcome,
            None if self.cancel_on_interrupt => select! {
                outcome = cancelled => outcome,
                () = interrupts.next() => Err(Failure::new(Exit::Detached, format!("drain {id} may not be cancelled"))),
            },
            None => Err(detached()),
        };
        match outcome {
            Ok(ending) => ending.report(self.output, screen),
            Err(failure) if failure.exit == Exit::Usage => Err(failure),
            Err(mut failure) => {
                if failure.exit == Exit::CouldNotAsk {
                    failure = failure.and(format!("The outcome of drain {id} is not known."));
                }
                // The command is not quoted, since it may hold a secret.
                let exec = if self.exec.is_some() { " with the same --exec" } else { "" };
                Err(failure
                    .and(format!("To go on, run `ebbtide watch {id}`{exec}."))
                    .and(format!("To stop it, run `ebbtide cancel {id}`.")))
            }
        }
    }
}

async fn follow_and_exec(
    client: &Client,
    drain: &DrainResponse,
    maintenance: Option<&Maintenance<'_>>,
    screen: &Screen,
) -> Result<DrainResponse, Failure> {
    let narration = follow(client, &drain.status, screen);
    let Some(maintenance) = maintenance else { return Ok(narration.await?) };
    screen.hide_bars();
    let mut narration = pin!(narration);
    let mut work = pin!(maintenance.run(drain));
    select! {
        worked = &mut work => { worked?; Ok(narration.await?) }
        // A running command is allowed to finish, however the drain has ended.
        ended = &mut narration => work.await.and(ended.map_err(Into::into)),
    }
}

async fn conclude(
    client: &Client,
    drain: DrainResponse,
    maintenance: Option<&Maintenance<'_>>,
) -> Result<Ending, Failure> {
    let not_maintained = match maintenance {
        Some(maintenance) if drain.status.state == DrainState::Done => maintenance.missed_nodes().await?,
        _ => Vec::new(),
    };
    Ending::of(client, drain, not_maintained).await
}

async fn cancel(client: &Client, id: DrainId, screen: &Screen) -> Result<DrainResponse, Failure> {
    client
        .send_command(id, &DrainCommand::Cancel, Some("the command that followed it was interrupted".into()))
        .await?;
    screen.remove_bars();
    screen.note("interrupted: the drain is being cancelled");
    let drain = client.drain(id, Some(CANCEL_WAIT)).await?;
    screen.print(&verdict(&drain.status));
    Ok(drain)
}
