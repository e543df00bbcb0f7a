use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{gauges::GaugeCache, limits::Limits, tail::Tail};
use crate::{
    api::{
        auth::{Authenticator, Caller},
        http::problem::{ApiError, no_such_drain},
    },
    engine::Engine,
    metrics::DrainGauges,
    store::Postgres,
    wire::{ClusterName, DrainId, DrainRequest, DrainResponse, DrainView, InvalidField, ProblemCode},
};

/// What the handlers share.
pub struct Api {
    pub engine: Engine,
    pub store: Postgres,
    pub authenticator: Authenticator,
    pub limits: Limits,
    pub tail: Tail,
    gauges: GaugeCache,
    /// Ends streams and long polls, which would otherwise hold up a shutdown.
    pub stop: CancellationToken,
}

impl Api {
    pub fn new(
        engine: Engine,
        store: Postgres,
        authenticator: Authenticator,
        limits: Limits,
        stop: CancellationToken,
    ) -> Self {
        Self { engine, store, authenticator, limits, tail: Tail::default(), gauges: GaugeCache::default(), stop }
    }

    /// The drain as `caller` sees it now.
    pub fn response(&self, drain: DrainView, caller: &Caller) -> DrainResponse {
        DrainResponse::new(drain, caller.identity.role, (self.engine.clock)())
    }

    pub async fn drain_gauges(&self) -> Option<Arc<DrainGauges>> {
        self.gauges.fresh(&self.engine, &self.store).await
    }

    /// The cluster that `request` is for, if the caller's token reaches it.
    pub fn check_reach(&self, caller: &Caller, request: &DrainRequest) -> Result<ClusterName, ApiError> {
        // The engine's error would name all clusters, also those that this token must not see.
        let cluster = match (&request.cluster, &caller.identity.clusters) {
            (Some(named), _) => named.clone(),
            (None, Some(own)) if self.engine.clusters.len() > 1 => {
                return Err(InvalidField::new(
                    "cluster",
                    format!("name one of {}", own.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")),
                )
                .into());
            }
            (None, _) => self.engine.cluster_of(request)?,
        };
        if caller.identity.reaches(&cluster) {
            return Ok(self.engine.cluster_of(request)?);
        }
        Err(ApiError::new(ProblemCode::Forbidden, format!("the token is not for the cluster {cluster}")))
    }

    pub async fn require_drain(&self, id: DrainId) -> Result<(), ApiError> {
        self.store.head(id).await?.map(drop).ok_or_else(|| no_such_drain(id))
    }
}
