//! Runs the decisions about one drain, in their order. Each active drain is reconciled in every step.

use jiff::Timestamp;

use crate::{
    blocker::Cause,
    decision::{Decision, DrainContext, Policy, Until, Wait},
    drain::{
        NodeIndex, NodePhase, NodeSet,
        event::{DrainEvent, Event, Warning, WarningCode},
    },
    names::DrainId,
    reconcile::{
        apply::{Effects, Scope},
        blockers::Publisher,
        drain::{late_match, start, stop::Stop},
        loaded::{LoadedDrain, RequeueInputs},
        node::CLEANUP_DEADLINE,
        waits::{POLL, Waits},
        work_queue::WorkQueue,
    },
    snapshot::Snapshot,
};

/// What a drain has to know of the cluster's other drains.
pub struct Neighbours {
    /// How many nodes they are draining.
    pub draining: usize,
    pub deadlocked_with: Option<DrainId>,
}

pub struct DrainReconciler<'a> {
    snapshot: &'a Snapshot,
    policy: &'a Policy,
    effects: &'a mut Effects,
    loaded: &'a mut LoadedDrain,
    neighbours: Neighbours,
    now: Timestamp,
    waits: Waits,
}

impl<'a> DrainReconciler<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        policy: &'a Policy,
        effects: &'a mut Effects,
        loaded: &'a mut LoadedDrain,
        neighbours: Neighbours,
        now: Timestamp,
    ) -> Self {
        Self { snapshot, policy, effects, loaded, neighbours, now, waits: Waits::default() }
    }

    pub fn reconcile(mut self, queue: &mut WorkQueue) {
        self.run(start::report_unreachable_cluster);
        self.run(start::resume_if_asked);
        self.start_nodes(queue);
        if let Some(drain) = self.neighbours.deadlocked_with {
            self.run(|_| Wait::new(Cause::DrainsBlockEachOther { drain }, Until::NodeChanges).into());
        }
        let inputs = RequeueInputs::of(self.loaded.drain());
        if self.loaded.scratch.requeue_inputs.replace(inputs) != Some(inputs) {
            queue.add_all(self.loaded.drain());
        }
        match self.await_cleanup() {
            Some(stop) => self.stop(stop),
            None => self.publish_blockers(),
        }
        self.loaded.scratch.wake = self.waits.requeue.at;
    }

    fn start_nodes(&mut self, queue: &mut WorkQueue) {
        while let Some(index) = start::next_node(self.loaded.drain()) {
            self.run(|ctx| start::start_if_allowed(ctx, index));
            if self.loaded.drain().node(index).phase == NodePhase::Queued {
                return;
            }
            queue.add((self.loaded.drain().id, index));
        }
    }

    /// Returns the pause or the end that is due, once nothing is left to clean up or the time for that has passed.
    fn await_cleanup(&mut self) -> Option<Stop> {
        let Some(stop) = Stop::due(self.loaded.drain()) else {
            self.loaded.scratch.stopping_since = None;
            return None;
        };
        let deadline = *self.loaded.scratch.stopping_since.get_or_insert(self.now) + CLEANUP_DEADLINE;
        if self.now < deadline {
            self.waits.wake_at(deadline);
        }
        // Whatever the deadline says, no call may be in flight once the drain shows as paused or ended.
        let must_wait = self.loaded.calls_in_flight > 0 || stop.awaits_cleanup(&self.context(), deadline);
        (!must_wait).then_some(stop)
    }

    fn stop(&mut self, stop: Stop) {
        self.loaded.scratch.stopping_since = None;
        self.run(|ctx| Decision::nothing().record(stop.leftovers(ctx).map(cleanup_warning)));
        let event = match stop {
            Stop::Pause => DrainEvent::Paused {},
            Stop::End(event) => {
                self.run(|ctx| Decision::nothing().record_all(late_match::warnings(ctx.drain, ctx.snapshot.nodes())));
                for index in self.loaded.drain().set(NodeSet::Blocked).clone() {
                    self.publisher(Some(index)).publish(&[]);
                }
                match event {
                    DrainEvent::Done {} => {
                        late_match::failure(&self.context()).map_or(event, |error| DrainEvent::Failed { error })
                    }
                    _ => event,
                }
            }
        };
        let state = self.loaded.drain().state;
        self.run(|_| Event::Drain(event).into());
        // The next step requeues the nodes for the new state, and adds the blocker of a pause.
        if self.loaded.drain().state != state {
            self.waits.wake_at(self.now);
        }
    }

    fn publish_blockers(&mut self) {
        let blockers = std::mem::take(&mut self.waits.blockers);
        let mut published_at = self.loaded.scratch.published_at;
        if let Some(due) = self.publisher(None).publish_when_due(&blockers, &mut published_at) {
            self.waits.wake_at(due);
        }
        self.loaded.scratch.published_at = published_at;
    }

    fn publisher(&mut self, node: Option<NodeIndex>) -> Publisher<'_> {
        Publisher { effects: self.effects, loaded: self.loaded, snapshot: self.snapshot, node, now: self.now }
    }

    fn context(&self) -> DrainContext<'_> {
        DrainContext {
            snapshot: self.snapshot,
            policy: self.policy,
            drain: self.loaded.drain(),
            draining_elsewhere: self.neighbours.draining,
            now: self.now,
        }
    }

    /// Asks for a decision, and applies it.
    fn run(&mut self, decide: impl FnOnce(&DrainContext<'_>) -> Decision) {
        let Decision { intent, waits } = decide(&self.context());
        match self.effects.apply(intent, Scope::Drain(self.loaded), self.snapshot, self.now) {
            Ok(()) => self.waits.add(waits, None, self.snapshot, self.now),
            Err(_) => self.waits.wake_at(self.now + POLL),
        }
    }
}

fn cleanup_warning(leftovers: &str) -> Event {
    let message = format!("{leftovers} yet; Ebbtide keeps trying");
    Event::Drain(DrainEvent::WarningRaised(Warning { code: WarningCode::CleanupIncomplete, node: None, message }))
}
