//! Bodies and query strings, with errors that name the field at fault.

use std::{
    collections::BTreeMap,
    fmt::Display,
    future::{Ready, ready},
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web};
use futures::future::LocalBoxFuture;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::problem::ApiError;
use crate::wire::{InvalidField, ProblemCode};

const LARGEST_BODY: usize = 4 << 20;

/// A JSON object, whatever its content type says: `curl -d` calls it a form.
pub struct Body<T, const OPTIONAL: bool = false>(pub T);

/// No body at all, or `null`, counts as an empty object.
pub type OptionalBody<T> = Body<T, true>;

impl<T: DeserializeOwned, const OPTIONAL: bool> FromRequest for Body<T, OPTIONAL> {
    type Error = ApiError;
    type Future = LocalBoxFuture<'static, Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let payload = web::Payload::from_request(request, payload);
        Box::pin(async move {
            let too_large =
                |_| ApiError::new(ProblemCode::BodyTooLarge, format!("a body may have {LARGEST_BODY} bytes"));
            let bytes = payload.await.map_err(malformed)?.to_bytes_limited(LARGEST_BODY).await;
            let bytes = bytes.map_err(too_large)?.map_err(malformed)?;
            parse(if OPTIONAL && matches!(bytes.trim_ascii(), b"" | b"null") { b"{}" } else { &bytes }).map(Self)
        })
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    // Broken JSON is the worse fault, and may lie behind a wrong field.
    serde_json::from_slice::<IgnoredAny>(bytes).map_err(malformed)?;
    if !bytes.trim_ascii().starts_with(b"{") {
        return Err(InvalidField::new("body", "is not a JSON object").into());
    }
    read::<Nested>(bytes)?;
    read(bytes)
}

/// The objects within a body. serde would also take a list for one, and fill its fields by position.
#[derive(Deserialize)]
struct Nested {
    #[serde(rename = "pods")]
    _pods: Option<BTreeMap<String, IgnoredAny>>,
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))
        .map_err(|error| if error.inner().is_data() { invalid(&error) } else { malformed(error.inner()) })
}

fn malformed(error: impl Display) -> ApiError {
    ApiError::new(ProblemCode::MalformedJson, error)
}

fn invalid<E: Display>(error: &serde_path_to_error::Error<E>) -> ApiError {
    // The message quotes the value, which may be megabytes long.
    let short = |text: String| text.chars().take(1000).collect::<String>();
    InvalidField::new(short(error.path().to_string()), short(error.inner().to_string())).into()
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = ApiError;
    type Future = Ready<Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let pairs = || form_urlencoded::parse(request.query_string().as_bytes());
        ready(match pairs().find(|(_, value)| value.contains('\0')) {
            Some((key, _)) => Err(InvalidField::new(key, "contains a NUL character").into()),
            None => serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs()))
                .map(Self)
                .map_err(|error| invalid(&error)),
        })
    }
}
