//! Every error as a problem document, the framework's own included.

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{StatusCode, header},
};

use crate::{
    domain::{drain::command::Rejection, rules::validation::Refusal},
    engine::{CreateError, ports::StoreError},
    wire::{DrainId, InvalidField, Problem, ProblemCode},
};

pub const PROBLEM_JSON: &str = "application/problem+json";

/// Boxed, to keep the handlers' `Result` small.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ApiError(Box<Problem>);

pub type Reply = Result<HttpResponse, ApiError>;

impl ApiError {
    pub fn new(code: ProblemCode, detail: impl ToString) -> Self {
        Self(Box::new(Problem::new(code, detail)))
    }

    fn with(mut self, extend: impl FnOnce(&mut Problem)) -> Self {
        extend(&mut self.0);
        self
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self.status_code() {
            StatusCode::UNAUTHORIZED => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                response.insert_header((header::RETRY_AFTER, 1))
            }
            _ => &mut response,
        };
        response.content_type(PROBLEM_JSON).json(&self.0)
    }
}

impl From<InvalidField> for ApiError {
    fn from(invalid: InvalidField) -> Self {
        Self::new(ProblemCode::InvalidField, &invalid).with(|problem| problem.field = Some(invalid.field))
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(_) | StoreError::TooSlow => Self::new(ProblemCode::StoreUnavailable, error),
            StoreError::Unreadable(_) | StoreError::Refused(_) => Self::new(ProblemCode::Internal, error),
        }
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        let detail = rejection.to_string();
        match rejection {
            Rejection::NotFound(_) => Self::new(ProblemCode::NotFound, detail),
            Rejection::Forbidden(_) => Self::new(ProblemCode::Forbidden, detail),
            Rejection::WrongState(_) => Self::new(ProblemCode::WrongState, detail),
            Rejection::NodeHeld { node, drain } => CreateError::Held { drain, nodes: vec![node] }.into(),
            Rejection::Invalid(invalid) => invalid.into(),
        }
    }
}

impl From<CreateError> for ApiError {
    fn from(error: CreateError) -> Self {
        let detail = error.to_string();
        let coded = |code: ProblemCode| Self::new(code, detail);
        match error {
            CreateError::Refused(Refusal::Invalid(invalid)) => invalid.into(),
            CreateError::Refused(Refusal::UnknownNodes(nodes)) => {
                coded(ProblemCode::UnknownNode).with(|problem| problem.nodes = nodes)
            }
            CreateError::Refused(Refusal::NoMatch(_)) => coded(ProblemCode::UnknownNode),
            CreateError::Refused(Refusal::Pods(pods)) => coded(ProblemCode::PodsRefused)
                .with(|problem| problem.pods = pods.into_iter().map(Into::into).collect()),
            CreateError::Held { drain, nodes } => coded(ProblemCode::NodeHeld).with(|problem| {
                problem.drain = Some(drain);
                problem.nodes = nodes;
            }),
            CreateError::Refused(Refusal::HeldElsewhere { drain, nodes }) => {
                coded(ProblemCode::NodeHeld).with(|problem| {
                    problem.field = Some("on_conflict".into());
                    problem.drain = Some(drain);
                    problem.nodes = nodes;
                })
            }
            CreateError::Refused(Refusal::StrandsDatabase(stranded)) => {
                coded(ProblemCode::WouldStrandDatabase).with(|problem| problem.nodes = vec![stranded.node])
            }
            CreateError::Refused(Refusal::EmptyCluster | Refusal::EmptyWithOthers(_)) => {
                coded(ProblemCode::WouldEmptyCluster).with(|problem| problem.field = Some("allow_empty_cluster".into()))
            }
            CreateError::KeyReused(drain) => {
                coded(ProblemCode::IdempotencyKeyReused).with(|problem| problem.drain = Some(drain))
            }
            CreateError::Cluster(_) => coded(ProblemCode::ClusterUnreachable),
            CreateError::Store(error) => error.into(),
        }
    }
}

/// A search that timed out would time out again. So the caller is told to narrow it, not to retry.
pub fn of_search(error: StoreError) -> ApiError {
    let advice = "narrow the search by since and until, drain, node or pod";
    match error {
        StoreError::TooSlow => ApiError::new(ProblemCode::SearchTooSlow, format!("{error}: {advice}")),
        other => other.into(),
    }
}

pub fn unauthorized(detail: impl ToString) -> ApiError {
    ApiError::new(ProblemCode::Unauthorized, detail)
}

pub fn no_such_drain(id: DrainId) -> ApiError {
    ApiError::new(ProblemCode::NotFound, format!("there is no drain {id}"))
}

pub fn no_such_path(request: &HttpRequest) -> ApiError {
    ApiError::new(ProblemCode::NotFound, format!("there is nothing at {}", request.path()))
}
