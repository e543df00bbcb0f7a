//! Makes the planner's calls, a bounded number at a time.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tracing::{Instrument, debug, field, info_span};

use super::{Site, lease::Tenure};
use crate::domain::call::{Action, Answer, Call, Operation, Ticket};

const MOST_IN_FLIGHT: usize = 32;
/// A call that has queued this long goes back to the planner, since what it was decided on may have changed.
const SHELF_LIFE: Duration = Duration::from_secs(1);

pub struct Executor {
    line: Arc<Line>,
    calls: JoinSet<(Ticket, Answer)>,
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

    pub fn start(&mut self, Call { ticket, action }: Call) {
        let (line, span) = (
            self.line.clone(),
            info_span!("call", drain = ticket.place.map(|(drain, _)| field::display(drain)), verb = ?ticket.verb),
        );
        let call = async move {
            let answer = line.send(&action).await;
            debug!(subject = %ticket.subject, answer = %answer);
            (ticket, answer)
        };
        self.calls.spawn(call.instrument(span));
    }

    pub async fn answer(&mut self) -> (Ticket, Answer) {
        match self.calls.join_next().await {
            Some(Ok(answer)) => answer,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }

    pub async fn settle(self) {
        self.calls.join_all().await;
    }

    pub fn ready_answer(&mut self) -> Option<(Ticket, Answer)> {
        futures::FutureExt::now_or_never(self.answer())
    }
}

impl Line {
    async fn send(&self, action: &Action) -> Answer {
        let turn = async {
            let turn = self.turns.acquire().await;
            let until = *self.throttled_until.borrow();
            if until > Instant::now() {
                sleep_until(until).await;
            }
            turn
        };
        let Ok(Ok(_turn)) = timeout(SHELF_LIFE, turn).await else { return Answer::NotSent };
        if !self.tenure.holds() {
            return Answer::NotSent;
        }
        let answer = match action {
            Action::Change(operation) => self.site.cluster.perform(operation).await,
            Action::MakeWay { placeholder, then } => {
                // If this fails the replacement preempts the placeholder, or the sweep deletes it.
                self.site.cluster.perform(&Operation::Discard { placeholder: placeholder.clone() }).await;
                if self.tenure.holds() { self.site.cluster.perform(then).await } else { Answer::NotSent }
            }
            Action::Inspect(node) => match self.site.inspect(node).await {
                Ok(inspection) => Answer::Inspected(Box::new(inspection)),
                Err(error) => Answer::Refused(error.to_string()),
            },
        };
        if let Answer::Throttled(pause) = &answer {
            self.throttled_until.send_modify(|until| *until = (*until).max(Instant::now() + pause.as_std()));
        }
        answer
    }
}
