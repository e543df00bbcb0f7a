//! The loop that drains one cluster: read what has changed, plan, commit, and then call the cluster.

mod executor;
mod kube_events;
mod lease_guard;
mod observer;

use std::{
    collections::BTreeSet,
    mem::{replace, take},
    time::Duration,
};

use tokio::{
    select,
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, error, field, info, info_span, warn};

pub use self::lease_guard::LeaseGuard;
use self::{executor::Executor, kube_events::KubeEventPublisher, observer::observe};
use super::{
    cluster::ClusterHandle,
    ports::{Commit, Lease, StoreError},
};
use crate::{
    domain::{
        self,
        backoff::Backoffs,
        drain::{Drain, ImpossibleHistory},
        kube_event::kube_events,
        names::DrainId,
        reconcile::{Batch, Planner, Step},
        snapshot::{Change, Snapshot},
    },
    metrics::{LeaseState, METRICS},
};

/// Notifications can be lost, so the store is also polled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// Steps with no calls are collected for this long, because a commit costs far more than its events.
const COMMIT_DELAY: Duration = Duration::from_millis(100);
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// The worker steps at every poll. After a longer gap than this, it was frozen, had no lease, or waited for the store.
const LONGEST_STEP_GAP: Duration = Duration::from_secs(3);
const MAX_CONFLICTS: u32 = 200;
const CHANGES_BUFFERED: usize = 4096;

pub struct Worker {
    cluster: ClusterHandle,
    lease: Lease,
    guard: LeaseGuard,
    planner: Planner,
    /// The steps that are not committed yet.
    uncommitted: Step,
    /// When `uncommitted` must be committed.
    commit_by: Instant,
    executor: Executor,
    kube_events: KubeEventPublisher,
    changes: mpsc::Receiver<Change>,
    command_notifications: watch::Receiver<()>,
    next_poll: Instant,
    last_step: Instant,
    /// Drains that cannot be replayed, or that a mark names although the store does not have them for this cluster.
    ignored_drains: BTreeSet<DrainId>,
    _observer: AbortOnDropHandle<()>,
}

impl Worker {
    pub async fn start(
        cluster: ClusterHandle,
        lease: Lease,
        guard: LeaseGuard,
        watches_healthy: watch::Sender<bool>,
    ) -> Self {
        let backoffs = load_backoffs(&cluster).await;
        let (sender, changes) = mpsc::channel(CHANGES_BUFFERED);
        Self {
            planner: Planner::new(cluster.engine.policy.clone(), Snapshot::default(), backoffs),
            uncommitted: Step::default(),
            commit_by: Instant::now(),
            executor: Executor::new(cluster.clone(), guard.clone()),
            kube_events: KubeEventPublisher::new(cluster.clone(), guard.clone()),
            command_notifications: cluster.engine.store.command_notifications(),
            next_poll: Instant::now(),
            last_step: Instant::now(),
            ignored_drains: BTreeSet::new(),
            _observer: AbortOnDropHandle::new(tokio::spawn(
                observe(cluster.clone(), sender, watches_healthy).in_current_span(),
            )),
            changes,
            cluster,
            lease,
            guard,
        }
    }

    /// Returns when it can no longer work under this lease.
    pub async fn run(&mut self) {
        let mut has_warned = false;
        let mut conflicts = 0;
        loop {
            if !self.guard.is_held() {
                METRICS.record_lease(&self.cluster.name, LeaseState::NotHeld);
                self.guard.wait_until_held().await;
            }
            match self.turn().await {
                Ok(Commit::LeaseLost) => return,
                // Commands cannot cause this many conflicts. The database was restored from a backup, so start again.
                Ok(Commit::Conflict) if conflicts >= MAX_CONFLICTS => return,
                Ok(Commit::Conflict) => {
                    self.next_poll = Instant::now();
                    conflicts += 1;
                }
                Ok(Commit::Done) => {
                    // A turn that delayed its commit does not prove that the store works.
                    if self.uncommitted.is_empty() {
                        has_warned = false;
                        conflicts = 0;
                    }
                    self.wait_for_work().await;
                }
                Err(error) => {
                    if !has_warned {
                        has_warned = true;
                        warn!(%error, "nothing is changed until the store answers again");
                    }
                    self.planner.report_outage();
                    // The commit may have succeeded. The store then has events that the planner has undone.
                    self.next_poll = Instant::now();
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// Waits for the calls that are in flight.
    pub async fn finish_calls(self) {
        self.executor.finish_calls().await;
    }

    async fn turn(&mut self) -> Result<Commit, StoreError> {
        if self.next_poll <= Instant::now() || self.command_notifications.has_changed().unwrap_or_default() {
            // Commit our pending events before loading newer ones.
            if self.commit().await? == Commit::LeaseLost {
                return Ok(Commit::LeaseLost);
            }
            self.catch_up().await?;
        }
        for _ in 0..CHANGES_BUFFERED {
            let Ok(change) = self.changes.try_recv() else { break };
            self.planner.observe(change);
        }
        // A node may be about to return to one of these drains, which cannot release the node until it has noticed.
        if self.drains_to_load().next().is_some() {
            self.next_poll = Instant::now();
        }
        let now = (self.cluster.engine.clock)();
        while let Some((call_id, result)) = self.executor.try_result() {
            self.planner.handle_result(call_id, result, now);
        }
        let began = Instant::now();
        if began - replace(&mut self.last_step, began) > LONGEST_STEP_GAP {
            self.planner.report_outage();
        }
        let step = self.planner.step(now);
        METRICS.record_step(&self.cluster.name, began.elapsed());
        for fault in &step.faults {
            error!(%fault, "this is a bug in Ebbtide; please report it");
        }
        if self.uncommitted.is_empty() {
            self.commit_by = began + COMMIT_DELAY;
        }
        self.uncommitted = take(&mut self.uncommitted).then(step);
        if self.uncommitted.only_reports() && began < self.commit_by { Ok(Commit::Done) } else { self.commit().await }
    }

    /// Commits the collected steps and starts their calls. If the commit fails, the planner undoes the steps.
    async fn commit(&mut self) -> Result<Commit, StoreError> {
        let step = take(&mut self.uncommitted);
        if step.is_empty() {
            return Ok(Commit::Done);
        }
        let drain = step.batches.first().map(|batch| field::display(batch.after.id));
        let began = Instant::now();
        let span = info_span!("commit", drain, calls = step.calls.len());
        let outcome = with_timeout(self.cluster.engine.store.commit(&self.lease, &step.batches))
            .instrument(span.clone())
            .await;
        if let Ok(Commit::Done) = outcome {
            let _parent_of_the_calls = span.enter();
            for call in step.calls {
                self.executor.start(call);
            }
            METRICS.record_commit(&self.cluster.name, &step.batches, began.elapsed());
            step.batches.iter().for_each(log_state_change);
            for kube_event in step.batches.iter().flat_map(kube_events) {
                self.kube_events.publish(kube_event);
            }
        } else {
            self.planner.undo(step, (self.cluster.engine.clock)());
        }
        outcome
    }

    async fn wait_for_work(&mut self) {
        let clock = self.cluster.engine.clock.clone();
        let planner_wake = self.planner.next_wake().map(|time| {
            Instant::now() + domain::duration::Duration::between(clock(), time).as_std().min(POLL_INTERVAL)
        });
        let wake_times = planner_wake.into_iter().chain((!self.uncommitted.is_empty()).then_some(self.commit_by));
        select! {
            biased;
            (call_id, result) = self.executor.result() => self.planner.handle_result(call_id, result, clock()),
            Some(change) = self.changes.recv() => self.planner.observe(change),
            Ok(()) = self.command_notifications.changed() => self.next_poll = Instant::now(),
            () = sleep_until(wake_times.fold(self.next_poll, Instant::min)) => {}
        }
    }

    /// Loads new drains and commands, and any ended drain that a mark in the cluster still names.
    async fn catch_up(&mut self) -> Result<(), StoreError> {
        self.command_notifications.mark_unchanged();
        let store = self.cluster.engine.store.clone();
        self.planner.unload_finished();
        let open = with_timeout(store.open_drains(&self.cluster.name)).await?;
        let version = |id: DrainId| self.planner.drain(id).map_or(0, |drain| drain.version);
        let mut behind: BTreeSet<DrainId> =
            open.iter().filter(|(id, latest)| version(*id) < *latest).map(|(id, _)| *id).collect();
        // Open in memory but closed in the store: our last commit succeeded and its reply was lost.
        let listed: BTreeSet<DrainId> = open.iter().map(|(id, _)| *id).collect();
        behind.extend(self.planner.open_drains().filter(|id| !listed.contains(id)));
        behind.extend(self.drains_to_load());
        for id in &behind - &self.ignored_drains {
            match self.replay(id).await {
                Err(StoreError::Unreadable(cause)) => {
                    error!(drain = %id, cause, "this drain cannot be replayed, and makes no progress");
                    self.planner.unload(id);
                    self.ignored_drains.insert(id);
                }
                other => other?,
            }
        }
        for id in listed {
            self.planner.close_if_idle(id);
        }
        METRICS.record_lease(
            &self.cluster.name,
            LeaseState::Held { watches_healthy: self.planner.snapshot().is_current() },
        );
        self.next_poll = Instant::now() + POLL_INTERVAL;
        Ok(())
    }

    /// The drains that a mark in the cluster names, and that the planner lacks.
    fn drains_to_load(&self) -> impl Iterator<Item = DrainId> {
        let marking = self.planner.snapshot().marking_drains();
        marking.filter(|id| self.planner.drain(*id).is_none() && !self.ignored_drains.contains(id))
    }

    async fn replay(&mut self, id: DrainId) -> Result<(), StoreError> {
        let store = self.cluster.engine.store.clone();
        let known = self.planner.drain(id).map(|drain| drain.version);
        let mut seq = known.unwrap_or_default();
        let mut loading = None;
        loop {
            let events = with_timeout(store.events_after(id, seq)).await?;
            let Some(last) = events.last() else { break };
            seq = last.seq;
            match known {
                Some(_) => self.planner.catch_up(id, &events)?,
                None => loading = Drain::replay(id, loading, &events)?,
            }
        }
        match loading {
            Some(drain) if drain.cluster == self.cluster.name => self.planner.load(drain),
            other if known.is_none() => {
                if other.is_none() {
                    self.planner.note_unknown(id);
                }
                self.ignored_drains.insert(id);
            }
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

/// Waits until the store answers.
async fn load_backoffs(cluster: &ClusterHandle) -> Backoffs {
    let mut has_warned = false;
    loop {
        match with_timeout(cluster.engine.store.backoffs(&cluster.name)).await {
            Ok(backoffs) => return backoffs,
            Err(StoreError::Unreadable(cause)) => {
                warn!(cause, "the capacity backoffs cannot be read, so the worker starts without them");
                return Backoffs::default();
            }
            Err(error) if !has_warned => {
                has_warned = true;
                warn!(%error, "no drain moves until the store answers");
            }
            Err(_) => {}
        }
        sleep(RETRY_DELAY).await;
    }
}

/// Without a timeout, a call on a silently dropped connection would never return.
async fn with_timeout<T>(call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    timeout(STORE_TIMEOUT, call)
        .await
        .unwrap_or_else(|_| Err(StoreError::Unavailable("it did not answer".into())))
}

fn log_state_change(Batch { before, after, .. }: &Batch) {
    if before.state != after.state {
        info!(drain = %after.id, state = %after.state, error = after.error, "the drain's state changed");
    }
}
