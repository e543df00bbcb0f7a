//! What the API server's answers mean.

use std::error::Error;

use kube::core::Status;

use super::convert::message;
use crate::{
    domain::{call::CallResult, duration::Duration},
    engine::ports::{ClusterError, ListError},
};

/// The API server says only "Unauthorized", and a caller would think that this means their own token.
const CREDENTIALS_REJECTED: &str = "the Kubernetes API server does not accept the credentials of Ebbtide's server";

/// `resource` is the plural of what the call was about, such as `pods`.
pub fn classify(code: u16, retry_after: Option<i64>, body: &[u8], resource: &str) -> CallResult {
    if (200..300).contains(&code) {
        return CallResult::Done;
    }
    let Ok(status) = serde_json::from_slice::<Status>(body) else {
        let text = message(&format!("HTTP {code}: {}", String::from_utf8_lossy(body)));
        return match code {
            // Priority and Fairness is the only sender of a 429 in plain text.
            429 => CallResult::Throttled(Duration::seconds(retry_after.unwrap_or(1).clamp(1, 32))),
            500.. => CallResult::Unknown(text),
            _ => CallResult::Refused(text),
        };
    };
    let text = message(&status.message);
    let details = status.details.as_ref();
    let has_cause =
        |reason: &str| details.is_some_and(|details| details.causes.iter().any(|cause| cause.reason == reason));
    // Depending on its source, an error names the kind (`Pod`) or the resource (`pods`).
    let is_about = |resource: &str| {
        details.is_some_and(|details| {
            details.kind.trim_end_matches('s').eq_ignore_ascii_case(resource.trim_end_matches('s'))
        })
    };
    let is_denial = ["admission webhook", "ValidatingAdmissionPolicy", "more than one PodDisruptionBudget"]
        .iter()
        .any(|phrase| text.contains(phrase));
    match code {
        // An admission webhook may answer with any code, and the code then does not have its usual meaning.
        _ if is_denial => CallResult::Refused(text),
        _ if text.contains("failed calling webhook") => CallResult::Unavailable(text),
        401 => CallResult::Unavailable(CREDENTIALS_REJECTED.into()),
        429 if has_cause("DisruptionBudget") => CallResult::NoAllowance(text),
        429 => CallResult::Unavailable(text),
        403 if has_cause("NamespaceTerminating") => CallResult::Gone,
        404 if is_about(resource) => CallResult::Gone,
        404 | 409 if is_about("poddisruptionbudgets") || is_about(resource) => CallResult::Outdated,
        500.. => CallResult::Unknown(text),
        _ => CallResult::Refused(text),
    }
}

pub async fn with_timeout<T>(
    limit: std::time::Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, ClusterError> {
    match tokio::time::timeout(limit, call).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(ClusterError(format!("the API server did not answer within {} s", limit.as_secs()))),
    }
}

impl From<kube::Error> for ClusterError {
    fn from(error: kube::Error) -> Self {
        Self(describe(&error))
    }
}

impl From<kube::Error> for ListError {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if status.code == 403 => Self::Forbidden(error.into()),
            _ => Self::Failed(error.into()),
        }
    }
}

/// The deepest cause of `error`, without any secret.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if status.code == 401 => return CREDENTIALS_REJECTED.into(),
        kube::Error::Api(status) => return message(&status.message),
        _ => {}
    }
    let mut causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    // A credential plugin's error carries its environment and its output.
    if matches!(error, kube::Error::Auth(_)) || causes.clone().any(|cause| cause.is::<kube::client::AuthError>()) {
        return "the kubeconfig's credentials could not be obtained; try its credential command by hand".into();
    }
    message(&format!("the API server cannot be reached: {}", causes.by_ref().last().unwrap_or(error)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn eviction(code: u16, message: &str, details: serde_json::Value) -> CallResult {
        let status = json!({"status": "Failure", "code": code, "message": message, "details": details});
        classify(code, None, status.to_string().as_bytes(), "pods")
    }

    #[test]
    fn a_429_is_a_budget_a_denial_or_throttling() {
        let budget = json!({"causes": [{"reason": "DisruptionBudget"}], "retryAfterSeconds": 10});
        assert_eq!(eviction(429, "no", budget), CallResult::NoAllowance("no".into()));
        let denial = "admission webhook \"x\" denied the request: migrating";
        assert_eq!(eviction(429, denial, json!(null)), CallResult::Refused(denial.into()));
        assert_eq!(classify(429, Some(8), b"Too many requests", "pods"), CallResult::Throttled(Duration::seconds(8)));
    }

    #[test]
    fn an_error_that_may_pass_is_no_denial() {
        for (code, message) in [(500, "Internal error occurred: failed calling webhook"), (429, "shutting down")] {
            assert_eq!(eviction(code, message, json!(null)), CallResult::Unavailable(message.into()));
        }
        assert_eq!(eviction(401, "Unauthorized", json!(null)), CallResult::Unavailable(CREDENTIALS_REJECTED.into()));
    }

    #[test]
    fn only_a_404_about_the_pod_means_that_it_is_gone() {
        assert_eq!(eviction(404, "", json!({"kind": "pods"})), CallResult::Gone);
        assert_eq!(eviction(404, "", json!({"kind": "poddisruptionbudgets"})), CallResult::Outdated);
        assert_eq!(eviction(409, "", json!({"kind": "Pod"})), CallResult::Outdated);
        let denial = "admission webhook \"x\" denied the request";
        assert_eq!(eviction(404, denial, json!({"kind": "pods"})), CallResult::Refused(denial.into()));
    }

    #[test]
    fn a_terminating_namespace_takes_its_pods_along() {
        assert_eq!(eviction(403, "", json!({"causes": [{"reason": "NamespaceTerminating"}]})), CallResult::Gone);
        assert_eq!(eviction(403, "rbac", json!({"kind": "pods"})), CallResult::Refused("rbac".into()));
    }

    #[test]
    fn a_server_error_may_have_happened_unless_it_is_a_denial() {
        assert_eq!(eviction(504, "timeout", json!(null)), CallResult::Unknown("timeout".into()));
        let overlap = "This pod has more than one PodDisruptionBudget";
        assert_eq!(eviction(500, overlap, json!(null)), CallResult::Refused(overlap.into()));
    }

    #[test]
    fn a_foreign_message_is_one_line_without_nul() {
        assert_eq!(eviction(400, "a\0b\n\u{1b}c", json!(null)), CallResult::Refused("a b  c".into()));
    }
}
