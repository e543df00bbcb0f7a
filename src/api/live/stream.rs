//! Server-sent events.
//!
//! A stream reads from Postgres until it has caught up, and from the shared tail after that. It takes more only when
//! the last piece has been sent, so a stalled reader costs one page.

use std::{convert::Infallible, io::Write, sync::Arc, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse,
    http::header,
    web::{Bytes, Data},
};
use tokio::{
    select,
    sync::{OwnedSemaphorePermit, broadcast, watch},
    time::{Instant, sleep, sleep_until},
};
use tracing::error;

use crate::{
    api::{
        auth::Caller,
        http::{
            paging,
            problem::{Reply, of_search},
        },
        state::{
            Api,
            tail::{Entry, PAGE},
        },
    },
    engine::ports::StoreError,
    store::{EventFilter, Slice, Window},
    wire::DrainId,
};

const EVENT_STREAM: &str = "text/event-stream";
const RESUME_HEADER: &str = "Last-Event-ID";
/// Keeps proxies from closing a quiet stream, and shows when its reader has left.
const HEARTBEAT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

pub enum Feed {
    Drain(DrainId),
    All(Box<EventFilter>),
}

#[derive(PartialEq)]
enum Source {
    Store,
    Tail,
    Exhausted,
}

struct Stream {
    api: Data<Api>,
    caller: Caller,
    feed: Feed,
    /// The id of the last event that was sent, or that the filter left out.
    cursor: u64,
    source: Source,
    news: broadcast::Receiver<Arc<[Entry]>>,
    revocations: watch::Receiver<()>,
    heartbeat: Instant,
    _permit: OwnedSemaphorePermit,
}

fn header_of<'a>(http: &'a HttpRequest, name: &str) -> Option<&'a str> {
    http.headers().get(name).map(|value| value.to_str().unwrap_or("?"))
}

pub fn is_wanted(http: &HttpRequest) -> bool {
    header_of(http, header::ACCEPT.as_str()).is_some_and(|accepted| accepted.contains(EVENT_STREAM))
}

pub async fn open(api: Data<Api>, caller: Caller, http: &HttpRequest, feed: Feed, after: Option<u64>) -> Reply {
    let mut stream = Stream {
        cursor: paging::cursor(RESUME_HEADER, header_of(http, RESUME_HEADER))?
            .or(after)
            .unwrap_or_default(),
        _permit: api.limits.stream()?,
        source: Source::Store,
        news: api.tail.subscribe(),
        revocations: api.store.revocations(),
        heartbeat: Instant::now() + HEARTBEAT,
        api,
        caller,
        feed,
    };
    // Read once before the status is sent, so that an error can still be answered as a problem document.
    let mut first = b"retry: 1000\n\n".to_vec();
    stream.read_store(&mut first).await.map_err(of_search)?;
    let body = async_stream::stream! {
        yield Ok::<_, Infallible>(Bytes::from(first));
        let stop = stream.api.stop.clone();
        while let Some(Some(frames)) = stop.run_until_cancelled(stream.next()).await {
            yield Ok(frames.into());
        }
    };
    Ok(HttpResponse::Ok()
        .content_type(EVENT_STREAM)
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(body))
}

impl Stream {
    /// The next frames, or none at the end.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let mut frames = Vec::new();
        while frames.is_empty() {
            let is_due = self.heartbeat <= Instant::now();
            let was_revocation = self.revocations.borrow_and_update().has_changed();
            if self.caller.has_expired()
                || ((is_due || was_revocation) && self.api.authenticator.is_revoked(&self.caller).await)
            {
                return None;
            }
            match self.source {
                Source::Exhausted => return None,
                _ if is_due => {
                    self.heartbeat = Instant::now() + HEARTBEAT;
                    self.source = Source::Store;
                    frames.extend(b":\n\n");
                }
                Source::Store => match self.read_store(&mut frames).await {
                    Ok(()) => {}
                    // While Postgres is down the stream stays open, and later continues from the same event.
                    Err(StoreError::Unavailable(_)) => sleep(RETRY).await,
                    Err(error) => {
                        error!(%error, after = self.cursor, "a stream cannot go on");
                        return None;
                    }
                },
                Source::Tail => select! {
                    news = self.news.recv() => self.send_from_tail(news.as_deref().unwrap_or_default(), &mut frames),
                    Ok(()) = self.revocations.changed() => self.revocations.mark_changed(),
                    () = sleep_until(self.heartbeat) => {}
                },
            }
        }
        Some(frames)
    }

    async fn read_store(&mut self, frames: &mut Vec<u8>) -> Result<(), StoreError> {
        // Drop the tail's queued events. The read below finds them too.
        self.news = self.news.resubscribe();
        let store = &self.api.store;
        let (head, is_open) = match self.feed {
            Feed::Drain(id) => store.head(id).await?.unwrap_or_default(),
            Feed::All(_) => (store.last_position().await?, true),
        };
        let window = Window { after: Some(self.cursor), limit: PAGE };
        let events = match &self.feed {
            _ if head <= self.cursor => Slice { items: Vec::new(), has_more: false },
            Feed::Drain(id) => store.events(*id, &window).await?,
            Feed::All(filter) => store.audit(filter, &window).await?,
        };
        for (id, event) in events.items {
            self.send(id, &event.into(), frames);
        }
        if !events.has_more {
            self.cursor = self.cursor.max(head);
            self.source = if is_open { Source::Tail } else { Source::Exhausted };
        }
        Ok(())
    }

    /// Sends the tail's events. After a gap, or an empty message, the stream reads from the store again.
    fn send_from_tail(&mut self, news: &[Entry], frames: &mut Vec<u8>) {
        if news.is_empty() {
            self.source = Source::Store;
        }
        for entry in news {
            let (id, is_wanted) = match &self.feed {
                Feed::Drain(drain) if *drain != entry.envelope.drain => continue,
                Feed::Drain(_) => (entry.envelope.seq, true),
                Feed::All(filter) => (entry.envelope.position, filter.matches(&entry.envelope)),
            };
            if id == self.cursor.saturating_add(1) {
                self.cursor = id;
                if is_wanted {
                    self.send(id, entry, frames);
                }
            }
            // Only the store knows whether a drain will have more events.
            if id > self.cursor || (entry.may_close && matches!(self.feed, Feed::Drain(_))) {
                self.source = Source::Store;
            }
        }
    }

    fn send(&mut self, id: u64, entry: &Entry, frames: &mut Vec<u8>) {
        let _cannot_fail = write!(frames, "id: {id}\ndata: ");
        frames.extend_from_slice(&entry.json);
        frames.extend(b"\n\n");
        self.cursor = id;
    }
}
