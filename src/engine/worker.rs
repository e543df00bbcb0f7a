//! The loop that drains one cluster: take in what has happened, plan, commit, act.

use std::{collections::BTreeSet, mem::take, time::Duration};

use tokio::{
    select,
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, error, field, info, info_span, warn};

use super::{
    Site,
    executor::Executor,
    kube_events::KubeEventPublisher,
    lease::Tenure,
    observer::observe,
    ports::{Commit, Lease, StoreError},
};
use crate::{
    domain::{
        self,
        drain::{Drain, ImpossibleHistory},
        kube_event::kube_events,
        names::DrainId,
        reconcile::{Batch, Planner, Step},
        snapshot::{Change, Snapshot},
    },
    metrics::METRICS,
};

/// Notifications can be lost, so the store is also asked for news this often.
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);
/// Steps that only report are gathered for this long, since a commit costs far more than its events.
const GATHERING: Duration = Duration::from_millis(100);
const STORE_PATIENCE: Duration = Duration::from_secs(10);
const MOST_CONFLICTS: u32 = 200;
const CHANGES_BUFFERED: usize = 4096;

pub struct Worker {
    site: Site,
    lease: Lease,
    tenure: Tenure,
    planner: Planner,
    /// The steps that are not committed yet, and when they are due.
    gathered: Step,
    commit_by: Instant,
    executor: Executor,
    kube_events: KubeEventPublisher,
    changes: mpsc::Receiver<Change>,
    command_notifications: watch::Receiver<()>,
    next_poll: Instant,
    /// Drains that marks name, but that are another installation's or cannot be replayed.
    strangers: BTreeSet<DrainId>,
    _watcher: AbortOnDropHandle<()>,
}

impl Worker {
    pub async fn start(site: Site, lease: Lease, tenure: Tenure, sight: watch::Sender<bool>) -> Self {
        let backoffs = loop {
            match in_time(site.engine.store.backoffs(&site.name)).await {
                Ok(backoffs) => break backoffs,
                Err(_) => sleep(RETRY).await,
            }
        };
        let (sender, changes) = mpsc::channel(CHANGES_BUFFERED);
        Self {
            planner: Planner::new(site.engine.policy.clone(), Snapshot::default(), backoffs),
            gathered: Step::default(),
            commit_by: Instant::now(),
            executor: Executor::new(site.clone(), tenure.clone()),
            kube_events: KubeEventPublisher::new(site.clone(), tenure.clone()),
            command_notifications: site.engine.store.command_notifications(),
            next_poll: Instant::now(),
            strangers: BTreeSet::new(),
            _watcher: AbortOnDropHandle::new(tokio::spawn(observe(site.clone(), sender, sight).in_current_span())),
            changes,
            site,
            lease,
            tenure,
        }
    }

    /// Returns when it can no longer work under this lease.
    pub async fn run(&mut self) {
        let (mut complained, mut conflicts) = (false, 0);
        loop {
            if !self.tenure.holds() {
                METRICS.lease(&self.site.name, false, false);
                self.tenure.regained().await;
            }
            match self.turn().await {
                Ok(Commit::LeaseLost) => return,
                // No crowd of callers causes this many. The store was restored to an earlier state, so start afresh.
                Ok(Commit::Conflict) if conflicts >= MOST_CONFLICTS => return,
                Ok(Commit::Conflict) => (self.next_poll, conflicts) = (Instant::now(), conflicts + 1),
                Ok(Commit::Done) => {
                    // A turn that only gathered says nothing of the store.
                    if self.gathered.is_empty() {
                        (complained, conflicts) = (false, 0);
                    }
                    self.wait_for_news().await;
                }
                Err(error) => {
                    if !std::mem::replace(&mut complained, true) {
                        warn!(%error, "nothing is changed until the store answers again");
                    }
                    // The commit may have gone through, and then the store is ahead.
                    self.next_poll = Instant::now();
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Waits for the calls that are in flight.
    pub async fn settle(self) {
        self.executor.settle().await;
    }

    async fn turn(&mut self) -> Result<Commit, StoreError> {
        if self.next_poll <= Instant::now() || self.command_notifications.has_changed().unwrap_or_default() {
            // The store's events can follow only those that it has too.
            if self.commit().await? == Commit::LeaseLost {
                return Ok(Commit::LeaseLost);
            }
            self.catch_up().await?;
        }
        for _ in 0..CHANGES_BUFFERED {
            let Ok(change) = self.changes.try_recv() else { break };
            self.planner.observe(change);
        }
        let now = (self.site.engine.clock)();
        while let Some((call_id, result)) = self.executor.ready_answer() {
            self.planner.handle_result(call_id, result, now);
        }
        let began = Instant::now();
        let step = self.planner.step(now);
        METRICS.stepped(&self.site.name, began.elapsed());
        if self.gathered.is_empty() {
            self.commit_by = began + GATHERING;
        }
        self.gathered = take(&mut self.gathered).then(step);
        if self.gathered.only_reports() && began < self.commit_by { Ok(Commit::Done) } else { self.commit().await }
    }

    /// Commits what has gathered and makes its calls, or else takes it back.
    async fn commit(&mut self) -> Result<Commit, StoreError> {
        let step = take(&mut self.gathered);
        if step.is_empty() {
            return Ok(Commit::Done);
        }
        let drain = step.batches.first().map(|batch| field::display(batch.after.id));
        let (began, span) = (Instant::now(), info_span!("commit", drain, calls = step.calls.len()));
        let outcome = in_time(self.site.engine.store.commit(&self.lease, &step.batches))
            .instrument(span.clone())
            .await;
        if let Ok(Commit::Done) = outcome {
            let _calls_follow_from_it = span.enter();
            step.calls.into_iter().for_each(|call| self.executor.start(call));
            METRICS.committed(&self.site.name, &step.batches, began.elapsed());
            step.batches.iter().for_each(log);
            step.batches
                .iter()
                .flat_map(kube_events)
                .for_each(|kube_event| self.kube_events.post(kube_event));
        } else {
            self.planner.undo(step, (self.site.engine.clock)());
        }
        outcome
    }

    async fn wait_for_news(&mut self) {
        let clock = self.site.engine.clock.clone();
        let alarm = self
            .planner
            .next_wake()
            .map(|time| Instant::now() + domain::duration::Duration::between(clock(), time).as_std().min(POLL));
        let alarms = alarm.into_iter().chain((!self.gathered.is_empty()).then_some(self.commit_by));
        select! {
            biased;
            (call_id, result) = self.executor.result() => self.planner.handle_result(call_id, result, clock()),
            Some(change) = self.changes.recv() => self.planner.observe(change),
            Ok(()) = self.command_notifications.changed() => self.next_poll = Instant::now(),
            () = sleep_until(alarms.fold(self.next_poll, Instant::min)) => {}
        }
    }

    /// Brings in new drains and orders, and any ended drain that a mark in the cluster still names.
    async fn catch_up(&mut self) -> Result<(), StoreError> {
        self.command_notifications.mark_unchanged();
        let store = self.site.engine.store.clone();
        self.planner.unload_finished();
        let open = in_time(store.open_drains(&self.site.name)).await?;
        let version = |id: DrainId| self.planner.drain(id).map_or(0, |drain| drain.version);
        let mut behind: BTreeSet<DrainId> =
            open.iter().filter(|(id, latest)| version(*id) < *latest).map(|(id, _)| *id).collect();
        // One that is open here only has ended in a commit whose reply was lost.
        let listed: BTreeSet<DrainId> = open.iter().map(|(id, _)| *id).collect();
        behind.extend(self.planner.open_drains().filter(|id| !listed.contains(id)));
        behind.extend(self.planner.snapshot().marking_drains().filter(|id| version(*id) == 0));
        for id in &behind - &self.strangers {
            match self.replay(id).await {
                Err(StoreError::Unreadable(cause)) => {
                    error!(drain = %id, cause, "this drain cannot be replayed, and stands still");
                    self.planner.unload(id);
                    self.strangers.insert(id);
                }
                other => other?,
            }
        }
        listed.into_iter().for_each(|id| self.planner.close_if_idle(id));
        METRICS.lease(&self.site.name, true, self.planner.snapshot().is_current());
        self.next_poll = Instant::now() + POLL;
        Ok(())
    }

    async fn replay(&mut self, id: DrainId) -> Result<(), StoreError> {
        let store = self.site.engine.store.clone();
        let known = self.planner.drain(id).map(|drain| drain.version);
        let (mut seq, mut loading) = (known.unwrap_or_default(), None);
        loop {
            let events = in_time(store.events_after(id, seq)).await?;
            let Some(last) = events.last() else { break };
            seq = last.seq;
            match known {
                Some(_) => self.planner.catch_up(id, &events)?,
                None => loading = Drain::replay(id, loading, &events)?,
            }
        }
        match loading {
            Some(drain) if drain.cluster == self.site.name => self.planner.load(drain),
            _ if known.is_none() => drop(self.strangers.insert(id)),
            _ => {}
        }
        Ok(())
    }
}

impl From<ImpossibleHistory> for StoreError {
    fn from(error: ImpossibleHistory) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// A connection that was cut without a word would otherwise hang for good.
async fn in_time<T>(call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    timeout(STORE_PATIENCE, call)
        .await
        .unwrap_or_else(|_| Err(StoreError::Unavailable("it did not answer".into())))
}

fn log(Batch { before, after, .. }: &Batch) {
    if before.state != after.state {
        info!(drain = %after.id, state = %after.state, error = after.error, "the drain's state changed");
    }
}
