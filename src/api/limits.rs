//! What one replica takes on. Each limit is well above real use, and past it the answer is a quick 429.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use governor::{DefaultKeyedRateLimiter, Quota};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::problem::ApiError;
use crate::wire::{Actor, ClusterName, ProblemCode};

const KNOWN_CALLERS: usize = 10_000;
/// A plan holds the whole cluster in memory, and a request reads much of it.
const SURVEYS_AT_ONCE: usize = 4;
const SURVEYS_QUEUED: usize = 500;

pub struct Limits {
    rate: DefaultKeyedRateLimiter<Actor>,
    requests_per_second: NonZeroU32,
    streams: Arc<Semaphore>,
    most_streams: usize,
    /// For each cluster, so that one that is out of reach takes no other's turns: the turns, and the queue for them.
    surveys: BTreeMap<ClusterName, (Semaphore, Semaphore)>,
}

fn too_many(detail: String) -> ApiError {
    ApiError::new(ProblemCode::TooManyRequests, detail)
}

impl Limits {
    pub fn new(
        requests_per_second: NonZeroU32,
        most_streams: usize,
        clusters: impl Iterator<Item = ClusterName>,
    ) -> Self {
        Self {
            rate: DefaultKeyedRateLimiter::keyed(Quota::per_second(requests_per_second)),
            requests_per_second,
            streams: Arc::new(Semaphore::new(most_streams.min(Semaphore::MAX_PERMITS))),
            most_streams,
            surveys: clusters
                .map(|name| (name, (Semaphore::new(SURVEYS_AT_ONCE), Semaphore::new(SURVEYS_QUEUED))))
                .collect(),
        }
    }

    pub(super) fn request(&self, actor: &Actor) -> Result<(), ApiError> {
        if self.rate.len() > KNOWN_CALLERS {
            self.rate.retain_recent();
        }
        let refusal = |_| too_many(format!("a caller may make {} requests a second", self.requests_per_second));
        self.rate.check_key(actor).map_err(refusal)
    }

    /// For an event stream or a `?wait`.
    pub(super) fn stream(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let refusal =
            |_| too_many(format!("this replica has its limit of {} open streams and waits", self.most_streams));
        self.streams.clone().try_acquire_owned().map_err(refusal)
    }

    /// Waits for a turn at reading a cluster afresh.
    pub(super) async fn survey(&self, cluster: &ClusterName) -> Result<SemaphorePermit<'_>, ApiError> {
        let refusal = || too_many(format!("{SURVEYS_QUEUED} requests and plans are waiting to be checked"));
        let (turns, queue) = self.surveys.get(cluster).ok_or_else(refusal)?;
        let _place = queue.try_acquire().map_err(|_| refusal())?;
        turns.acquire().await.map_err(|_| refusal())
    }
}
