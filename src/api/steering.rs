//! Commands to an existing drain. Each records a wish and answers at once; the drain's state follows.

use actix_web::{
    HttpResponse, post,
    web::{Data, Path, ReqData},
};

use super::{Api, auth::Caller, extract::OptionalBody, problem::Reply};
use crate::{
    domain::command::Command,
    engine::ports::Order,
    wire::{DrainId, DrainView, Justification, NodeName, check_reason},
};

async fn order(api: &Api, caller: &Caller, id: DrainId, command: Command, reason: Option<String>) -> Reply {
    check_reason(reason.as_deref())?;
    let order = Order { command, actor: caller.actor.clone(), reason, time: (api.engine.clock)() };
    Ok(HttpResponse::Accepted().json(api.engine.store.order(id, order).await??))
}

/// Cancel a drain
///
/// No further pod is evicted, and Ebbtide takes its marks off the nodes that have not ended. Nodes that are done stay
/// cordoned. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The wish is recorded.", body = DrainView)))]
#[post("/drains/{id}/cancel")]
pub async fn cancel(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<Justification>,
) -> Reply {
    order(&api, &caller, *id, Command::Cancel, body.0.reason).await
}

/// Release a drain's nodes
///
/// Hands back every node that is done or has failed, by taking Ebbtide's own marks off. 409 while nodes are still
/// draining. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The wish is recorded.", body = DrainView)))]
#[post("/drains/{id}/release")]
pub async fn release(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<Justification>,
) -> Reply {
    order(&api, &caller, *id, Command::Release, body.0.reason).await
}

/// Release one node
///
/// 409 if it is still draining, or if a later drain has taken it over. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path), ("node" = NodeName, Path)),
    request_body = Option<Justification>,
    responses((status = 202, description = "The wish is recorded.", body = DrainView)))]
#[post("/drains/{id}/nodes/{node}/release")]
pub async fn release_node(
    api: Data<Api>,
    caller: ReqData<Caller>,
    path: Path<(DrainId, NodeName)>,
    body: OptionalBody<Justification>,
) -> Reply {
    let (id, node) = path.into_inner();
    order(&api, &caller, id, Command::ReleaseNode(node), body.0.reason).await
}
