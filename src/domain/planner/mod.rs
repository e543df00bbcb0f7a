//! Turns state, observation and time into events, calls and the next wake-up.
//!
//! The planner is level-triggered: a visit to a node works out afresh what it needs, so recovery is the same code as
//! normal running. Only the nodes that something has touched are visited, so a step's cost does not grow with the
//! cluster. Its caller commits a [`Step`]'s events before making its calls, or else hands the step back.

mod agenda;
mod attempts;
mod clock;
mod ending;
mod evict;
mod finish;
mod force;
mod journal;
mod phases;
mod records;
mod replace;
mod reserve;
mod schedule;
mod step;
mod sweep;
mod visit;

use std::collections::{BTreeMap, BTreeSet};

use agenda::{Agenda, Place};
use jiff::Timestamp;
pub use journal::Batch;
use journal::Journal;
use schedule::Mood;
pub use step::Step;
use sweep::Sweeper;
use visit::{Memo, Visit};

use super::{
    call::{Answer, Call, Ticket, Verb},
    capacity::Backoffs,
    cluster::{Change, Observation},
    drain::{Drain, ImpossibleHistory, NodePhase, NodeSet, Slot},
    event::{Event, Recorded},
    ledger::Ledger,
    names::{DrainId, Name},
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
    journal: Journal,
    memos: BTreeMap<Slot, Memo>,
    calls_in_flight: usize,
    mood: Option<Mood>,
}

impl Run {
    fn drain(&self) -> &Drain {
        self.journal.drain()
    }
}

#[derive(Default)]
pub struct Planner {
    policy: Policy,
    seen: Observation,
    ledger: Ledger,
    backoffs: Backoffs,
    sweeper: Sweeper,
    runs: BTreeMap<DrainId, Run>,
    /// The loaded drains that have not ended, oldest first.
    active: BTreeSet<DrainId>,
    /// Loaded since the last step on a current observation: an earlier leader may have requests under way for them.
    inherited: BTreeSet<DrainId>,
    agenda: Agenda,
    was_current: bool,
}

impl Planner {
    pub fn new(policy: Policy, seen: Observation, backoffs: Backoffs) -> Self {
        Self { policy, seen, backoffs, ..Self::default() }
    }

    pub fn seen(&self) -> &Observation {
        &self.seen
    }

    pub fn drain(&self, id: DrainId) -> Option<&Drain> {
        self.runs.get(&id).map(Run::drain)
    }

    pub fn open_drains(&self) -> impl Iterator<Item = DrainId> {
        self.runs.values().map(Run::drain).filter(|drain| drain.is_open()).map(|drain| drain.id)
    }

    pub fn observe(&mut self, change: Change) {
        self.seen.apply(change);
    }

    pub fn load(&mut self, drain: Drain) {
        let id = drain.id;
        self.agenda.add_all(&drain);
        self.inherited.insert(id);
        self.runs
            .insert(id, Run { journal: Journal::new(drain), memos: BTreeMap::new(), calls_in_flight: 0, mood: None });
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
            match recorded.event.node().and_then(|name| run.drain().slot(name)) {
                Some(slot) => self.agenda.add((id, slot)),
                None => self.agenda.add_all(run.drain()),
            }
        }
        self.file(id);
        Ok(())
    }

    /// For a drain that the store lists as open: an order that left nothing to do must not keep it so.
    pub fn close_if_idle(&mut self, id: DrainId) {
        if let Some(run) = self.runs.get_mut(&id).filter(|run| !run.drain().is_open()) {
            run.journal.touch();
            self.agenda.add((id, 0));
        }
    }

    pub fn unload(&mut self, id: DrainId) {
        self.runs.remove(&id);
        self.active.remove(&id);
    }

    /// Forgets the drains that have ended and left nothing in the cluster. A mark that turns up later names its drain.
    pub fn unload_finished(&mut self) {
        self.runs.retain(|id, run| run.drain().is_open() || run.calls_in_flight > 0 || self.seen.bears_marks_of(*id));
        if self.active.is_empty() {
            self.ledger.forget_uses();
        }
        if self.runs.is_empty() {
            self.agenda = Agenda::default();
        }
    }

    pub fn answer(&mut self, ticket: Ticket, answer: Answer, now: Timestamp) {
        if matches!(ticket.verb, Verb::Evict | Verb::Delete | Verb::Detach) {
            self.agenda.add_waiting_on(self.ledger.settle(&ticket.subject, &answer, now));
        }
        let Some((id, slot)) = ticket.place else {
            return self.sweeper.attempts.answered(&ticket.subject, ticket.verb, answer, now);
        };
        if let Some(run) = self.runs.get_mut(&id) {
            run.calls_in_flight = run.calls_in_flight.saturating_sub(1);
            run.memos.entry(slot).or_default().answered(&ticket, answer, now);
            self.agenda.add((id, slot));
        }
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        let of_drains = self.active.iter().filter_map(|id| self.runs.get(id)?.mood.as_ref()?.wake);
        of_drains
            .chain(self.agenda.next_alarm())
            .chain(self.ledger.next_lapse().filter(|_| self.seen.is_current()))
            .chain(self.sweeper.wake)
            .min()
    }

    pub fn step(&mut self, now: Timestamp) -> Step {
        self.take_in(now);
        let (mut calls, backoffs_before) = (Vec::new(), self.backoffs.clone());
        let mut visited = self.active.clone();
        self.schedule_all(now);
        while !self.agenda.is_empty() {
            let mut due = self.agenda.take();
            // Whoever is visited first gets the allowance, and that should be the longest-cordoned node.
            due.sort_by_key(|(id, slot)| {
                self.drain(*id).map(|drain| drain.node(*slot).started_at.unwrap_or(Timestamp::MAX))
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
            self.answer(call.ticket, Answer::NotSent, now);
        }
        for batch in step.batches {
            let id = batch.before.id;
            self.agenda.add_all(&batch.before);
            if let Some(run) = self.runs.get_mut(&id) {
                (run.journal, run.mood) = (Journal::new(batch.before), None);
            }
            self.file(id);
        }
    }

    /// Keeps `active` true. A drain that comes or goes there may take a node from another one, or give it back.
    fn file(&mut self, id: DrainId) {
        let Some(drain) = self.drain(id).cloned() else { return };
        let changed = if drain.state.has_ended() { self.active.remove(&id) } else { self.active.insert(id) };
        if changed {
            drain.slots().for_each(|slot| self.add_node(&drain.node(slot).target.name));
        }
    }

    fn add_node(&mut self, name: &str) {
        for (id, run) in &self.runs {
            if let Some(slot) = run.drain().slot(name) {
                self.agenda.add((*id, slot));
            }
        }
    }

    /// Puts every node on the agenda that the changes since the last step, or the time, may concern.
    fn take_in(&mut self, now: Timestamp) {
        let touched = self.seen.take_touched();
        touched.nodes.iter().for_each(|name| self.add_node(name));
        for id in &self.active {
            let Some(run) = self.runs.get_mut(id).filter(|run| run.drain().request.selector.is_some()) else {
                continue;
            };
            touched
                .nodes
                .iter()
                .filter_map(|name| self.seen.node_named(name))
                .for_each(|node| run.note_late_match(node, now));
        }
        self.agenda.add_waiting_on(touched.groups);
        self.agenda.ring_alarms(now);
        let current = self.seen.is_current();
        if std::mem::replace(&mut self.was_current, current) != current {
            self.runs.values().for_each(|run| self.agenda.add_all(run.drain()));
        } else if touched.surroundings {
            for drain in self.active.iter().filter_map(|id| self.runs.get(id)).map(Run::drain) {
                drain.set(NodeSet::Draining).iter().for_each(|slot| self.agenda.add((drain.id, *slot)));
            }
        }
        if current {
            self.debit_inherited(now);
            self.agenda.add_waiting_on(self.ledger.reconcile(&self.seen, now));
        }
    }

    fn debit_inherited(&mut self, now: Timestamp) {
        for drain in std::mem::take(&mut self.inherited).iter().filter_map(|id| self.runs.get(id)).map(Run::drain) {
            let records = drain.set(NodeSet::Draining).iter().flat_map(|slot| drain.node(*slot).pods.values());
            for pod in records.filter(|record| record.was_asked()).filter_map(|it| self.seen.pod(&it.pod.uid)) {
                // Under a budget the API server keeps count, so only the other rules need this.
                if self.seen.budgets_of(pod).next().is_none() {
                    self.ledger.debit_in_doubt(&self.seen, pod, now);
                }
            }
        }
    }

    /// The later drain that has a right to the node at `place`, if there is one.
    fn successor(&self, (id, slot): Place) -> Option<DrainId> {
        let drain = self.drain(id)?;
        let target = &drain.node(slot).target;
        let holds = |other: &DrainId| {
            let theirs = self.drain(*other).and_then(|other| Some(other.node(other.slot(&target.name)?)));
            theirs.is_some_and(|theirs| theirs.target.uid == target.uid && theirs.phase.is_held())
        };
        self.active.iter().rev().copied().filter(|other| *other > id || drain.state.has_ended()).find(holds)
    }

    fn visit(&mut self, place @ (id, slot): Place, now: Timestamp, calls: &mut Vec<Call>) {
        let successor = self.successor(place);
        let others = self.active.iter().filter(|other| **other != id).filter_map(|other| self.drain(*other));
        let placeholder_room = self.policy.most_placeholders.saturating_sub(others.map(|it| it.placeholders).sum());
        let Some(run) = self.runs.get_mut(&id) else { return };
        let calls_before = calls.len();
        let outlook = Visit {
            request: run.drain().request.clone(),
            journal: &mut run.journal,
            memo: run.memos.entry(slot).or_default(),
            seen: &self.seen,
            ledger: &mut self.ledger,
            backoffs: &mut self.backoffs,
            placeholder_room,
            policy: &self.policy,
            calls,
            slot,
            successor,
            now,
            outlook: Default::default(),
        }
        .run();
        run.calls_in_flight += calls.len() - calls_before;
        // A drain may have thousands of nodes that are done, and their memos serve nothing.
        let node = run.drain().node(slot);
        let is_at_rest = node.phase == NodePhase::Done && node.ending.is_none() && outlook.wake.is_none();
        if is_at_rest
            && run.memos.get(&slot).is_some_and(|memo| memo.waits.is_empty() && !memo.attempts.any_in_flight())
        {
            run.memos.remove(&slot);
        }
        self.agenda.plan(place, outlook.groups, outlook.wake);
    }
}
