//! Commands to a drain that exists.

use tokio::time::{Instant, sleep};

use crate::{
    cli::{
        exit::{Exit, Failure},
        input::names,
        request::ChangeFlags,
        server::{connection::Connection, lookup},
        terminal::{Screen, output::Output},
        text::drain::verdict,
    },
    client::{Client, DrainCommand, Error},
    wire::{Amendment, DrainId, DrainResponse, DrainState, Duration, NodeView, Open, Uid},
};

const POLL: Duration = Duration::millis(100);

#[derive(clap::Args)]
struct Target {
    /// The drain's id, or its start or end
    drain: String,

    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    connection: Connection,
}

// The arguments of a command whose effect can be waited for.
#[derive(clap::Args)]
pub struct Awaited {
    /// How long to wait for it to take effect; 0 only records the command
    #[arg(long, value_name = "TIME", default_value = "1m")]
    wait: Duration,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Release {
    #[command(flatten)]
    arguments: Awaited,

    /// The nodes [default: all that are done or have failed]
    #[arg(value_name = "NODE", help_heading = None)]
    nodes: Vec<String>,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    fields: ChangeFlags,
}

#[derive(clap::Args)]
pub struct OnePod {
    #[command(flatten)]
    target: Target,

    /// NAMESPACE/NAME, or the pod's UID
    #[arg(help_heading = None)]
    pod: String,
}

impl Target {
    async fn open(&self, screen: &Screen) -> Result<(Client, DrainId), Failure> {
        let client = self.connection.open(screen).await?;
        let id = lookup::drain(&client, &self.drain).await?;
        Ok((client, id))
    }

    fn show(&self, drain: &DrainResponse, screen: &Screen) -> Exit {
        self.output.show(screen, drain, || vec![verdict(&drain.status)]);
        Exit::Done
    }
}

impl Awaited {
    async fn wait_until(&self, holds: impl AsyncFn() -> Result<bool, Error>) -> Result<(), Failure> {
        let began = Instant::now();
        while self.wait != Duration::ZERO && !holds().await? {
            if began.elapsed() > self.wait.as_std() {
                let cause = format!("the command is recorded, but has not taken effect after {}", self.wait);
                return Err(Failure::new(Exit::CouldNotAsk, cause).and("`ebbtide status` shows what holds it up."));
            }
            sleep(POLL.as_std()).await;
        }
        Ok(())
    }

    async fn send(
        &self,
        command: DrainCommand,
        is_met: fn(&Open<DrainState>) -> bool,
        screen: &Screen,
    ) -> Result<Exit, Failure> {
        let (client, id) = self.target.open(screen).await?;
        client.send_command(id, &command, self.target.reason.clone()).await?;
        self.wait_until(async || client.drain(id, None).await.map(|drain| is_met(&drain.status.state)))
            .await?;
        Ok(self.target.show(&client.drain(id, None).await?, screen))
    }
}

pub async fn cancel(arguments: Awaited, screen: &Screen) -> Result<Exit, Failure> {
    arguments.send(DrainCommand::Cancel, |state| state.has_ended(), screen).await
}

pub async fn pause(arguments: Awaited, screen: &Screen) -> Result<Exit, Failure> {
    arguments
        .send(DrainCommand::Pause(None), |state| *state == DrainState::Paused || state.has_ended(), screen)
        .await
}

pub async fn resume(arguments: Awaited, screen: &Screen) -> Result<Exit, Failure> {
    arguments
        .send(DrainCommand::Resume(None), |state| *state != DrainState::Paused, screen)
        .await
}

pub async fn release(Release { arguments, nodes }: Release, screen: &Screen) -> Result<Exit, Failure> {
    let (client, id) = arguments.target.open(screen).await?;
    let is_out = |node: &NodeView| node.phase.awaits_release() && node.handed_over_to.is_none();
    let (names, commands): (Vec<_>, _) = if nodes.is_empty() {
        (
            client.nodes(id).await?.into_iter().filter(is_out).map(|node| node.name).collect(),
            vec![DrainCommand::Release],
        )
    } else {
        let names = names::node_names(&nodes.join("\n")).map_err(Failure::usage)?;
        (names.clone(), names.into_iter().map(DrainCommand::ReleaseNode).collect())
    };
    for command in commands {
        client.send_command(id, &command, arguments.target.reason.clone()).await?;
    }
    let is_awaited = |node: &NodeView| is_out(node) && names.contains(&node.name);
    arguments.wait_until(async || Ok(!client.nodes(id).await?.iter().any(is_awaited))).await?;
    Ok(arguments.target.show(&client.drain(id, None).await?, screen))
}

pub async fn change(Change { target, fields }: Change, screen: &Screen) -> Result<Exit, Failure> {
    let amendment = fields.amendment()?;
    let (client, id) = target.open(screen).await?;
    Ok(target.show(&client.amend(id, &Amendment { reason: target.reason.clone(), ..amendment }).await?, screen))
}

pub async fn pod(
    OnePod { target, pod }: OnePod,
    command: fn(Uid) -> DrainCommand,
    screen: &Screen,
) -> Result<Exit, Failure> {
    let (client, id) = target.open(screen).await?;
    let pod = lookup::pod(&client, id, &pod).await?;
    let drain = client.send_command(id, &command(pod.uid.clone()), target.reason.clone()).await?;
    target
        .output
        .show(screen, &drain, || vec![format!("recorded for {pod} ({}) in drain {id}", pod.uid)]);
    Ok(Exit::Done)
}
