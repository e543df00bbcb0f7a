//! Turns state, observation and time into events, calls and the next wake-up.
//!
//! The planner is level-triggered: a visit to a node works out afresh what it needs, so recovery is the same code as
//! normal running. Only the nodes that something has touched are visited, so a step's cost does not grow with the
//! cluster. Its caller commits a [`Step`]'s events before making its calls, or else hands the step back.

mod attempts;
mod clock;
mod ending;
mod evict;
mod finish;
mod force;
mod pending;
mod phases;
mod records;
mod replace;
mod reserve;
mod schedule;
mod step;
mod sweep;
mod visit;
mod work_queue;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub use pending::Batch;
use pending::PendingChanges;
use schedule::DrainScratch;
pub use step::Step;
use sweep::Sweeper;
use visit::{NodeScratch, Visit};
use work_queue::{NodeKey, WorkQueue};

use crate::{
    call::{Call, CallId, CallResult, Verb},
    capacity::Backoffs,
    drain::{
        Drain, ImpossibleHistory, NodeIndex, NodePhase, NodeSet,
        event::{Event, Recorded},
    },
    ledger::Ledger,
    names::{DrainId, Name},
    snapshot::{Change, Snapshot},
};

/// The server's settings that bear on planning.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The names of `emptyDir` volumes that hold nothing worth keeping.
    pub scratch_volumes: Vec<Name>,
    /// The most placeholders in one cluster.
    pub most_placeholders: usize,
    /// The most nodes being drained in one cluster, across all drains.
    pub most_draining: usize,
}

impl Default for Policy {
    fn default() -> Self {
        let istio = ["istio-envoy", "istio-data", "workload-socket", "credential-socket", "workload-certs"];
        Self { scratch_volumes: istio.map(Name::from).into(), most_placeholders: 500, most_draining: 50 }
    }
}

/// A loaded drain, with what the planner remembers of it. None of that memory is needed after a crash.
struct Run {
    journal: PendingChanges,
    memos: BTreeMap<NodeIndex, NodeScratch>,
    calls_in_flight: usize,
    mood: Option<DrainScratch>,
}

impl Run {
    fn drain(&self) -> &Drain {
        self.journal.drain()
    }
}

#[derive(Default)]
pub struct Planner {
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    backoffs: Backoffs,
    sweeper: Sweeper,
    runs: BTreeMap<DrainId, Run>,
    /// The loaded drains that have not ended, oldest first.
    active: BTreeSet<DrainId>,
    /// Loaded since the last step on a current observation: an earlier leader may have requests under way for them.
    inherited: BTreeSet<DrainId>,
    queue: WorkQueue,
    was_current: bool,
}

impl Planner {
    pub fn new(policy: Policy, snapshot: Snapshot, backoffs: Backoffs) -> Self {
        Self { policy, snapshot, backoffs, ..Self::default() }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn drain(&self, id: DrainId) -> Option<&Drain> {
        self.runs.get(&id).map(Run::drain)
    }

    pub fn open_drains(&self) -> impl Iterator<Item = DrainId> {
        self.runs.values().map(Run::drain).filter(|drain| drain.is_open()).map(|drain| drain.id)
    }

    pub fn observe(&mut self, change: Change) {
        self.snapshot.apply(change);
    }

    pub fn load(&mut self, drain: Drain) {
        let id = drain.id;
        self.queue.add_all(&drain);
        self.inherited.insert(id);
        self.runs.insert(
            id,
            Run { journal: PendingChanges::new(drain), memos: BTreeMap::new(), calls_in_flight: 0, mood: None },
        );
        self.file(id);
    }

    /// Folds in events that others have appended.
    pub fn catch_up(&mut self, id: DrainId, events: &[Recorded]) -> Result<(), ImpossibleHistory> {
        let Some(run) = self.runs.get_mut(&id) else { return Ok(()) };
        for recorded in events {
            run.journal.follow(recorded)?;
            if let Event::Drain(event) = &recorded.event {
                self.backoffs.evolve(event);
            }
            match recorded.event.node().and_then(|name| run.drain().index_of(name)) {
                Some(index) => self.queue.add((id, index)),
                None => self.queue.add_all(run.drain()),
            }
        }
        self.file(id);
        Ok(())
    }

    /// For a drain that the store lists as open: an order that left nothing to do must not keep it so.
    pub fn close_if_idle(&mut self, id: DrainId) {
        if let Some(run) = self.runs.get_mut(&id).filter(|run| !run.drain().is_open()) {
            run.journal.touch();
            self.queue.add((id, 0));
        }
    }

    pub fn unload(&mut self, id: DrainId) {
        self.runs.remove(&id);
        self.active.remove(&id);
    }

    /// Forgets the drains that have ended and left nothing in the cluster. A mark that turns up later names its drain.
    pub fn unload_finished(&mut self) {
        self.runs
            .retain(|id, run| run.drain().is_open() || run.calls_in_flight > 0 || self.snapshot.has_marks_of(*id));
        if self.active.is_empty() {
            self.ledger.forget_uses();
        }
        if self.runs.is_empty() {
            self.queue = WorkQueue::default();
        }
    }

    pub fn handle_result(&mut self, call_id: CallId, result: CallResult, now: Timestamp) {
        if matches!(call_id.verb, Verb::Evict | Verb::Delete | Verb::Detach) {
            self.queue.add_waiting_on(self.ledger.record_result(&call_id.subject, &result, now));
        }
        let Some((id, index)) = call_id.place else {
            return self.sweeper.attempts.answered(&call_id.subject, call_id.verb, result, now);
        };
        if let Some(run) = self.runs.get_mut(&id) {
            run.calls_in_flight = run.calls_in_flight.saturating_sub(1);
            run.memos.entry(index).or_default().answered(&call_id, result, now);
            self.queue.add((id, index));
        }
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        let of_drains = self.active.iter().filter_map(|id| self.runs.get(id)?.mood.as_ref()?.wake);
        of_drains
            .chain(self.queue.next_alarm())
            .chain(self.ledger.next_lapse().filter(|_| self.snapshot.is_current()))
            .chain(self.sweeper.wake)
            .min()
    }

    pub fn step(&mut self, now: Timestamp) -> Step {
        self.take_in(now);
        let (mut calls, backoffs_before) = (Vec::new(), self.backoffs.clone());
        let mut visited = self.active.clone();
        self.schedule_all(now);
        while !self.queue.is_empty() {
            let mut due = self.queue.take();
            // Whoever is visited first gets the allowance, and that should be the longest-cordoned node.
            due.sort_by_key(|(id, index)| {
                self.drain(*id).map(|drain| drain.node(*index).started_at.unwrap_or(Timestamp::MAX))
            });
            for place in due {
                self.visit(place, now, &mut calls);
                visited.insert(place.0);
            }
            self.schedule_all(now);
        }
        self.sweep(now, &mut calls);
        let batches = visited.iter().filter_map(|id| self.runs.get_mut(id)?.journal.take_batch()).collect();
        Step { batches, calls, backoffs_before }
    }

    /// Takes back a step that could not be committed.
    pub fn undo(&mut self, step: Step, now: Timestamp) {
        self.backoffs = step.backoffs_before;
        for call in step.calls {
            self.handle_result(call.id, CallResult::NotSent, now);
        }
        for batch in step.batches {
            let id = batch.before.id;
            self.queue.add_all(&batch.before);
            if let Some(run) = self.runs.get_mut(&id) {
                (run.journal, run.mood) = (PendingChanges::new(batch.before), None);
            }
            self.file(id);
        }
    }

    /// Keeps `active` true. A drain that comes or goes there may take a node from another one, or give it back.
    fn file(&mut self, id: DrainId) {
        let Some(drain) = self.drain(id).cloned() else { return };
        let changed = if drain.state.has_ended() { self.active.remove(&id) } else { self.active.insert(id) };
        if changed {
            drain.indexes().for_each(|index| self.add_node(&drain.node(index).target.name));
        }
    }

    fn add_node(&mut self, name: &str) {
        for (id, run) in &self.runs {
            if let Some(index) = run.drain().index_of(name) {
                self.queue.add((*id, index));
            }
        }
    }

    /// Puts every node on the agenda that the changes since the last step, or the time, may concern.
    fn take_in(&mut self, now: Timestamp) {
        let touched = self.snapshot.take_touched();
        touched.nodes.iter().for_each(|name| self.add_node(name));
        for id in &self.active {
            let Some(run) = self.runs.get_mut(id).filter(|run| run.drain().request.selector.is_some()) else {
                continue;
            };
            touched
                .nodes
                .iter()
                .filter_map(|name| self.snapshot.node_named(name))
                .for_each(|node| run.note_late_match(node, now));
        }
        self.queue.add_waiting_on(touched.groups);
        self.queue.enqueue_due(now);
        let current = self.snapshot.is_current();
        if std::mem::replace(&mut self.was_current, current) != current {
            self.runs.values().for_each(|run| self.queue.add_all(run.drain()));
        } else if touched.surroundings {
            for drain in self.active.iter().filter_map(|id| self.runs.get(id)).map(Run::drain) {
                drain.set(NodeSet::Draining).iter().for_each(|index| self.queue.add((drain.id, *index)));
            }
        }
        if current {
            self.debit_inherited(now);
            self.queue.add_waiting_on(self.ledger.reconcile(&self.snapshot, now));
        }
    }

    fn debit_inherited(&mut self, now: Timestamp) {
        for drain in std::mem::take(&mut self.inherited)
            .iter()
            .filter_map(|id| self.runs.get(id))
            .map(Run::drain)
        {
            let records = drain.set(NodeSet::Draining).iter().flat_map(|index| drain.node(*index).pods.values());
            for pod in records
                .filter(|record| record.was_asked())
                .filter_map(|it| self.snapshot.pod(&it.pod.uid))
            {
                // Under a budget the API server keeps count, so only the other rules need this.
                if self.snapshot.budgets_of(pod).next().is_none() {
                    self.ledger.debit_in_doubt(&self.snapshot, pod, now);
                }
            }
        }
    }

    /// The later drain that has a right to the node at `place`, if there is one.
    fn successor(&self, (id, index): NodeKey) -> Option<DrainId> {
        let drain = self.drain(id)?;
        let target = &drain.node(index).target;
        let holds = |other: &DrainId| {
            let theirs = self.drain(*other).and_then(|other| Some(other.node(other.index_of(&target.name)?)));
            theirs.is_some_and(|theirs| theirs.target.uid == target.uid && theirs.is_held())
        };
        self.active
            .iter()
            .rev()
            .copied()
            .filter(|other| *other > id || drain.state.has_ended())
            .find(holds)
    }

    fn visit(&mut self, place @ (id, index): NodeKey, now: Timestamp, calls: &mut Vec<Call>) {
        let successor = self.successor(place);
        let others = self.active.iter().filter(|other| **other != id).filter_map(|other| self.drain(*other));
        let placeholder_room = self.policy.most_placeholders.saturating_sub(others.map(|it| it.placeholders).sum());
        let Some(run) = self.runs.get_mut(&id) else { return };
        let calls_before = calls.len();
        let outlook = Visit {
            request: run.drain().request.clone(),
            journal: &mut run.journal,
            memo: run.memos.entry(index).or_default(),
            snapshot: &self.snapshot,
            ledger: &mut self.ledger,
            backoffs: &mut self.backoffs,
            placeholder_room,
            policy: &self.policy,
            calls,
            index,
            successor,
            now,
            outlook: Default::default(),
        }
        .run();
        run.calls_in_flight += calls.len() - calls_before;
        // A drain may have thousands of nodes that are done, and their memos serve nothing.
        let node = run.drain().node(index);
        let is_at_rest = node.phase == NodePhase::Done && node.ending.is_none() && outlook.wake.is_none();
        if is_at_rest
            && run
                .memos
                .get(&index)
                .is_some_and(|memo| memo.waits.is_empty() && !memo.attempts.any_in_flight())
        {
            run.memos.remove(&index);
        }
        self.queue.plan(place, outlook.groups, outlook.wake);
    }
}

#[cfg(test)]
mod tests;
