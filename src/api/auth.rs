//! Who is calling.

use actix_web::{
    Error, HttpMessage,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header,
    middleware::Next,
    web::Data,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{
    Api,
    problem::{ApiError, no_such_path},
};
use crate::wire::{Actor, ProblemCode};

/// Only the token's digest is kept, so it cannot reach a log.
pub struct AdminToken([u8; 32]);

impl AdminToken {
    pub fn new(token: &str) -> Self {
        Self(Sha256::digest(token.trim()).into())
    }

    fn is(&self, token: &str) -> bool {
        self.0.ct_eq(&Self::new(token).0).into()
    }
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub actor: Actor,
}

pub async fn authenticate(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let caller = match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) if api.admin_token.is(token) => Caller { actor: "admin".into() },
        Some(_) => return Err(ApiError::new(ProblemCode::Unauthorized, "the token is not known").into()),
        None => {
            return Err(ApiError::new(ProblemCode::Unauthorized, "send the header Authorization: Bearer TOKEN").into());
        }
    };
    // Postgres would refuse it as part of a name.
    if request.path().contains("%00") {
        return Err(no_such_path(request.request()).into());
    }
    request.extensions_mut().insert(caller);
    next.call(request).await
}
