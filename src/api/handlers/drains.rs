use actix_web::{
    HttpMessage, HttpRequest, HttpResponse, get,
    http::header::{self, ContentType, ETag, EntityTag, IfNoneMatch},
    post,
    web::{Data, Path, ReqData},
};
use sha2::{Digest, Sha256};
use tracing::info;
use uuid::Uuid;

use crate::{
    api::{
        auth::Caller,
        http::{
            extract::{Body, Query},
            paging,
            problem::{Reply, no_such_drain},
        },
        state::{Api, limits::ClusterRead},
    },
    domain::access::Role,
    engine::{Accepted, ports::StoreError},
    store::DrainFilter,
    wire::{DrainId, DrainQuery, DrainRequest, DrainResponse, InvalidField, Page, WaitQuery},
};

const KEY_HEADER: &str = "Idempotency-Key";
const LONGEST_KEY: usize = 255;

/// Request a drain
///
/// The request is checked against fresh reads of the cluster, and nothing is touched unless it is accepted.
#[utoipa::path(
    tag = "drains",
    operation_id = "create_drain",
    request_body(content = DrainRequest, example = json!({"nodes": ["worker-1"], "reason": "kernel upgrade"})),
    params(("Idempotency-Key" = Option<String>, Header, description = "Repeating a request with its key gives the same drain.")),
    responses((status = 202, description = "The drain, which continues in the background.", body = DrainResponse)),
)]
#[post("/drains")]
pub async fn create(api: Data<Api>, caller: ReqData<Caller>, http: HttpRequest, body: Body<DrainRequest>) -> Reply {
    let cluster = api.check_reach(&caller, &body.0)?;
    if let Some(field) = body.0.privileged_field() {
        caller.require(Role::Admin, field)?;
    }
    let key = idempotency_key(&http)?;
    let request = body.0.checked()?;
    let _turn = api.limits.turn_to_read(ClusterRead::Drain, &cluster, &request).await?;
    let drain = match api
        .engine
        .create(DrainId(Uuid::now_v7()), request, caller.identity.actor.clone(), key)
        .await?
    {
        Accepted::New(drain) => {
            info!(drain = %drain.status.id, requester = %caller.identity.actor, nodes = drain.status.progress.nodes.total, "accepted a drain");
            drain
        }
        Accepted::Known(drain) => drain,
    };
    Ok(HttpResponse::Accepted()
        .insert_header((header::LOCATION, format!("/v1/drains/{}", drain.status.id)))
        .json(api.response(drain, &caller)))
}

fn idempotency_key(http: &HttpRequest) -> Result<Option<String>, InvalidField> {
    let Some(value) = http.headers().get(KEY_HEADER) else { return Ok(None) };
    let key = value.to_str().ok().filter(|key| (1..=LONGEST_KEY).contains(&key.len()));
    let invalid = || InvalidField::new(KEY_HEADER, format!("must be from 1 to {LONGEST_KEY} ASCII characters"));
    key.map(|key| Some(key.into())).ok_or_else(invalid)
}

/// List drains
///
/// The newest come first.
#[utoipa::path(tag = "drains", operation_id = "list_drains", params(DrainQuery),
    responses((status = 200, description = "A page of drains.", body = Page<DrainResponse>)))]
#[get("/drains")]
pub async fn list(api: Data<Api>, caller: ReqData<Caller>, query: Query<DrainQuery>) -> Reply {
    let DrainQuery { state, cluster, node, requester, id_part, label, since, until, after, limit } = query.0;
    let pair = |label: String| label.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into()));
    let label = label
        .map(|label| pair(label).ok_or_else(|| InvalidField::new("label", "must be key=value")))
        .transpose()?;
    let window = paging::window(after.as_deref(), limit)?;
    let clusters = caller.identity.narrow(cluster);
    let id_part = id_part.map(|part| part.trim().to_lowercase());
    let filter = DrainFilter { state, clusters, node, requester, id_part, label, since, until };
    Ok(paging::page_of(api.store.drains(&filter, &window).await?, |drain| api.response(drain, &caller)))
}

/// Get a drain
///
/// Its state and health, its progress, what it is waiting for, and what the caller may do with it.
#[utoipa::path(tag = "drains", operation_id = "get_drain", params(("id" = DrainId, Path), WaitQuery), responses(
    (status = 200, description = "The drain, with an ETag.", body = DrainResponse),
    (status = 304, description = "It still has the ETag in If-None-Match."),
))]
#[get("/drains/{id}")]
pub async fn get(
    api: Data<Api>,
    caller: ReqData<Caller>,
    http: HttpRequest,
    id: Path<DrainId>,
    query: Query<WaitQuery>,
) -> Reply {
    let read = async || api.store.drain(*id).await?.ok_or_else(|| no_such_drain(*id));
    let drain = api.wait_for_end(*id, query.0.wait, read, |drain| drain.status.state.has_ended()).await?;
    let body = serde_json::to_vec(&api.response(drain, &caller)).map_err(StoreError::from)?;
    // The ETag is not the version, because health and a blocker's counts change without an event.
    let tag = EntityTag::new_strong(hex::encode(&Sha256::digest(&body)[..12]));
    Ok(match http.get_header::<IfNoneMatch>() {
        Some(IfNoneMatch::Items(known)) if known.iter().any(|known| known.weak_eq(&tag)) => {
            HttpResponse::NotModified().insert_header(ETag(tag)).finish()
        }
        _ => HttpResponse::Ok().insert_header(ETag(tag)).insert_header(ContentType::json()).body(body),
    })
}
