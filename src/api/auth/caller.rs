//! A caller whose token was accepted.

use jiff::Timestamp;

use crate::{
    api::http::problem::ApiError,
    domain::access::{Identity, Role},
    store::Digest,
    wire::ProblemCode,
};

#[derive(Clone)]
pub struct Caller {
    pub identity: Identity,
    pub(super) proof: Proof,
    pub(super) expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub(super) enum Proof {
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
