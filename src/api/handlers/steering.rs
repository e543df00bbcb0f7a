//! Commands to an existing drain. Each is recorded and answered at once, and the worker carries it out afterwards.

use actix_web::{
    HttpResponse, patch, post,
    web::{Data, Path, ReqData},
};

use crate::{
    api::{
        auth::Caller,
        http::{
            extract::{Body, OptionalBody},
            problem::Reply,
        },
        state::Api,
    },
    domain::drain::command::Command,
    engine::ports::CommandEnvelope,
    wire::{
        Amendment, DrainId, DrainResponse, Justification, NodeName, NodeReleaseRequest, PauseRequest, ResumeRequest,
        Uid, check_reason,
    },
};

async fn append_command(api: &Api, caller: &Caller, id: DrainId, command: Command, reason: Option<String>) -> Reply {
    check_reason(reason.as_deref())?;
    // A changed request applies at once. The worker still has to carry out the other commands.
    let mut response =
        if matches!(command, Command::Amend(..)) { HttpResponse::Ok() } else { HttpResponse::Accepted() };
    let envelope =
        CommandEnvelope { command, actor: caller.identity.actor.clone(), reason, time: (api.engine.clock)() };
    let drain = api.engine.store.append_command(id, envelope).await??;
    Ok(response.json(api.response(drain, caller)))
}

/// Cancel a drain
///
/// No further pod is evicted, and Ebbtide removes its marks from the nodes that have not ended. Nodes that are done stay
/// cordoned. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/cancel")]
pub async fn cancel(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<Justification>,
) -> Reply {
    append_command(&api, &caller, *id, Command::Cancel, body.0.reason).await
}

/// Release a drain's nodes
///
/// Removes Ebbtide's own cordon and marks from every node that is done or has failed. 409 while nodes are still
/// draining. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/release")]
pub async fn release(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<Justification>,
) -> Reply {
    append_command(&api, &caller, *id, Command::Release, body.0.reason).await
}

/// Release one node
///
/// 409 if the node is still draining, or if a later drain has taken it over. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path), ("node" = NodeName, Path)),
    request_body = Option<NodeReleaseRequest>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/nodes/{node}/release")]
pub async fn release_node(
    api: Data<Api>,
    caller: ReqData<Caller>,
    path: Path<(DrainId, NodeName)>,
    body: OptionalBody<NodeReleaseRequest>,
) -> Reply {
    let (id, node) = path.into_inner();
    let command = if body.0.as_found { Command::ReleaseNodeAsFound(node) } else { Command::ReleaseNode(node) };
    append_command(&api, &caller, id, command, body.0.reason).await
}

/// Pause a drain
///
/// Detached pods return to their ReplicaSets, and the timeouts are paused. Once the drain shows as `paused`, no
/// eviction is sent. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<PauseRequest>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/pause")]
pub async fn pause(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<PauseRequest>,
) -> Reply {
    append_command(&api, &caller, *id, Command::Pause(body.0.cause.map(Into::into)), body.0.reason).await
}

/// Resume a paused drain
///
/// A drain with `on_timeout: force` needs an admin. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Option<ResumeRequest>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/resume")]
pub async fn resume(
    api: Data<Api>,
    caller: ReqData<Caller>,
    id: Path<DrainId>,
    body: OptionalBody<ResumeRequest>,
) -> Reply {
    let command = Command::Resume(body.0.cause.map(Into::into), caller.identity.role);
    append_command(&api, &caller, *id, command, body.0.reason).await
}

/// Leave one pod on its node
///
/// The node can be done without it. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path), ("uid" = Uid, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/pods/{uid}/skip")]
pub async fn skip(
    api: Data<Api>,
    caller: ReqData<Caller>,
    path: Path<(DrainId, Uid)>,
    body: OptionalBody<Justification>,
) -> Reply {
    append_command(&api, &caller, path.0, Command::Skip(path.1.clone()), body.0.reason).await
}

/// Delete one pod, past its budget
///
/// The pod keeps its grace period. For admins only. Repeatable.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path), ("uid" = Uid, Path)), request_body = Option<Justification>,
    responses((status = 202, description = "The command is recorded. The drain's state follows.", body = DrainResponse)))]
#[post("/drains/{id}/pods/{uid}/force")]
pub async fn force(
    api: Data<Api>,
    caller: ReqData<Caller>,
    path: Path<(DrainId, Uid)>,
    body: OptionalBody<Justification>,
) -> Reply {
    append_command(&api, &caller, path.0, Command::Force(path.1.clone()), body.0.reason).await
}

/// Change an active drain
///
/// Changes its limits, timeouts or pod policy.
#[utoipa::path(tag = "steering", params(("id" = DrainId, Path)), request_body = Amendment,
    responses((status = 200, description = "The drain, with its changed request.", body = DrainResponse)))]
#[patch("/drains/{id}")]
pub async fn amend(api: Data<Api>, caller: ReqData<Caller>, id: Path<DrainId>, body: Body<Amendment>) -> Reply {
    let reason = body.0.reason.clone();
    // The command itself reports a drain that is missing or has ended, and a change that is invalid.
    if let Some(drain) = api.store.drain(*id).await?.filter(|drain| !drain.status.state.has_ended())
        && let Some(before) = drain.request.exact()
        && let Ok(after) = body.0.applied_to(before)
    {
        api.engine.check_change(*id, &drain.status.cluster, before, &after).await?;
    }
    append_command(&api, &caller, *id, Command::Amend(Box::new(body.0), caller.identity.role), reason).await
}
