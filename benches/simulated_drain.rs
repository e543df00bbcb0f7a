//! Runs the real planner against the in-memory cluster, on a simulated clock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use ebbtide::domain::{
    amount::Amount,
    call::Call,
    drain::{
        Drain, DrainState,
        event::{DrainEvent, Event, Recorded, Requested, Target},
    },
    names::DrainId,
    reconcile::{Batch, Planner, Step},
    request::DrainRequest,
    snapshot::{Change, Kind},
};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use crate::{
    cluster::Cluster,
    objects::{self, Category},
};

pub const CLUSTER: &str = "in-memory";
/// The number of nodes that a server drains at once by default.
pub const NODES_AT_ONCE: u32 = 50;
const ROUND_TRIP: SignedDuration = SignedDuration::from_millis(10);

/// One drain of all nodes, which the caller advances one batch at a time.
pub struct SimulatedDrain {
    cluster: Cluster,
    planner: Planner,
    now: Timestamp,
    pub id: DrainId,
    pub first: Recorded,
    /// How long each step took.
    pub steps: Vec<Duration>,
}

impl SimulatedDrain {
    pub fn of(nodes: usize, at_once: u32) -> Result<Self> {
        Self::in_cluster(Cluster::new(nodes), nodes, at_once)
    }

    pub fn in_cluster(cluster: Cluster, nodes: usize, at_once: u32) -> Result<Self> {
        let (id, now) = (DrainId(Uuid::now_v7()), Timestamp::from_second(Timestamp::now().as_second())?);
        let request = DrainRequest {
            selector: Some("pool=old".parse().map_err(anyhow::Error::msg)?),
            reason: Some("Kubernetes upgrade".into()),
            max_parallel: Some(Amount::Count(at_once)),
            ..DrainRequest::default()
        };
        let target = |number| Target {
            name: objects::node_name(number),
            uid: objects::uid(Category::Node, number),
            topology: None,
        };
        let requested = Requested {
            cluster: CLUSTER.into(),
            request: Arc::new(request.checked()?),
            nodes: (0..nodes).map(target).collect(),
            idempotency: None,
        };
        let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
        let first = Recorded { seq: 1, time: now, actor: "admin".into(), event };
        let mut planner = Planner::default();
        cluster.list(|change| planner.observe(change));
        planner.load(Drain::begin(id, &first)?);
        Ok(Self { cluster, planner, now, id, first, steps: Vec::new() })
    }

    pub fn drain(&self) -> &Drain {
        self.planner.drain(self.id).expect("the drain stays loaded")
    }

    /// Breaks every watch, and steps after each page of the lists, as a worker would.
    pub fn relist(&mut self) {
        for kind in Kind::ALL {
            self.planner.observe(Change::Broken(*kind, "too old a version".into()));
        }
        let (mut delivered, mut calls) = (0_usize, Vec::new());
        self.cluster.list(|change| {
            self.planner.observe(change);
            delivered += 1;
            if delivered.is_multiple_of(500) {
                let began = Instant::now();
                calls.extend(self.planner.step(self.now).calls);
                self.steps.push(began.elapsed());
            }
        });
        self.perform(calls);
    }

    /// Steps until there are at least `events` events, and returns them as one batch. Returns `None` after the drain's
    /// end.
    pub fn batch(&mut self, events: usize) -> Result<Option<Batch>> {
        let mut steps = Step::default();
        while !self.drain().state.has_ended() && steps.batches.first().is_none_or(|batch| batch.events.len() < events) {
            steps = steps.then(self.step()?);
        }
        let joined = steps.batches.pop();
        if joined.is_none() {
            let Drain { state, error, .. } = self.drain();
            ensure!(*state == DrainState::Done && self.cluster.is_drained(), "the drain is {state}: {error:?}");
        }
        Ok(joined)
    }

    fn step(&mut self) -> Result<Step> {
        let began = Instant::now();
        let mut step = self.planner.step(self.now);
        self.steps.push(began.elapsed());
        let soon = self.now + ROUND_TRIP;
        let answered = (!step.calls.is_empty() || self.drain().state.has_ended()).then_some(soon);
        self.perform(std::mem::take(&mut step.calls));
        let wake = [answered, self.cluster.next_due(), self.planner.next_wake()].into_iter().flatten().min();
        self.now = wake.context("the drain is stuck")?.max(soon);
        self.cluster.advance(self.now);
        self.deliver();
        Ok(step)
    }

    fn perform(&mut self, calls: Vec<Call>) {
        for call in calls {
            self.planner.handle_result(call.id, self.cluster.perform(call.action, self.now), self.now);
        }
        self.deliver();
    }

    fn deliver(&mut self) {
        for change in self.cluster.changes.drain(..) {
            self.planner.observe(change);
        }
    }
}
