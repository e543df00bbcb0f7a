//! Who is calling, and whether they may.

mod oidc;
mod rules;

use actix_web::{
    Error, HttpMessage,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header,
    middleware::Next,
    web::Data,
};
use jiff::Timestamp;
pub use oidc::{Issuer, IssuerConfig};
pub use rules::{Need, need};
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

use super::{
    Api, drain_in,
    problem::{ApiError, no_such_drain, no_such_path},
};
use crate::{
    store::Digest,
    wire::{ClusterName, DrainRequest, Identity, InvalidField, ProblemCode, Role},
};

pub const TOKEN_PREFIX: &str = "ebt_";

pub fn digest(token: &str) -> Digest {
    Sha256::digest(token.trim()).into()
}

/// Only the token's digest is kept, so it cannot reach a log.
pub struct AdminToken(Digest);

impl AdminToken {
    pub fn new(token: &str) -> Self {
        Self(digest(token))
    }
}

#[derive(Clone)]
pub struct Caller {
    pub identity: Identity,
    proof: Proof,
    expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
enum Proof {
    Admin,
    Stored(Digest),
    Signed,
}

impl Caller {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= Timestamp::now())
    }

    pub fn require(&self, role: Role, what: &str) -> Result<(), ApiError> {
        let Identity { actor, role: held, .. } = &self.identity;
        if *held >= role {
            return Ok(());
        }
        Err(ApiError::new(ProblemCode::Forbidden, format!("{what} needs the role {role}, and {actor} has {held}")))
    }
}

fn unauthorized(detail: impl ToString) -> ApiError {
    ApiError::new(ProblemCode::Unauthorized, detail)
}

impl Api {
    async fn identify(&self, token: &str) -> Result<Caller, ApiError> {
        let digest = digest(token);
        if self.admin_token.0.ct_eq(&digest).into() {
            let identity = Identity { actor: "admin".into(), role: Role::Admin, clusters: None };
            return Ok(Caller { identity, proof: Proof::Admin, expires_at: None });
        }
        if token.starts_with(TOKEN_PREFIX) {
            let stored = self.store.valid_token(digest).await?;
            let stored =
                stored.ok_or_else(|| unauthorized("the token is not known, has expired or has been revoked"))?;
            return Ok(Caller {
                expires_at: stored.expires_at,
                identity: stored.identity(),
                proof: Proof::Stored(digest),
            });
        }
        let (identity, expiry) = oidc::verify(&self.issuers, token).await?;
        Ok(Caller { identity, proof: Proof::Signed, expires_at: Some(expiry) })
    }

    pub(super) async fn is_revoked(&self, caller: &Caller) -> bool {
        match caller.proof {
            Proof::Stored(digest) => matches!(self.store.valid_token(digest).await, Ok(None)),
            Proof::Admin | Proof::Signed => false,
        }
    }

    /// The cluster that `request` is for, if the caller's token reaches it.
    pub(super) fn check_reach(&self, caller: &Caller, request: &DrainRequest) -> Result<ClusterName, ApiError> {
        // The engine's own refusal would name every cluster.
        let cluster = match (&request.cluster, &caller.identity.clusters) {
            (Some(named), _) => named.clone(),
            (None, Some(own)) if self.engine.clusters.len() > 1 => {
                return Err(InvalidField::new(
                    "cluster",
                    format!("name one of {}", own.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")),
                )
                .into());
            }
            (None, _) => self.engine.cluster_of(request)?,
        };
        if caller.identity.reaches(&cluster) {
            return Ok(self.engine.cluster_of(request)?);
        }
        Err(ApiError::new(ProblemCode::Forbidden, format!("the token is not for the cluster {cluster}")))
    }

    async fn authorize(&self, caller: &Caller, request: &ServiceRequest) -> Result<(), ApiError> {
        // The path as the router sees it, so that no other spelling of it gets past these rules.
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
        let is_reached = self
            .store
            .drain(id)
            .await?
            .is_some_and(|drain| caller.identity.reaches(&drain.status.cluster));
        if is_reached { Ok(()) } else { Err(no_such_drain(id)) }
    }

    async fn validate(&self, request: &ServiceRequest) -> Result<Caller, ApiError> {
        let credentials = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|it| it.to_str().ok()?.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, token) = bearer.ok_or_else(|| unauthorized("send the header Authorization: Bearer TOKEN"))?;
        let caller = self.identify(token.trim()).await?;
        self.limits.request(&caller.identity.actor)?;
        // Postgres would refuse it as part of a name.
        if request.path().contains("%00") {
            return Err(no_such_path(request.request()));
        }
        self.authorize(&caller, request).await?;
        Ok(caller)
    }
}

pub async fn authenticate(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    Ok(match api.validate(&request).await {
        Ok(caller) => {
            let may_wait = form_urlencoded::parse(request.query_string().as_bytes()).any(|(key, _)| key == "wait");
            request.extensions_mut().insert(caller.clone());
            let response = next.call(request).await?;
            if may_wait && (caller.has_expired() || api.is_revoked(&caller).await) {
                let lapsed = unauthorized("the token has expired or been revoked meanwhile");
                return Ok(response.error_response(lapsed).map_into_right_body());
            }
            response.map_into_left_body()
        }
        Err(error) => request.error_response(error).map_into_right_body(),
    })
}
