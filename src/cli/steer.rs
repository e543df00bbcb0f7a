//! Commands to a drain that exists.

use tokio::time::{Instant, sleep};

use super::{
    Screen,
    connection::Connection,
    exit::{Exit, Failure},
    input,
    limits::LimitFlags,
    lookup,
    narration::verdict,
    output::Output,
};
use crate::{
    client::{Client, Error, Order},
    wire::{Amendment, DrainId, DrainState, DrainView, Duration, NodeView, Uid},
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

#[derive(clap::Args)]
pub struct Wish {
    /// How long to wait for it to take effect; 0 only records the wish
    #[arg(long, value_name = "TIME", default_value = "1m")]
    wait: Duration,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Release {
    #[command(flatten)]
    wish: Wish,

    /// The nodes [default: all that are done or have failed]
    #[arg(value_name = "NODE", help_heading = None)]
    nodes: Vec<String>,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    limits: LimitFlags,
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

    fn show(&self, drain: &DrainView, screen: &Screen) -> Exit {
        self.output.show(screen, drain, || vec![verdict(&drain.status)]);
        Exit::Done
    }
}

impl Wish {
    async fn wait_until(&self, holds: impl AsyncFn() -> Result<bool, Error>) -> Result<(), Failure> {
        let began = Instant::now();
        while self.wait != Duration::ZERO && !holds().await? {
            if began.elapsed() > self.wait.as_std() {
                let cause = format!("the wish is recorded, but has not taken effect after {}", self.wait);
                return Err(Failure::new(Exit::CouldNotAsk, cause).and("`ebbtide status` shows what holds it up."));
            }
            sleep(POLL.as_std()).await;
        }
        Ok(())
    }

    async fn make(&self, order: Order, is_met: fn(DrainState) -> bool, screen: &Screen) -> Result<Exit, Failure> {
        let (client, id) = self.target.open(screen).await?;
        client.order(id, &order, self.target.reason.clone()).await?;
        self.wait_until(async || client.drain(id, None).await.map(|drain| is_met(drain.status.state)))
            .await?;
        Ok(self.target.show(&client.drain(id, None).await?, screen))
    }
}

pub async fn cancel(wish: Wish, screen: &Screen) -> Result<Exit, Failure> {
    wish.make(Order::Cancel, DrainState::has_ended, screen).await
}

pub async fn pause(wish: Wish, screen: &Screen) -> Result<Exit, Failure> {
    wish.make(Order::Pause, |state| state == DrainState::Paused || state.has_ended(), screen)
        .await
}

pub async fn resume(wish: Wish, screen: &Screen) -> Result<Exit, Failure> {
    wish.make(Order::Resume, |state| state != DrainState::Paused, screen).await
}

pub async fn release(Release { wish, nodes }: Release, screen: &Screen) -> Result<Exit, Failure> {
    let (client, id) = wish.target.open(screen).await?;
    let is_out = |node: &NodeView| node.phase.awaits_release() && node.handed_over_to.is_none();
    let (names, orders): (Vec<_>, _) = if nodes.is_empty() {
        (client.nodes(id).await?.into_iter().filter(is_out).map(|node| node.name).collect(), vec![Order::Release])
    } else {
        let names = input::node_names(&nodes.join("\n")).map_err(Failure::usage)?;
        (names.clone(), names.into_iter().map(Order::ReleaseNode).collect())
    };
    for order in orders {
        client.order(id, &order, wish.target.reason.clone()).await?;
    }
    let is_awaited = |node: &NodeView| is_out(node) && names.contains(&node.name);
    wish.wait_until(async || Ok(!client.nodes(id).await?.iter().any(is_awaited))).await?;
    Ok(wish.target.show(&client.drain(id, None).await?, screen))
}

pub async fn change(Change { target, limits }: Change, screen: &Screen) -> Result<Exit, Failure> {
    if limits.keeps_own_grace() {
        return Err(Failure::usage("a running drain's --grace-period can be set, but not unset"));
    }
    let amendment = Amendment::from(limits);
    if amendment == Amendment::default() {
        return Err(Failure::usage("nothing to change: give a flag such as --timeout or --max-parallel"));
    }
    let (client, id) = target.open(screen).await?;
    Ok(target.show(&client.amend(id, &Amendment { reason: target.reason.clone(), ..amendment }).await?, screen))
}

pub async fn pod(OnePod { target, pod }: OnePod, order: fn(Uid) -> Order, screen: &Screen) -> Result<Exit, Failure> {
    let (client, id) = target.open(screen).await?;
    let pod = lookup::pod(&client, id, &pod).await?;
    let drain = client.order(id, &order(pod.uid.clone()), target.reason.clone()).await?;
    target
        .output
        .show(screen, &drain, || vec![format!("recorded for {pod} ({}) in drain {id}", pod.uid)]);
    Ok(Exit::Done)
}
