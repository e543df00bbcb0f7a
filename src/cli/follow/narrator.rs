//! Follows a drain to its end. Its events tell what has happened; its status, what it is waiting for.

use std::{cell::RefCell, collections::HashSet, pin::pin};

use futures::TryStreamExt;
use jiff::Timestamp;
use serde::Deserialize;
use tokio::select;

use crate::{
    cli::{terminal::Screen, text::narration},
    client::{Client, Error},
    wire::{Blocker, BlockerCode, DrainId, DrainStatus, DrainView, Duration, NodeName, NodePhase, Open},
};

/// A blocker's cause can change without an event, so the status is read as well.
const REFRESH: Duration = Duration::millis(500);
/// After this long even a routine wait deserves a line.
const LINGERING: Duration = Duration::seconds(30);

pub async fn follow(client: &Client, drain: &DrainStatus, screen: &Screen) -> Result<DrainView, Error> {
    screen.record(drain.requested_at, &narration::opening(drain));
    let blockers = Blockers::default();
    select! {
        told = tell_events(client, drain.id, screen, &blockers) => told?,
        error = show_status(client, drain.id, screen, &blockers) => return Err(error),
    }
    screen.remove_bars();
    let view = client.drain(drain.id, None).await?;
    let drain = &view.status;
    // The verdict has room for one.
    if drain.progress.nodes.failed > 1 {
        for node in client.nodes(drain.id).await?.iter().filter(|node| node.phase == NodePhase::Failed) {
            screen.print(&format!("{} failed: {}", node.name, node.error.as_deref().unwrap_or("see its events")));
        }
    }
    screen.print(&narration::verdict(drain));
    Ok(view)
}

async fn tell_events(client: &Client, id: DrainId, screen: &Screen, blockers: &Blockers) -> Result<(), Error> {
    let mut events = pin!(client.events(id));
    while let Some(event) = events.try_next().await? {
        match event.kind.as_str() {
            "done" | "failed" | "cancelled" => break,
            "node_blocked" | "drain_blocked" => blockers.tell(&Blocker::deserialize(&event.data)?, event.time, screen),
            _ => {}
        }
        if let Some(line) = narration::event(&event).filter(|line| !(line.is_detail && screen.has_bars())) {
            screen.record(event.time, &line.text);
        }
    }
    Ok(())
}

/// Runs until it fails.
async fn show_status(client: &Client, id: DrainId, screen: &Screen, blockers: &Blockers) -> Error {
    loop {
        tokio::time::sleep(REFRESH.as_std()).await;
        let drain = match client.drain(id, None).await {
            Ok(drain) => drain.status,
            Err(error) => return error,
        };
        screen.show_progress(&drain);
        for blocker in &drain.blockers {
            blockers.tell(blocker, Timestamp::now(), screen);
        }
    }
}

/// The blockers that have had their line. One that comes and goes gets no second one.
#[derive(Default)]
struct Blockers(RefCell<HashSet<Told>>);

#[derive(PartialEq, Eq, Hash)]
struct Told {
    node: Option<NodeName>,
    code: Open<BlockerCode>,
    subject: String,
    is_routine: bool,
}

impl Blockers {
    fn tell(&self, blocker: &Blocker, time: Timestamp, screen: &Screen) {
        let (key, is_routine) = (blocker.key(), blocker.routine);
        let told = Told { node: blocker.node.clone(), code: key.code, subject: key.subject, is_routine };
        if (!is_routine || blocker.since + LINGERING <= time) && self.0.borrow_mut().insert(told) {
            narration::blocker(blocker).iter().for_each(|line| screen.record(time, line));
        }
    }
}
