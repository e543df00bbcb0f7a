//! Prints a drain's progress until it ends. Its events say what has happened, and its status what it is waiting for.

use std::{cell::RefCell, collections::HashSet, pin::pin};

use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::select;

use crate::{
    cli::{
        terminal::Screen,
        text::{self, words::spaced},
    },
    client::{Client, Error},
    wire::{
        Blocker, BlockerKey, DrainEvent, DrainId, DrainResponse, DrainStatus, Duration, Event, NodeEvent, NodeName,
        NodePhase,
    },
};

/// Health and a blocker's cause can change without an event, so the status is also read this often.
const REFRESH: Duration = Duration::millis(500);
/// A routine wait gets a line only when it has lasted this long.
const LONG_WAIT: Duration = Duration::seconds(30);

pub async fn follow(client: &Client, drain: &DrainStatus, screen: &Screen) -> Result<DrainResponse, Error> {
    screen.record(drain.requested_at, &text::drain::opening(drain));
    let blockers = PrintedBlockers::default();
    select! {
        printed = print_events(client, drain.id, screen, &blockers) => printed?,
        error = show_status(client, drain.id, screen, &blockers) => return Err(error),
    }
    screen.remove_bars();
    let ended = client.drain(drain.id, None).await?;
    // The verdict has only one node's error.
    if ended.status.progress.nodes.failed > 1 {
        for node in client.nodes(drain.id).await?.iter().filter(|node| node.phase == NodePhase::Failed) {
            screen.print(&format!("{} failed: {}", node.name, node.error.as_deref().unwrap_or("see its events")));
        }
    }
    screen.print(&text::drain::verdict(&ended.status));
    Ok(ended)
}

async fn print_events(client: &Client, id: DrainId, screen: &Screen, blockers: &PrintedBlockers) -> Result<(), Error> {
    let mut events = pin!(client.events(id));
    while let Some(view) = events.try_next().await? {
        match view.parse() {
            Event::Drain(DrainEvent::Done {} | DrainEvent::Failed { .. } | DrainEvent::Cancelled {}) => break,
            Event::Drain(DrainEvent::DrainBlocked(blocker)) | Event::Node(NodeEvent::NodeBlocked(blocker)) => {
                blockers.print_once(&blocker, view.time, screen);
            }
            event => {
                if let Some(line) = text::event::line(&view, &event)
                    && !(line.is_detail && screen.has_bars())
                {
                    screen.record(view.time, &line.text);
                }
            }
        }
    }
    Ok(())
}

/// Runs until a read fails.
async fn show_status(client: &Client, id: DrainId, screen: &Screen, blockers: &PrintedBlockers) -> Error {
    let mut last_warning = None;
    loop {
        tokio::time::sleep(REFRESH.as_std()).await;
        let drain = match client.drain(id, None).await {
            Ok(drain) => drain,
            Err(error) => return error,
        };
        screen.show_progress(&drain.status.progress, &text::drain::headline(&drain));
        for blocker in &drain.status.blockers {
            blockers.print_once(blocker, Timestamp::now(), screen);
        }
        let warning = drain.health.needs_attention.then_some(drain.health.code);
        if let Some(code) = &warning
            && warning != last_warning
        {
            screen.record(Timestamp::now(), &format!("health: {}", spaced(code)));
        }
        last_warning = warning;
    }
}

/// The blockers that have been printed. A blocker that clears and comes back is not printed again.
#[derive(Default)]
struct PrintedBlockers(RefCell<HashSet<Printed>>);

#[derive(PartialEq, Eq, Hash)]
struct Printed {
    node: Option<NodeName>,
    key: BlockerKey,
    is_routine: bool,
}

impl PrintedBlockers {
    fn print_once(&self, blocker: &Blocker, time: Timestamp, screen: &Screen) {
        if blocker.routine && time < blocker.since + LONG_WAIT {
            return;
        }
        let printed = Printed { node: blocker.node.clone(), key: blocker.key(), is_routine: blocker.routine };
        let is_new = self.0.borrow_mut().insert(printed);
        if is_new {
            for line in text::blockers::blocker(blocker) {
                screen.record(time, &line);
            }
        }
    }
}
