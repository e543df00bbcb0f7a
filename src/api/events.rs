//! The history, by the page or as a stream.

use std::{convert::Infallible, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse, get,
    http::header,
    web::{Bytes, Data, Path},
};
use async_stream::stream;
use tokio::time::Instant;

use super::{
    Api,
    extract::Query,
    paging::{self, LARGEST_PAGE},
    problem::Reply,
};
use crate::{
    store::Window,
    wire::{DrainId, EventView, Page, PageQuery},
};

const EVENT_STREAM: &str = "text/event-stream";
const RESUME_HEADER: &str = "Last-Event-ID";
/// Keeps proxies from closing a quiet stream, and shows when its reader has left.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Read or follow a drain's events
///
/// With `Accept: text/event-stream` they are streamed, each with its `seq` as the id, until the drain has ended.
/// `Last-Event-ID` resumes a stream with no gap or repeat.
#[utoipa::path(tag = "history", operation_id = "list_drain_events",
    params(("id" = DrainId, Path), PageQuery, ("Last-Event-ID" = Option<u64>, Header)),
    responses((status = 200, description = "A page of events, or a stream of them.",
        content((Page<EventView> = "application/json"), (String = "text/event-stream")))))]
#[get("/drains/{id}/events")]
pub async fn of_drain(api: Data<Api>, http: HttpRequest, id: Path<DrainId>, query: Query<PageQuery>) -> Reply {
    let id = *id;
    let window = paging::window(query.0.after.as_deref(), query.0.limit)?;
    api.require_drain(id).await?;
    let text = |name: &str| http.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    if !text(header::ACCEPT.as_str()).is_some_and(|accepted| accepted.contains(EVENT_STREAM)) {
        return Ok(paging::page(api.store.events(id, &window).await?, &window));
    }
    let mut window =
        Window { after: paging::cursor(RESUME_HEADER, text(RESUME_HEADER))?.or(window.after), limit: LARGEST_PAGE };
    // It reads a page only when the last one has been sent, so a stalled reader costs one page.
    let body = stream! {
        let (mut changes, mut spoke) = (api.store.changes(id), Instant::now());
        yield Ok::<_, Infallible>(Bytes::from_static(b"retry: 1000\n\n"));
        loop {
            // While Postgres is down the stream stays open, and goes on from the same place.
            let head = api.store.head(id).await.ok().flatten();
            let sent = window.after.unwrap_or_default();
            let events = match head {
                Some((version, _)) if version > sent => api.store.events(id, &window).await.unwrap_or_default(),
                Some((_, false)) => break,
                _ => Vec::new(),
            };
            if !events.is_empty() || spoke.elapsed() > HEARTBEAT {
                window.after = events.last().map(|(seq, _)| *seq).or(window.after);
                spoke = Instant::now();
                yield Ok(frames(&events));
            }
            let is_behind = !events.is_empty() && head.is_some_and(|(version, open)| !open || Some(version) > window.after);
            if !is_behind && !api.news(&mut changes).await {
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
fn frames(events: &[(u64, EventView)]) -> Bytes {
    let frame = |(id, event): &(u64, EventView)| {
        format!("id: {id}\ndata: {}\n\n", serde_json::to_string(event).unwrap_or_default())
    };
    if events.is_empty() { Bytes::from_static(b":\n\n") } else { events.iter().map(frame).collect::<String>().into() }
}
