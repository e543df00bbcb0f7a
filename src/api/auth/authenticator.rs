//! From a bearer token to its caller.

use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

use super::{
    caller::{Caller, Proof},
    oidc::{self, Issuer},
};
use crate::{
    api::http::problem::{ApiError, unauthorized},
    domain::access::{Identity, Role},
    store::{Digest, Postgres},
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

/// The three sources of tokens.
pub struct Authenticator {
    pub admin_token: AdminToken,
    pub store: Postgres,
    pub issuers: Vec<Issuer>,
}

impl Authenticator {
    pub async fn identify(&self, token: &str) -> Result<Caller, ApiError> {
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
                identity: stored.identity().ok_or_else(|| unauthorized("the token has a role of a later release"))?,
                proof: Proof::Stored(digest),
            });
        }
        let (identity, expiry) = oidc::verify(&self.issuers, token).await?;
        Ok(Caller { identity, proof: Proof::Signed, expires_at: Some(expiry) })
    }

    pub async fn is_revoked(&self, caller: &Caller) -> bool {
        match caller.proof {
            Proof::Stored(digest) => matches!(self.store.valid_token(digest).await, Ok(None)),
            Proof::Admin | Proof::Signed => false,
        }
    }
}
