//! Makes the planner's calls, a bounded number at a time.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tracing::{Instrument, debug, field, info_span};

use super::lease_guard::LeaseGuard;
use crate::{
    domain::call::{Action, Call, CallId, CallResult, Operation},
    engine::cluster::ClusterHandle,
    metrics::METRICS,
};

const MAX_IN_FLIGHT: usize = 32;
/// A call that has queued this long is not sent, because the facts behind the decision may have changed.
const LONGEST_QUEUE_TIME: Duration = Duration::from_secs(1);

pub struct Executor {
    limiter: Arc<CallLimiter>,
    calls: JoinSet<(CallId, CallResult)>,
}

/// Limits the calls in flight, and pauses all calls when the API server throttles one.
struct CallLimiter {
    cluster: ClusterHandle,
    guard: LeaseGuard,
    permits: Semaphore,
    throttled_until: watch::Sender<Instant>,
}

impl Executor {
    pub fn new(cluster: ClusterHandle, guard: LeaseGuard) -> Self {
        let limiter = CallLimiter {
            cluster,
            guard,
            permits: Semaphore::new(MAX_IN_FLIGHT),
            throttled_until: watch::Sender::new(Instant::now()),
        };
        Self { limiter: Arc::new(limiter), calls: JoinSet::new() }
    }

    pub fn start(&mut self, Call { id: call_id, action }: Call) {
        let limiter = self.limiter.clone();
        let drain = call_id.node.map(|(drain, _)| field::display(drain));
        let span = info_span!("call", drain, verb = %call_id.verb, subject = %call_id.subject);
        let call = async move {
            let result = limiter.send(&action).await;
            debug!(%result);
            METRICS.record_call(&limiter.cluster.name, call_id.verb, &result);
            (call_id, result)
        };
        self.calls.spawn(call.instrument(span));
    }

    /// Waits for the next call to finish. With no call in flight, it never returns.
    pub async fn result(&mut self) -> (CallId, CallResult) {
        match self.calls.join_next().await {
            Some(Ok(result)) => result,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }

    pub async fn finish_calls(self) {
        self.calls.join_all().await;
    }

    pub fn try_result(&mut self) -> Option<(CallId, CallResult)> {
        futures::FutureExt::now_or_never(self.result())
    }
}

impl CallLimiter {
    async fn send(&self, action: &Action) -> CallResult {
        let permit = async {
            let permit = self.permits.acquire().await;
            let until = *self.throttled_until.borrow();
            if until > Instant::now() {
                sleep_until(until).await;
            }
            permit
        };
        let Ok(Ok(_permit)) = timeout(LONGEST_QUEUE_TIME, permit).await else { return CallResult::NotSent };
        if !self.guard.is_held() {
            return CallResult::NotSent;
        }
        let result = match action {
            Action::Change(operation) => self.cluster.api.perform(operation).await,
            Action::MakeWay { placeholder, then } => {
                // If this fails, the replacement preempts the placeholder, or the sweep deletes it.
                self.cluster.api.perform(&Operation::Discard { placeholder: placeholder.clone() }).await;
                if self.guard.is_held() { self.cluster.api.perform(then).await } else { CallResult::NotSent }
            }
            Action::Inspect(node) => match self.cluster.inspect(node).await {
                Ok(inspection) => CallResult::Inspected(Box::new(inspection)),
                Err(error) => CallResult::Refused(error.to_string()),
            },
        };
        if let CallResult::Throttled(pause) = &result {
            self.throttled_until
                .send_modify(|until| *until = (*until).max(Instant::now() + pause.as_std()));
        }
        result
    }
}
