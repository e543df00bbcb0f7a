//! Makes the planner's calls, a bounded number at a time.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tracing::{Instrument, debug, field, info_span};

use super::{Site, lease::Tenure};
use crate::{
    domain::call::{Action, Call, CallId, CallResult, Operation},
    metrics::METRICS,
};

const MOST_IN_FLIGHT: usize = 32;
/// A call that has queued this long goes back to the planner, since what it was decided on may have changed.
const SHELF_LIFE: Duration = Duration::from_secs(1);

pub struct Executor {
    line: Arc<Line>,
    calls: JoinSet<(CallId, CallResult)>,
}

struct Line {
    site: Site,
    tenure: Tenure,
    turns: Semaphore,
    throttled_until: watch::Sender<Instant>,
}

impl Executor {
    pub fn new(site: Site, tenure: Tenure) -> Self {
        let line = Line {
            site,
            tenure,
            turns: Semaphore::new(MOST_IN_FLIGHT),
            throttled_until: watch::Sender::new(Instant::now()),
        };
        Self { line: Arc::new(line), calls: JoinSet::new() }
    }

    pub fn start(&mut self, Call { id: call_id, action }: Call) {
        let (line, span) = (
            self.line.clone(),
            info_span!("call", drain = call_id.place.map(|(drain, _)| field::display(drain)), verb = %call_id.verb, subject = %call_id.subject),
        );
        let call = async move {
            let result = line.send(&action).await;
            debug!(%result);
            METRICS.called(&line.site.name, call_id.verb, &result);
            (call_id, result)
        };
        self.calls.spawn(call.instrument(span));
    }

    pub async fn result(&mut self) -> (CallId, CallResult) {
        match self.calls.join_next().await {
            Some(Ok(result)) => result,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }

    pub async fn settle(self) {
        self.calls.join_all().await;
    }

    pub fn ready_answer(&mut self) -> Option<(CallId, CallResult)> {
        futures::FutureExt::now_or_never(self.result())
    }
}

impl Line {
    async fn send(&self, action: &Action) -> CallResult {
        let turn = async {
            let turn = self.turns.acquire().await;
            let until = *self.throttled_until.borrow();
            if until > Instant::now() {
                sleep_until(until).await;
            }
            turn
        };
        let Ok(Ok(_turn)) = timeout(SHELF_LIFE, turn).await else { return CallResult::NotSent };
        if !self.tenure.holds() {
            return CallResult::NotSent;
        }
        let result = match action {
            Action::Change(operation) => self.site.cluster.perform(operation).await,
            Action::MakeWay { placeholder, then } => {
                // If this fails the replacement preempts the placeholder, or the sweep deletes it.
                self.site.cluster.perform(&Operation::Discard { placeholder: placeholder.clone() }).await;
                if self.tenure.holds() { self.site.cluster.perform(then).await } else { CallResult::NotSent }
            }
            Action::Inspect(node) => match self.site.inspect(node).await {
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
