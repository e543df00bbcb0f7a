//! Lets a request under `/v1` through only with a token that allows it.

use actix_web::{
    Error, HttpMessage,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header,
    middleware::Next,
    web::Data,
};

use crate::{
    api::{
        auth::{Caller, Need, need},
        http::{
            path::drain_in,
            problem::{ApiError, no_such_drain, no_such_path, unauthorized},
        },
        state::Api,
    },
    wire::ProblemCode,
};

pub async fn authenticate(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    Ok(match validate(&api, &request).await {
        Ok(caller) => {
            let may_wait = form_urlencoded::parse(request.query_string().as_bytes()).any(|(key, _)| key == "wait");
            request.extensions_mut().insert(caller.clone());
            let response = next.call(request).await?;
            if may_wait && (caller.has_expired() || api.authenticator.is_revoked(&caller).await) {
                let expired = unauthorized("the token has expired or been revoked meanwhile");
                return Ok(response.error_response(expired).map_into_right_body());
            }
            response.map_into_left_body()
        }
        Err(error) => request.error_response(error).map_into_right_body(),
    })
}

async fn authorize(api: &Api, caller: &Caller, request: &ServiceRequest) -> Result<(), ApiError> {
    // Use the path as the router sees it. Otherwise another spelling of a path could bypass these rules.
    let path = request.match_info().as_str();
    let Need { role, all_clusters } = need(request.method().as_str(), path);
    caller.require(role, "this call")?;
    if caller.identity.clusters.is_none() {
        return Ok(());
    }
    if all_clusters {
        return Err(ApiError::new(
            ProblemCode::Forbidden,
            "this call needs a token that is not limited to some clusters",
        ));
    }
    let Some(id) = drain_in(path).transpose().map_err(|_| no_such_path(request.request()))? else { return Ok(()) };
    let is_reached = api
        .store
        .drain(id)
        .await?
        .is_some_and(|drain| caller.identity.reaches(&drain.status.cluster));
    if is_reached { Ok(()) } else { Err(no_such_drain(id)) }
}

async fn validate(api: &Api, request: &ServiceRequest) -> Result<Caller, ApiError> {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (_, token) = bearer.ok_or_else(|| unauthorized("send the header Authorization: Bearer TOKEN"))?;
    let caller = api.authenticator.identify(token.trim()).await?;
    api.limits.request(&caller.identity.actor)?;
    // Postgres would refuse a name with a NUL character in it.
    if request.path().contains("%00") {
        return Err(no_such_path(request.request()));
    }
    authorize(api, &caller, request).await?;
    Ok(caller)
}
