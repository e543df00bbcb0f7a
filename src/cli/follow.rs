//! Follows a drain to its end. Its events tell what has happened; its status, what it is waiting for.

use std::{collections::HashSet, pin::pin};

use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::select;

use super::{Screen, narration};
use crate::{
    client::{Client, Error},
    wire::{Blocker, BlockerCode, DrainId, DrainState, DrainStatus, Duration, NodeName, NodePhase},
};

/// A blocker's cause can change without an event, so the status is read as well.
const REFRESH: Duration = Duration::millis(500);
/// After this long even a routine wait deserves a line.
const LINGERING: Duration = Duration::seconds(30);

pub async fn follow(client: &Client, drain: &DrainStatus, screen: &Screen) -> Result<DrainState, Error> {
    screen.record(drain.requested_at, &narration::opening(drain));
    if !drain.state.has_ended() {
        screen.note("Ctrl-C only detaches: the drain goes on.");
    }
    select! {
        told = tell_events(client, drain.id, screen) => told?,
        error = show_status(client, drain.id, screen) => return Err(error),
    }
    screen.remove_bars();
    let drain = client.drain(drain.id, None).await?.status;
    if drain.progress.nodes.failed > 0 {
        for node in client.nodes(drain.id).await?.iter().filter(|node| node.phase == NodePhase::Failed) {
            screen.print(&format!("{} failed: {}", node.name, node.error.as_deref().unwrap_or("see its events")));
        }
    }
    screen.print(&narration::verdict(&drain));
    Ok(drain.state)
}

async fn tell_events(client: &Client, id: DrainId, screen: &Screen) -> Result<(), Error> {
    let mut events = pin!(client.events(id, 0));
    while let Some(event) = events.try_next().await? {
        if event.kind == "drain_ended" {
            break;
        }
        if let Some(line) = narration::event(&event).filter(|line| !(line.is_detail && screen.has_bars())) {
            screen.record(event.time, &line.text);
        }
    }
    Ok(())
}

/// Runs until it fails.
async fn show_status(client: &Client, id: DrainId, screen: &Screen) -> Error {
    let mut told = Told::default();
    loop {
        tokio::time::sleep(REFRESH.as_std()).await;
        let drain = match client.drain(id, None).await {
            Ok(drain) => drain.status,
            Err(error) => return error,
        };
        screen.show_progress(&drain);
        let now = Timestamp::now();
        for blocker in drain.blockers.iter().filter(|blocker| told.is_news(blocker, now)) {
            narration::blocker(blocker).iter().for_each(|line| screen.record(now, line));
        }
    }
}

/// The blockers that have had their line. One that comes and goes gets no second one.
#[derive(Default)]
struct Told(HashSet<(Option<NodeName>, BlockerCode, String, bool)>);

impl Told {
    fn is_news(&mut self, blocker: &Blocker, now: Timestamp) -> bool {
        let (key, is_routine) = (blocker.cause.key(), blocker.cause.is_routine());
        (!is_routine || blocker.since + LINGERING <= now)
            && self.0.insert((blocker.node.clone(), key.code, key.subject, is_routine))
    }
}
