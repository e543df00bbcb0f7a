//! Gives each request an id, a span for its logs and its trace, and a place in the latency metric.

use std::{collections::HashMap, time::Instant};

use actix_web::{
    Error,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header::{HeaderName, HeaderValue},
    middleware::Next,
};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Instrument, debug, field, info_span, warn};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use uuid::Uuid;

use crate::{api::http::path::drain_in, metrics::METRICS};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACE_PARENT: &str = "traceparent";

pub async fn observe(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let began = Instant::now();
    let id = Uuid::now_v7().to_string();
    // Patterns and known methods only: a caller must not be able to create new metric labels.
    let route = request.match_pattern().unwrap_or_else(|| "other".into());
    let method = ["GET", "HEAD", "POST", "PATCH", "DELETE"]
        .into_iter()
        .find(|known| *known == request.method())
        .unwrap_or("other");
    let drain = drain_in(request.path()).and_then(Result::ok).map(field::display);
    let span = info_span!("request", request_id = id, method, route, drain, status = field::Empty);
    if let Some(parent) = request.headers().get(TRACE_PARENT).and_then(|value| value.to_str().ok()) {
        let carrier = HashMap::from([(TRACE_PARENT.to_string(), parent.to_string())]);
        let _absent_without_tracing = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    let mut response = next.call(request).instrument(span.clone()).await?;
    let status = response.status();
    span.record("status", status.as_u16()).in_scope(|| match response.response().error() {
        Some(error) if status.is_server_error() => warn!(%error, "a request failed"),
        _ => debug!("answered a request"),
    });
    METRICS.record_request(method, &route, status.as_u16(), began.elapsed());
    response.headers_mut().insert(REQUEST_ID, HeaderValue::try_from(id)?);
    Ok(response)
}
