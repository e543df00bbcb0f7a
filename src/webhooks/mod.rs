//! Tells the operator's receivers when a drain starts, stays blocked or ends.
//!
//! This module reads the stored events, apart from the workers. So a dead receiver does not slow a drain, and a crash
//! does not lose a notice.

mod deliver;
mod notice;
mod receiver;

use std::time::Duration;

use futures::future::{join, join_all};
use jiff::Timestamp;
pub use receiver::{Receiver, ReceiverConfig};
use tokio::time::sleep;
use tracing::{debug, error};

use crate::{
    engine::ports::StoreError,
    store::{EventFilter, Postgres, Window},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(30);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);
const EVENTS_AT_ONCE: u32 = 100;

/// Makes sure that the receivers miss nothing from now on.
pub async fn register(store: &Postgres, receivers: &[Receiver]) -> Result<(), StoreError> {
    for receiver in receivers {
        store.register_receiver(&receiver.name).await?;
    }
    Ok(())
}

/// Runs for as long as it is polled.
pub async fn run(store: &Postgres, receivers: &[Receiver]) {
    let serve = |receiver| {
        join(repeat(move || collect(store, receiver)), repeat(move || deliver::due_messages(store, receiver)))
    };
    join(join_all(receivers.iter().map(serve)), repeat(|| prune(store))).await;
}

async fn prune(store: &Postgres) -> Result<(), StoreError> {
    store.prune_outbox().await?;
    sleep(PRUNE_INTERVAL).await;
    Ok(())
}

async fn repeat<F: Future<Output = Result<(), StoreError>>>(work: impl Fn() -> F) {
    loop {
        match work().await {
            Ok(()) => {}
            Err(error @ StoreError::Unavailable(_)) => debug!(%error, "webhooks wait for the store"),
            Err(error) => {
                error!(%error, "webhooks are held up");
                sleep(PAUSE_AFTER_FAULT).await;
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Puts what has happened since the last call into the outbox.
async fn collect(store: &Postgres, receiver: &Receiver) -> Result<(), StoreError> {
    let after = store.receiver_position(&receiver.name).await?;
    let head = store.last_position().await?;
    let filter = EventFilter {
        kinds: notice::NOTIFIED_EVENTS.map(|(event_type, _)| event_type.to_string()).into(),
        of_drains: true,
        ..EventFilter::default()
    };
    let events = store.audit(&filter, &Window { after: Some(after), limit: EVENTS_AT_ONCE }).await?;
    let position = events.next().copied().unwrap_or(head);
    let mut messages = Vec::new();
    for (_, event) in &events.items {
        if let Some(drain) = store.drain(event.drain).await? {
            messages.extend(notice::of_event(receiver, event, drain));
        }
    }
    for status in store.active_drains().await? {
        if let Some(since) = status.stuck_since()
            && since + receiver.blocked_after <= Timestamp::now()
            && let Some(drain) = store.drain(status.id).await?
        {
            messages.extend(notice::of_stuck_drain(receiver, since, drain));
        }
    }
    if messages.is_empty() && position == after {
        return Ok(());
    }
    store.add_messages(&receiver.name, &messages, position).await
}
