//! Tells the operator's receivers when a drain starts, stays blocked or ends.
//!
//! It reads the history on its own, so a dead receiver slows no drain, and a crash loses no notice.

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

const PACE: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(30);
const PRUNING: Duration = Duration::from_secs(3600);
const EVENTS_AT_ONCE: u32 = 100;

/// Makes sure that the receivers miss nothing from now on.
pub async fn enrol(store: &Postgres, receivers: &[Receiver]) -> Result<(), StoreError> {
    for receiver in receivers {
        store.enrol_receiver(&receiver.name).await?;
    }
    Ok(())
}

/// Runs for as long as it is polled.
pub async fn run(store: &Postgres, receivers: &[Receiver]) {
    let serve = |receiver| {
        join(repeat(move || collect(store, receiver)), repeat(move || deliver::due_letters(store, receiver)))
    };
    join(join_all(receivers.iter().map(serve)), repeat(|| prune(store))).await;
}

async fn prune(store: &Postgres) -> Result<(), StoreError> {
    store.prune_outbox().await?;
    sleep(PRUNING).await;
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
        sleep(PACE).await;
    }
}

/// Puts what has happened since the last time into the outbox.
async fn collect(store: &Postgres, receiver: &Receiver) -> Result<(), StoreError> {
    let (after, head) = (store.receiver_position(&receiver.name).await?, store.last_position().await?);
    let filter = EventFilter {
        kinds: notice::OCCASIONS.map(|(kind, _)| kind.into()).into(),
        of_drains: true,
        ..EventFilter::default()
    };
    let events = store.audit(&filter, &Window { after: Some(after), limit: EVENTS_AT_ONCE }).await?;
    let position = events.next().copied().unwrap_or(head);
    let mut letters = Vec::new();
    for (_, event) in &events.items {
        letters.extend(store.drain(event.drain).await?.and_then(|drain| notice::of_event(receiver, event, drain)));
    }
    for status in store.active_drains().await? {
        if let Some(since) = status.stuck_since().filter(|since| *since + receiver.blocked_after <= Timestamp::now()) {
            letters.extend(
                store
                    .drain(status.id)
                    .await?
                    .and_then(|drain| notice::of_blockage(receiver, since, drain)),
            );
        }
    }
    if letters.is_empty() && position == after {
        return Ok(());
    }
    store.post_letters(&receiver.name, &letters, position).await
}
