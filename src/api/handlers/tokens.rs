use actix_web::{
    HttpResponse, delete, get,
    http::header::{CacheControl, CacheDirective},
    post,
    web::{Data, Path, ReqData},
};
use tracing::info;

use crate::{
    api::{
        auth::{Caller, TOKEN_PREFIX, digest},
        http::{
            extract::{Body, Query},
            paging,
            problem::{ApiError, Reply},
        },
        state::Api,
    },
    store::NewToken,
    wire::{
        Duration, Identity, InvalidField, IssuedToken, Name, Page, PageQuery, ProblemCode, TokenRequest, TokenView,
    },
};

const LONGEST_NAME: usize = 100;

/// Show who you are
///
/// The actor that your token appears as in the history, and what it allows.
#[utoipa::path(tag = "access", responses((status = 200, description = "The caller.", body = Identity)))]
#[get("/whoami")]
pub async fn whoami(caller: ReqData<Caller>) -> HttpResponse {
    HttpResponse::Ok().json(Identity::from(caller.identity.clone()))
}

/// Create a token
///
/// The secret is shown this once. A name can be used only once, also after its token is revoked.
#[utoipa::path(tag = "access", operation_id = "create_token", request_body = TokenRequest,
    responses((status = 201, description = "The token, with its secret.", body = IssuedToken)))]
#[post("/tokens")]
pub async fn create(api: Data<Api>, caller: ReqData<Caller>, body: Body<TokenRequest>) -> Reply {
    let TokenRequest { name, role, clusters, expires_in } = body.0;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.@".contains(letter);
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric())
        || name.len() > LONGEST_NAME
        || !name.chars().all(is_plain)
    {
        let rule = format!("must be up to {LONGEST_NAME} letters, digits and -_.@, and start with a letter or digit");
        return Err(InvalidField::new("name", rule).into());
    }
    if let Some(unknown) = clusters.iter().flatten().find(|name| !api.engine.clusters.contains_key(*name)) {
        return Err(InvalidField::new("clusters", format!("there is no cluster named {unknown}")).into());
    }
    if clusters.as_ref().is_some_and(Vec::is_empty) {
        return Err(InvalidField::new("clusters", "name at least one, or leave the field out for all").into());
    }
    if expires_in == Some(Duration::ZERO) {
        return Err(InvalidField::new("expires_in", "must be more than zero; leave it out for no expiry").into());
    }
    let secret = format!("{TOKEN_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
    let created_by = &caller.identity.actor;
    let expires_at = expires_in.map(|span| (api.engine.clock)() + span);
    let new =
        NewToken { name: &name, digest: digest(&secret), role, clusters: clusters.as_deref(), created_by, expires_at };
    let taken = || ApiError::new(ProblemCode::NameTaken, format!("there is, or was, a token named {name}"));
    let token = api.store.add_token(new).await?.ok_or_else(taken)?;
    info!(%name, %role, by = %created_by, "created a token");
    Ok(HttpResponse::Created()
        .insert_header(CacheControl(vec![CacheDirective::NoStore]))
        .json(IssuedToken { token, secret }))
}

/// List tokens
#[utoipa::path(tag = "access", operation_id = "list_tokens", params(PageQuery),
    responses((status = 200, description = "A page of tokens, by name.", body = Page<TokenView>)))]
#[get("/tokens")]
pub async fn list(api: Data<Api>, query: Query<PageQuery>) -> Reply {
    let window = paging::window(query.0.after.as_deref(), query.0.limit)?;
    Ok(paging::page(api.store.tokens(&window).await?))
}

/// Revoke a token
///
/// It stops working at once, on every replica, and its open streams end. Repeatable.
#[utoipa::path(tag = "access", operation_id = "revoke_token", params(("name" = Name, Path)),
    responses((status = 200, description = "The revoked token.", body = TokenView)))]
#[delete("/tokens/{name}")]
pub async fn revoke(api: Data<Api>, caller: ReqData<Caller>, name: Path<Name>) -> Reply {
    let missing = || ApiError::new(ProblemCode::NotFound, format!("there is no token named {name}"));
    let token = api.store.revoke_token(&name, &caller.identity.actor).await?.ok_or_else(missing)?;
    info!(%name, by = %caller.identity.actor, "revoked a token");
    Ok(HttpResponse::Ok().json(token))
}
