//! How much work one replica accepts. Each limit is well above real use. Past a limit, the answer is a quick 429.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use governor::{DefaultKeyedRateLimiter, Quota};
use strum::IntoEnumIterator;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::{
    api::http::problem::ApiError,
    wire::{Actor, ClusterName, DrainRequest, ProblemCode},
};

const KNOWN_CALLERS: usize = 10_000;
const READS_QUEUED: usize = 500;
/// A request that names many nodes takes several places, so that a full queue is small in memory too.
const NODES_PER_PLACE: usize = 1000;

/// Why a cluster is read directly. Each reason has its own queue, so that viewers' plans never delay a drain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum ClusterRead {
    Drain,
    Plan,
    Check,
}

impl ClusterRead {
    /// A plan holds the whole cluster in memory, and a drain's request or its check reads much of it.
    fn at_once(self) -> usize {
        match self {
            Self::Drain | Self::Check => 4,
            Self::Plan => 2,
        }
    }
}

struct ReadQueue {
    running: Semaphore,
    waiting: Semaphore,
}

pub struct Limits {
    rate: DefaultKeyedRateLimiter<Actor>,
    requests_per_second: NonZeroU32,
    streams: Arc<Semaphore>,
    most_streams: usize,
    /// Separate for each cluster, so that an unreachable cluster does not block the others.
    reads: BTreeMap<(ClusterName, ClusterRead), ReadQueue>,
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
            reads: clusters
                .flat_map(|name| ClusterRead::iter().map(move |read| (name.clone(), read)))
                .map(|(name, read)| {
                    (
                        (name, read),
                        ReadQueue { running: Semaphore::new(read.at_once()), waiting: Semaphore::new(READS_QUEUED) },
                    )
                })
                .collect(),
        }
    }

    pub fn request(&self, actor: &Actor) -> Result<(), ApiError> {
        if self.rate.len() > KNOWN_CALLERS {
            self.rate.retain_recent();
        }
        let refusal = |_| too_many(format!("a caller may make {} requests a second", self.requests_per_second));
        self.rate.check_key(actor).map_err(refusal)
    }

    /// For an event stream or a `?wait`.
    pub fn stream(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let refusal =
            |_| too_many(format!("this replica has its limit of {} open streams and waits", self.most_streams));
        self.streams.clone().try_acquire_owned().map_err(refusal)
    }

    /// Waits for a turn to read a cluster. `request` must have been checked, which limits its size.
    pub async fn turn_to_read(
        &self,
        read: ClusterRead,
        cluster: &ClusterName,
        request: &DrainRequest,
    ) -> Result<SemaphorePermit<'_>, ApiError> {
        let refusal = || too_many(format!("the {READS_QUEUED} places for a {read} to wait in are taken"));
        let queue = self.reads.get(&(cluster.clone(), read)).ok_or_else(refusal)?;
        let places = u32::try_from(1 + request.nodes.len() / NODES_PER_PLACE).map_err(|_| refusal())?;
        let _places = queue.waiting.try_acquire_many(places).map_err(|_| refusal())?;
        queue.running.acquire().await.map_err(|_| refusal())
    }
}

#[cfg(test)]
mod tests {
    use actix_web::ResponseError;
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_full_queue_of_plans_refuses_the_next_and_holds_up_no_drain_and_no_other_cluster() {
        let [north, south] = ["north", "south"].map(ClusterName::from);
        let limits = Limits::new(NonZeroU32::MIN, 1, [north.clone(), south.clone()].into_iter());
        for (nodes, room) in [(1, 500), (9999, 50)] {
            let request = DrainRequest { nodes: vec!["a".into(); nodes], ..DrainRequest::default() };
            let ask = |read, cluster| Box::pin(limits.turn_to_read(read, cluster, &request));
            let _turns = [(); 2].map(|()| ask(ClusterRead::Plan, &north).now_or_never().unwrap().unwrap());
            let mut queue: Vec<_> = (0..room).map(|_| ask(ClusterRead::Plan, &north)).collect();
            assert!(queue.iter_mut().all(|waiting| waiting.now_or_never().is_none()));

            assert_eq!(ask(ClusterRead::Plan, &north).now_or_never().unwrap().unwrap_err().status_code(), 429);
            assert!(ask(ClusterRead::Drain, &north).now_or_never().unwrap().is_ok());
            assert!(ask(ClusterRead::Plan, &south).now_or_never().unwrap().is_ok());
            queue.pop();
            assert!(ask(ClusterRead::Plan, &north).now_or_never().is_none());
        }
    }
}
