//! When a caller disconnects, a read stops, but a write runs to its end.

use actix_web::{
    Error,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    middleware::Next,
    rt::spawn,
};

use crate::{api::http::problem::ApiError, wire::ProblemCode};

/// Without this, a rebuild would stop halfway, and a plan would free its turn while it is still being computed.
pub async fn finish_on_disconnect(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    if request.method().is_safe() {
        return next.call(request).await;
    }
    spawn(async move { next.call(request).await })
        .await
        .map_err(|error| ApiError::new(ProblemCode::Internal, error))?
}
