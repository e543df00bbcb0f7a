//! Serves the committed OpenAPI document, and answers the requests that match nothing in it.

use std::{collections::BTreeMap, sync::LazyLock};

use actix_web::{
    HttpRequest, HttpResponse, ResponseError, get,
    http::header::{self, ContentType},
};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    api::http::problem::{ApiError, no_such_path},
    wire::ProblemCode,
};

const COMMITTED: &str = include_str!("../../../openapi/openapi.json");

#[get("/openapi.json")]
pub async fn committed() -> HttpResponse {
    HttpResponse::Ok().insert_header(ContentType::json()).body(COMMITTED)
}

/// The methods that a route's pattern takes, as in an `Allow` header.
fn methods(pattern: &str) -> Option<String> {
    #[derive(Default, Deserialize)]
    struct Outline {
        paths: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
    }
    static OUTLINE: LazyLock<Outline> = LazyLock::new(|| serde_json::from_str(COMMITTED).unwrap_or_default());
    Some(
        OUTLINE
            .paths
            .get(pattern)?
            .keys()
            .map(|method| method.to_uppercase())
            .collect::<Vec<_>>()
            .join(", "),
    )
}

pub async fn no_route(request: HttpRequest) -> HttpResponse {
    let pattern = request.resource_map().match_pattern(request.path());
    let Some(allowed) = pattern.and_then(|pattern| methods(&pattern)) else {
        return no_such_path(&request).error_response();
    };
    let mut response =
        ApiError::new(ProblemCode::MethodNotAllowed, format!("this path takes {allowed}")).error_response();
    if let Ok(allowed) = allowed.try_into() {
        response.headers_mut().insert(header::ALLOW, allowed);
    }
    response
}
