//! The ways in which a call fails.

use reqwest::StatusCode;

use crate::wire::Problem;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Setup(String),
    #[error("no answer from {url}: {cause}")]
    Unreachable { url: String, cause: String },
    /// The call was sent, so the server may be working on it.
    #[error("no answer from {url}: {cause}")]
    Unanswered { url: String, cause: String },
    #[error("{url} is not trusted: {cause}")]
    Untrusted { url: String, cause: String },
    #[error(transparent)]
    Problem(Box<Problem>),
    /// From a proxy, or from some other program on that port.
    #[error("{url} answered {status}, and not as Ebbtide would")]
    Foreign { url: String, status: StatusCode },
    #[error("the answer is not one that this version of Ebbtide knows: {0}. If the server is older, upgrade it first")]
    Unreadable(#[from] serde_json::Error),
}

impl Error {
    /// Whether the same call may succeed in a moment.
    pub fn is_temporary(&self) -> bool {
        let status = match self {
            Self::Unreachable { .. } | Self::Unanswered { .. } => return true,
            Self::Setup(_) | Self::Untrusted { .. } | Self::Unreadable(_) => return false,
            Self::Problem(problem) => problem.status,
            Self::Foreign { status, .. } => status.as_u16(),
        };
        matches!(status, 408 | 429 | 502..=504)
    }

    /// Whether the call, or an earlier try of it, may have changed something.
    pub fn may_have_had_effect(&self) -> bool {
        match self {
            Self::Unreadable(_) => true,
            Self::Problem(problem) if problem.status >= 500 => true,
            Self::Foreign { status, .. } if status.is_server_error() => true,
            _ => self.is_temporary(),
        }
    }

    /// Whether the server may still be working on the call. A proxy gives up with 502 or 504.
    pub(super) fn may_still_run(&self) -> bool {
        matches!(
            self,
            Self::Unanswered { .. }
                | Self::Foreign { status: StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT, .. }
        )
    }
}

/// The outer layers of a transport error only say that a request was being sent.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
