//! The planner of one cluster. It takes in what has happened, and reconciles the drains and nodes that this concerns.

mod full_pass;
mod reconciling;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use jiff::Timestamp;

use crate::{
    backoff::Backoffs,
    call::{CallId, CallResult, Verb},
    decision::Policy,
    drain::{
        Drain, ImpossibleHistory, NodeSet,
        event::{Event, Recorded},
    },
    names::{DrainId, NodeName},
    reconcile::{
        apply::Effects,
        deadlock,
        drain::warn_of_late_matches,
        loaded::{DrainScratch, LoadedDrain},
        pending::PendingChanges,
        step::Step,
        successors,
        sweep::Sweep,
        waits::POLL,
        work_queue::WorkQueue,
    },
    snapshot::{Change, Snapshot},
};

/// Its caller commits a [`Step`]'s events before it makes the step's calls, or else undoes the step.
#[derive(Default)]
pub struct Planner {
    policy: Policy,
    snapshot: Snapshot,
    was_current: bool,
    last_step_at: Option<Timestamp>,
    /// The engine has reported an outage since the last step.
    had_outage: bool,
    drains: BTreeMap<DrainId, LoadedDrain>,
    /// The loaded drains that have not ended, oldest first.
    active: BTreeSet<DrainId>,
    /// Loaded since the last step on a current snapshot. An earlier leader may still have calls in flight for them.
    inherited: BTreeSet<DrainId>,
    unknown_drains: BTreeSet<DrainId>,
    /// The drains that wait for each other, and when that is next looked into.
    deadlocks: BTreeMap<DrainId, DrainId>,
    next_deadlock_check: Option<Timestamp>,
    effects: Effects,
    queue: WorkQueue,
    next_sweep: Option<Timestamp>,
    full_pass_at: Option<Timestamp>,
}

impl Planner {
    pub fn new(policy: Policy, snapshot: Snapshot, backoffs: Backoffs) -> Self {
        Self { policy, snapshot, effects: Effects { backoffs, ..Effects::default() }, ..Self::default() }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn drain(&self, id: DrainId) -> Option<&Drain> {
        self.drains.get(&id).map(LoadedDrain::drain)
    }

    pub fn open_drains(&self) -> impl Iterator<Item = DrainId> {
        self.drains
            .values()
            .map(LoadedDrain::drain)
            .filter(|drain| drain.is_open())
            .map(|drain| drain.id)
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        let of_drains = self.active.iter().filter_map(|id| self.drains.get(id)?.scratch.wake);
        // Debits are removed only on a current snapshot.
        let of_ledger = if self.snapshot.is_current() { self.effects.ledger.next_expiry() } else { None };
        of_drains
            .chain(self.queue.next_timer())
            .chain(of_ledger)
            .chain(self.next_sweep)
            .chain(self.next_deadlock_check)
            .min()
    }

    pub fn observe(&mut self, change: Change) {
        self.snapshot.apply(change);
    }

    pub fn load(&mut self, drain: Drain) {
        let id = drain.id;
        self.queue.add_all(&drain);
        self.inherited.insert(id);
        self.drains.insert(id, LoadedDrain::new(drain));
        self.update_active(id);
    }

    /// Folds in events that others have appended.
    pub fn catch_up(&mut self, id: DrainId, events: &[Recorded]) -> Result<(), ImpossibleHistory> {
        let Some(loaded) = self.drains.get_mut(&id) else { return Ok(()) };
        for recorded in events {
            loaded.changes.catch_up(recorded)?;
            if let Event::Drain(event) = &recorded.event {
                self.effects.backoffs.evolve(event);
            }
            match recorded.event.node().and_then(|name| loaded.drain().index_of(name)) {
                Some(index) => self.queue.add((id, index)),
                None => self.queue.add_all(loaded.drain()),
            }
        }
        self.update_active(id);
        Ok(())
    }

    /// For a drain that the store lists as open. If a command left nothing to do, the next step closes it there.
    pub fn close_if_idle(&mut self, id: DrainId) {
        if let Some(loaded) = self.drains.get_mut(&id).filter(|loaded| !loaded.drain().is_open()) {
            loaded.changes.mark_changed();
        }
    }

    /// For a drain that a mark names, and that the store does not have: another installation's, or one lost in a restore.
    pub fn note_unknown(&mut self, id: DrainId) {
        self.unknown_drains.insert(id);
    }

    pub fn unload(&mut self, id: DrainId) {
        self.drains.remove(&id);
        self.active.remove(&id);
    }

    /// Forgets the drains that have ended and left nothing in the cluster. A mark that turns up later names its drain.
    pub fn unload_finished(&mut self) {
        self.drains.retain(|id, loaded| {
            loaded.drain().is_open() || loaded.calls_in_flight > 0 || self.snapshot.has_marks_of(*id)
        });
        if self.active.is_empty() {
            self.effects.ledger.forget_uses();
        }
        if self.drains.is_empty() {
            self.queue = WorkQueue::default();
        }
    }

    pub fn handle_result(&mut self, call: CallId, result: CallResult, now: Timestamp) {
        if matches!(call.verb, Verb::Evict | Verb::Delete | Verb::Detach) {
            self.queue.add_waiting_on(self.effects.ledger.record_result(&call.subject, &result, now));
        }
        let Some((id, index)) = call.node else {
            return self.effects.attempts.record_result(&call.subject, call.verb, result, now);
        };
        if let Some(loaded) = self.drains.get_mut(&id) {
            loaded.calls_in_flight = loaded.calls_in_flight.saturating_sub(1);
            loaded.nodes.entry(index).or_default().record_result(&call, result, now);
            self.queue.add((id, index));
        }
    }

    /// Tells the planner that the engine could not act in the time since the last step.
    pub fn report_outage(&mut self) {
        self.had_outage = true;
    }

    pub fn step(&mut self, now: Timestamp) -> Step {
        let backoffs_before = self.effects.backoffs.clone();
        self.count_outage(now);
        self.enqueue_changes(now);
        self.check_for_deadlocks(now);
        self.reconcile_queue(now);
        self.full_pass_if_due(now);
        let Self { snapshot, drains, unknown_drains, policy, .. } = self;
        let sweep = Sweep { snapshot, drains, unknown_drains, installation: policy.installation };
        self.next_sweep = sweep.run(&mut self.effects, now);
        Step {
            batches: self.drains.values_mut().filter_map(|loaded| loaded.changes.take_batch()).collect(),
            calls: mem::take(&mut self.effects.calls),
            faults: mem::take(&mut self.effects.faults),
            backoffs_before,
        }
    }

    /// Takes back a step that could not be committed. The results of earlier calls are kept.
    pub fn undo(&mut self, step: Step, now: Timestamp) {
        self.effects.backoffs = step.backoffs_before;
        for call in step.calls {
            self.handle_result(call.id, CallResult::NotSent, now);
        }
        for batch in step.batches {
            let id = batch.before.id;
            self.queue.add_all(&batch.before);
            if let Some(loaded) = self.drains.get_mut(&id) {
                loaded.changes = PendingChanges::new(batch.before);
                loaded.scratch = DrainScratch::default();
            }
            self.update_active(id);
        }
    }

    fn active_drains(&self) -> impl Iterator<Item = &Drain> {
        self.active.iter().filter_map(|id| self.drain(*id))
    }

    /// A drain that becomes active or ends may take a node from another drain, or give one back.
    fn update_active(&mut self, id: DrainId) {
        let Some(drain) = self.drains.get(&id).map(LoadedDrain::drain) else { return };
        let changed = if drain.state.has_ended() { self.active.remove(&id) } else { self.active.insert(id) };
        if changed {
            for index in drain.indexes() {
                enqueue_in_all_drains(&mut self.queue, &self.drains, &drain.node(index).target.name);
            }
        }
    }

    fn count_outage(&mut self, now: Timestamp) {
        let last_step_at = self.last_step_at.replace(now);
        let had_outage = mem::take(&mut self.had_outage) || !self.was_current;
        for (id, loaded) in &mut self.drains {
            if self.inherited.contains(id) {
                // The history does not say for how long the drain had no leader.
                loaded.add_outage(None, now);
            } else if had_outage {
                loaded.add_outage(last_step_at, now);
            }
        }
    }

    /// Queues every node that the changes since the last step, or the time, may concern.
    fn enqueue_changes(&mut self, now: Timestamp) {
        let touched = self.snapshot.take_touched();
        for name in &touched.nodes {
            self.count_successors(name);
            enqueue_in_all_drains(&mut self.queue, &self.drains, name);
        }
        for id in &self.active {
            if let Some(loaded) = self.drains.get_mut(id) {
                let nodes = touched.nodes.iter().filter_map(|name| self.snapshot.node_named(name));
                warn_of_late_matches(nodes, loaded, &mut self.effects, &self.snapshot, now);
            }
        }
        self.queue.add_waiting_on(touched.groups);
        self.queue.enqueue_due(now);
        let is_current = self.snapshot.is_current();
        let was_current = mem::replace(&mut self.was_current, is_current);
        for drain in self.drains.values().map(LoadedDrain::drain) {
            if was_current != is_current {
                self.queue.add_all(drain);
            } else if touched.affects_all_nodes {
                for index in drain.set(NodeSet::Draining) {
                    self.queue.add((drain.id, *index));
                }
            }
        }
        if is_current {
            self.debit_inherited(now);
            self.queue.add_waiting_on(self.effects.ledger.remove_obsolete(&self.snapshot, now));
        }
    }

    fn count_successors(&mut self, node: &NodeName) {
        let found = successors::on_node(&self.snapshot, &self.drains, node);
        self.queue.add_waiting_on(self.effects.ledger.successors.set(node, found));
    }

    /// This looks at every node of the cluster, so it is not done in every step.
    fn check_for_deadlocks(&mut self, now: Timestamp) {
        if self.active.len() < 2 {
            self.deadlocks.clear();
            self.next_deadlock_check = None;
        } else if self.next_deadlock_check.is_none_or(|time| time <= now) {
            self.deadlocks = deadlock::find(&self.snapshot, self.active_drains());
            self.next_deadlock_check = Some(now + POLL);
        }
    }

    fn debit_inherited(&mut self, now: Timestamp) {
        for loaded in mem::take(&mut self.inherited).iter().filter_map(|id| self.drains.get(id)) {
            self.effects.ledger.inherit(&self.snapshot, loaded.drain(), now);
        }
    }
}

fn enqueue_in_all_drains(queue: &mut WorkQueue, drains: &BTreeMap<DrainId, LoadedDrain>, node: &NodeName) {
    for (id, loaded) in drains {
        if let Some(index) = loaded.drain().index_of(node) {
            queue.add((*id, index));
        }
    }
}
