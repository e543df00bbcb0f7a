//! The history, by the page or as a stream.

use actix_web::{
    HttpRequest, get,
    web::{Data, Path, ReqData},
};

use crate::{
    api::{
        auth::Caller,
        http::{
            extract::Query,
            paging,
            problem::{Reply, of_search},
        },
        live::{stream, stream::Feed},
        state::Api,
    },
    store::EventFilter,
    wire::{DrainId, Event, EventQuery, EventView, InvalidField, Page, PageQuery},
};

/// Read or follow a drain's events
///
/// With `Accept: text/event-stream` they are streamed, each with its `seq` as the id, until the drain has ended.
/// `Last-Event-ID` resumes a stream with no gap or repeat.
#[utoipa::path(tag = "history", operation_id = "list_drain_events",
    params(("id" = DrainId, Path), PageQuery, ("Last-Event-ID" = Option<String>, Header, description = "A stream's cursor.")),
    responses((status = 200, description = "A page of events, or a stream of them.",
        content((Page<EventView> = "application/json"), (String = "text/event-stream")))))]
#[get("/drains/{id}/events")]
pub async fn of_drain(
    api: Data<Api>,
    caller: ReqData<Caller>,
    http: HttpRequest,
    id: Path<DrainId>,
    query: Query<PageQuery>,
) -> Reply {
    let window = paging::window(query.0.after.as_deref(), query.0.limit)?;
    api.require_drain(*id).await?;
    if stream::is_wanted(&http) {
        return stream::open(api, caller.into_inner(), &http, Feed::Drain(*id), window.after).await;
    }
    Ok(paging::page(api.store.events(*id, &window).await?))
}

/// Read or follow all events
///
/// Every drain's, in commit order: a reader that keeps its cursor misses none. With `Accept: text/event-stream` they
/// are streamed, each with its `position` as the id. `Last-Event-ID` resumes a stream with no gap or repeat.
#[utoipa::path(tag = "history", operation_id = "list_events",
    params(EventQuery, ("Last-Event-ID" = Option<String>, Header, description = "A stream's cursor.")),
    responses((status = 200, description = "A page of events, or a stream of them.",
        content((Page<EventView> = "application/json"), (String = "text/event-stream")))))]
#[get("/events")]
pub async fn of_all(api: Data<Api>, caller: ReqData<Caller>, http: HttpRequest, query: Query<EventQuery>) -> Reply {
    let EventQuery { since, until, kind, actor, requester, drain, cluster, node, namespace, pod, after, limit } =
        query.0;
    let window = paging::window(after.as_deref(), limit)?;
    let kinds = kind.iter().flat_map(|kinds| kinds.split(',')).map(known_kind).collect::<Result<_, _>>()?;
    let clusters = caller.identity.narrow(cluster);
    let filter =
        EventFilter { since, until, kinds, actor, requester, drain, clusters, node, namespace, pod, of_drains: false };
    if stream::is_wanted(&http) {
        return stream::open(api, caller.into_inner(), &http, Feed::All(Box::new(filter)), window.after).await;
    }
    Ok(paging::page(api.store.audit(&filter, &window).await.map_err(of_search)?))
}

/// Refuses a misspelt type. It would match nothing, and the caller would think that nothing had happened.
fn known_kind(kind: &str) -> Result<String, InvalidField> {
    let kind = kind.trim();
    if Event::types().any(|known| known == kind) {
        return Ok(kind.into());
    }
    let known = Event::types().collect::<Vec<_>>().join(", ");
    Err(InvalidField::new("type", format!("`{kind:.100}` is not one of {known}")))
}
