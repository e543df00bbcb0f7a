//! Asks the API server what Ebbtide may do. By default every account may ask that about itself.

use http::{Request, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;

use super::{call_result, connection::Kubernetes, read::READ_TIMEOUT};
use crate::{domain::names::Name, engine::ports::ClusterError};

#[derive(Deserialize)]
struct Review {
    status: ReviewStatus,
}

#[derive(Deserialize)]
struct ReviewStatus {
    allowed: bool,
}

pub async fn may_patch_pods(cluster: &Kubernetes, namespace: Option<&Name>) -> Result<bool, ClusterError> {
    let review = json!({"spec": {"resourceAttributes": {"verb": "patch", "resource": "pods", "namespace": namespace}}});
    let request = Request::post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
        .header(CONTENT_TYPE, "application/json")
        .body(review.to_string().into_bytes())
        .map_err(kube::Error::HttpError)?;
    let answer = call_result::with_timeout(READ_TIMEOUT, cluster.client.request_text(request)).await?;
    Ok(serde_json::from_str::<Review>(&answer)?.status.allowed)
}
