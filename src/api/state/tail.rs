//! Reads each new event once, and hands it to every stream that has caught up.

use std::{sync::Arc, time::Duration};

use actix_web::web::Bytes;
use tokio::{
    select,
    sync::{Notify, broadcast},
    time::sleep,
};

use crate::{
    engine::ports::StoreError,
    store::{EventFilter, Postgres, Slice, Window},
    wire::{DrainEvent, Event, EventView, NodeEvent, NodePhase, Open},
};

pub const PAGE: u32 = 500;
/// A stream that falls further behind than this many reads goes back to Postgres, so a stalled stream delays no other.
const BACKLOG: usize = 32;
/// A busy drain commits hundreds of times a second, and a reader need not be woken for each.
const PACE: Duration = Duration::from_millis(10);
/// Notifications can be lost, so the store is also read this often.
const POLL: Duration = Duration::from_secs(1);

pub struct Entry {
    /// The event without its data, for the streams to filter by.
    pub envelope: EventView,
    /// The event ends a drain or a release, so it may be the last of its stream.
    pub may_close: bool,
    pub json: Bytes,
}

impl From<EventView> for Entry {
    fn from(event: EventView) -> Self {
        let may_close = matches!(
            event.parse(),
            Event::Drain(DrainEvent::Done {} | DrainEvent::Failed { .. } | DrainEvent::Cancelled {})
                | Event::Node(NodeEvent::NodePhaseChanged { phase: Open::Known(NodePhase::Released) })
        );
        let json = serde_json::to_vec(&event).unwrap_or_default().into();
        Self { envelope: EventView { data: Default::default(), ..event }, may_close, json }
    }
}

pub struct Tail {
    news: broadcast::Sender<Arc<[Entry]>>,
    wanted: Notify,
}

impl Default for Tail {
    fn default() -> Self {
        Self { news: broadcast::Sender::new(BACKLOG), wanted: Notify::new() }
    }
}

impl Tail {
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<[Entry]>> {
        let news = self.news.subscribe();
        self.wanted.notify_one();
        news
    }

    /// Runs for as long as it is polled. With no stream open, it reads nothing.
    pub async fn follow(&self, store: &Postgres) {
        let mut changes = store.any_change();
        loop {
            self.wanted.notified().await;
            let mut cursor = None;
            while self.news.receiver_count() > 0 {
                changes.mark_unchanged();
                if !self.read(store, &mut cursor).await {
                    sleep(PACE).await;
                    select! {
                        _ = changes.changed() => {}
                        () = sleep(POLL) => {}
                    }
                }
            }
        }
    }

    /// Reads and sends the next page. Returns true if another page is ready.
    async fn read(&self, store: &Postgres, cursor: &mut Option<u64>) -> bool {
        if cursor.is_none() {
            *cursor = store.last_position().await.ok();
            // A stream may have stopped before this position. An empty message makes it read the store again.
            let _nobody_listens = self.news.send(Arc::new([]));
            return false;
        }
        let events = store.audit(&EventFilter::default(), &Window { after: *cursor, limit: PAGE }).await;
        if let Err(StoreError::Unreadable(_)) = events {
            // Skip to the newest position. A stream that needs the unreadable event finds it in the store, and ends.
            *cursor = None;
        }
        let Ok(Slice { items, has_more }) = events else { return false };
        if let Some((position, _)) = items.last() {
            *cursor = Some(*position);
            let _nobody_listens = self.news.send(items.into_iter().map(|(_, event)| event.into()).collect());
        }
        has_more
    }
}
