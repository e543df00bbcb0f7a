//! Server-sent events. A stream reads a page only when the last one has been sent, so a stalled reader costs one page.

use std::{convert::Infallible, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse,
    http::header,
    web::{Bytes, Data},
};
use async_stream::stream;
use tokio::time::Instant;

use super::{Api, auth::Caller, paging, problem::Reply};
use crate::{
    engine::ports::StoreError,
    store::{EventFilter, Window},
    wire::{DrainId, EventView},
};

const EVENT_STREAM: &str = "text/event-stream";
const RESUME_HEADER: &str = "Last-Event-ID";
const PAGE: u32 = 500;
/// Keeps proxies from closing a quiet stream, and shows when its reader has left.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub enum Feed {
    Drain(DrainId),
    All(Box<EventFilter>),
}

struct Piece {
    events: Vec<(u64, EventView)>,
    /// Where to go on from. It may be past the last event, if the filter let none of those through.
    cursor: u64,
    rest: Rest,
}

#[derive(PartialEq)]
enum Rest {
    Ready,
    ToCome,
    Nothing,
}

impl Feed {
    async fn read(&self, api: &Api, cursor: u64) -> Result<Piece, StoreError> {
        let (head, is_open) = match self {
            Self::Drain(id) => api.store.head(*id).await?.unwrap_or_default(),
            Self::All(_) => (api.store.last_position().await?, true),
        };
        let window = Window { after: Some(cursor), limit: PAGE };
        let events = match self {
            _ if head <= cursor => Vec::new(),
            Self::Drain(id) => api.store.events(*id, &window).await?,
            Self::All(filter) => api.store.audit(filter, &window).await?,
        };
        let last = events.last().map_or(cursor, |(id, _)| *id);
        Ok(match (events.len() == PAGE as usize, is_open) {
            (true, _) => Piece { events, cursor: last, rest: Rest::Ready },
            (false, true) => Piece { events, cursor: last.max(head), rest: Rest::ToCome },
            (false, false) => Piece { events, cursor: last, rest: Rest::Nothing },
        })
    }
}

fn header_of<'a>(http: &'a HttpRequest, name: &str) -> Option<&'a str> {
    http.headers().get(name).map(|value| value.to_str().unwrap_or("?"))
}

pub fn is_wanted(http: &HttpRequest) -> bool {
    header_of(http, header::ACCEPT.as_str()).is_some_and(|accepted| accepted.contains(EVENT_STREAM))
}

pub fn open(api: Data<Api>, caller: Caller, http: &HttpRequest, feed: Feed, after: Option<u64>) -> Reply {
    let mut cursor = paging::cursor(RESUME_HEADER, header_of(http, RESUME_HEADER))?.or(after).unwrap_or_default();
    let mut changes = match &feed {
        Feed::Drain(id) => api.store.changes(*id),
        Feed::All(_) => api.store.any_change(),
    };
    let body = stream! {
        let mut spoke = Instant::now();
        yield Ok::<_, Infallible>(Bytes::from_static(b"retry: 1000\n\n"));
        while !api.has_lapsed(&caller).await {
            // While Postgres is down the stream stays open, and goes on from the same place.
            let piece = feed.read(&api, cursor).await.unwrap_or(Piece { events: Vec::new(), cursor, rest: Rest::ToCome });
            cursor = piece.cursor;
            if !piece.events.is_empty() || spoke.elapsed() > HEARTBEAT {
                spoke = Instant::now();
                yield Ok(frames(piece.events));
            }
            if piece.rest == Rest::Nothing || (piece.rest == Rest::ToCome && !api.news(&mut changes).await) {
                break;
            }
        }
    };
    Ok(HttpResponse::Ok()
        .content_type(EVENT_STREAM)
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(body))
}

/// With no events, a comment.
fn frames(events: Vec<(u64, EventView)>) -> Bytes {
    let frame = |(id, event): &(u64, EventView)| {
        format!("id: {id}\ndata: {}\n\n", serde_json::to_string(event).unwrap_or_default())
    };
    if events.is_empty() { Bytes::from_static(b":\n\n") } else { events.iter().map(frame).collect::<String>().into() }
}
