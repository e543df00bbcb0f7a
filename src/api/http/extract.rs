//! Bodies and query strings, with errors that name the field at fault.

use std::{
    fmt::Display,
    future::{Ready, ready},
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web};
use futures::future::LocalBoxFuture;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::problem::ApiError;
use crate::wire::{InvalidField, ProblemCode};

const LARGEST_BODY: usize = 4 << 20;

/// A JSON object, whatever the content type says, because `curl -d` sends JSON as a form.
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
    let text = str::from_utf8(bytes).map_err(malformed)?;
    // The parser stops at the first wrong field. If the JSON is broken further on, report that instead.
    read(text).map_err(|fault| serde_json::from_str::<IgnoredAny>(text).map_or_else(malformed, |_| fault))
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, ApiError> {
    if !text.trim_ascii().starts_with('{') {
        return Err(InvalidField::new("body", "is not a JSON object").into());
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let body = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
    json.end().map_err(malformed)?;
    Ok(body)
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

#[cfg(test)]
mod tests {
    use actix_web::ResponseError;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::wire::DrainRequest;

    fn status(bytes: &[u8]) -> u16 {
        parse::<DrainRequest>(bytes).map_or_else(|error| error.status_code().as_u16(), |_| 200)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_whole_body_is_read_and_one_that_is_cut_or_runs_on_is_malformed(reason in ".*", cut: prop::sample::Index) {
            let body = json!({"reason": reason, "pods": {"job": "wait"}}).to_string();
            prop_assert_eq!(parse::<DrainRequest>(body.as_bytes()).unwrap().reason, Some(reason));
            prop_assert_eq!(status(&body.as_bytes()[..cut.index(body.len())]), 400);
            prop_assert_eq!(status((body + "1").as_bytes()), 400);
        }

        #[test]
        fn a_wrong_field_is_named_unless_the_json_is_broken_too(
            field in "nodes|pods|mode|x[a-z]{0,8}",
            value in r"[1-9]|true|\[1\]",
        ) {
            let body = format!(r#"{{"{field}": {value}}}"#);
            let refusal = parse::<DrainRequest>(body.as_bytes()).unwrap_err();
            prop_assert_eq!(refusal.status_code(), 422);
            prop_assert!(refusal.to_string().starts_with(&field));
            prop_assert_eq!(status(body.trim_end_matches('}').as_bytes()), 400);
        }
    }
}
