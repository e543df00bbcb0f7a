//! Plays the engine's part: feeds the planner, commits its events, makes its calls and keeps the time.

use std::{fmt, mem};

use jiff::Timestamp;
use uuid::Uuid;

use super::{CallKind, DrainState, NodePhase, Scenario, at, cluster::Objects, seconds};
use crate::{
    backoff::Backoffs,
    call::{Action, Call, CallResult},
    drain::{
        Drain,
        event::{Event, Recorded},
    },
    duration::Duration,
    names::{DrainId, InstallationId},
    reconcile::{Planner, Step},
    snapshot::{Change, Kind, Snapshot},
};

const MOST_STEPS_AT_ONE_TIME: usize = 1000;
const LONGEST_RUN_SECONDS: f64 = 4.0 * 3600.0;

/// What becomes of the calls of one kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// The cluster carries the call out. This is the default.
    Normal,
    /// The call stays in flight until the test sets another reply.
    Stall,
    /// The call changes nothing, and gets this error.
    Refuse(&'static str),
    /// The call changes nothing, and gets an error that may pass.
    Fail(&'static str),
    /// The call never arrives, and Ebbtide cannot tell.
    LoseRequest,
    /// The call takes effect, and Ebbtide cannot tell.
    LoseResponse,
}

pub struct SentCall {
    pub time: Timestamp,
    pub action: Action,
}

impl Scenario {
    /// Moves the clock forward, through every wake-up of the planner and every start or stop of a pod.
    pub fn wait(&mut self, seconds: impl Into<f64>) {
        let end = at(self.now() + seconds.into());
        while self.cluster.now < end {
            self.advance(end);
        }
    }

    /// Moves the clock until the drain is in `state`, and returns that time.
    #[track_caller]
    pub fn run_until(&mut self, state: DrainState) -> f64 {
        self.run_while(|scene| scene.state() != state && !scene.state().has_ended());
        assert_eq!(self.state(), state, "error: {:?}, blockers: {:?}", self.current().error, self.blockers());
        self.now()
    }

    /// Moves the clock until the node is in `phase`, and returns that time.
    #[track_caller]
    pub fn run_until_phase(&mut self, node: &str, phase: NodePhase) -> f64 {
        self.run_while(|scene| scene.phase(node) != phase);
        assert_eq!(self.phase(node), phase);
        self.now()
    }

    fn run_while(&mut self, goes_on: impl Fn(&Self) -> bool) {
        let end = at(self.now() + LONGEST_RUN_SECONDS);
        while goes_on(self) && self.cluster.now < end {
            self.advance(end);
        }
    }

    fn advance(&mut self, limit: Timestamp) {
        self.cluster.now = [self.next_wake(), self.cluster.next_due()].into_iter().flatten().fold(limit, Ord::min);
        self.cluster.run_controllers();
        self.react();
    }

    /// Sets what becomes of these calls from now on, including those in flight.
    pub fn reply(&mut self, kind: CallKind, reply: Reply) {
        self.replies.insert(kind, reply);
        self.react();
    }

    /// Lets the cluster carry out the oldest stalled call of this kind. Later calls still stall.
    pub fn answer_next(&mut self, kind: CallKind) {
        let position = self.unanswered.iter().position(|call| CallKind::of(&call.action).0 == kind);
        let call = self.unanswered.remove(position.expect("no such call is in flight"));
        let result = self.cluster.perform(call.action.clone());
        self.answer(call, result);
        self.step();
        self.react();
    }

    /// Holds back what the watches would report, without breaking them.
    pub fn delay_watches(&mut self) {
        self.watches_lag = true;
    }

    pub fn break_watches(&mut self, error: &str) {
        self.watches_lag = true;
        self.observe(Kind::ALL.iter().map(|kind| Change::Broken(*kind, error.into())));
        self.react();
    }

    /// Ends [`Self::delay_watches`] or [`Self::break_watches`].
    pub fn restore_watches(&mut self) {
        self.watches_lag = false;
        let changes = self.take_changes();
        self.observe(changes.into_iter().chain(Kind::ALL.iter().copied().map(Change::Watching)));
        self.react();
    }

    /// Kills the server. Its calls in flight never arrive.
    pub fn kill_server(&mut self) {
        self.log(format_args!("the server is killed"));
        self.planner = None;
        self.unanswered.clear();
    }

    /// Starts a new planner, which knows only the stored events and the cluster.
    pub fn start_server(&mut self) {
        let mut backoffs = Backoffs::default();
        let mut events: Vec<&Recorded> = self.store.values().flat_map(|stored| &stored.events).collect();
        events.sort_by_key(|recorded| recorded.time);
        for recorded in events {
            if let Event::Drain(event) = &recorded.event {
                backoffs.evolve(event);
            }
        }
        self.planner = Some(Planner::new(self.policy.clone(), Snapshot::default(), backoffs));
        self.watched = Objects::new();
        let open: Vec<DrainId> = self
            .store
            .values()
            .filter(|stored| stored.state.is_open())
            .map(|stored| stored.state.id)
            .collect();
        self.load(open);
        self.restore_watches();
    }

    pub fn restart_server(&mut self) {
        self.kill_server();
        self.start_server();
    }

    /// Starts the server on a backup that has no drain.
    pub fn restore_empty_backup(&mut self) {
        self.store.clear();
        self.restart_server();
    }

    /// Starts a server of another installation in this one's place.
    pub fn switch_installation(&mut self) {
        self.policy.installation = InstallationId(Uuid::max());
        // Its drains need ids of their own.
        self.first_id += 100;
        self.restore_empty_backup();
    }

    /// The cluster's timestamps are from now on taken to trail the server's clock by this much.
    pub fn set_clock_lead(&mut self, seconds: i64) {
        self.observe([Change::ClockLead(Duration::seconds(seconds))]);
        self.react();
    }

    /// The planner itself, for a test that has to make single steps.
    pub fn into_planner(self) -> Planner {
        self.planner.expect("the server is down")
    }

    /// The cluster as it is now, which the planner may not have seen yet.
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let objects = self.cluster.objects().into_values().map(|(kind, object)| Change::Put(kind, object));
        for change in objects.chain(Kind::ALL.iter().copied().map(Change::Watching)) {
            snapshot.apply(change);
        }
        snapshot
    }

    /// Tells the planner that a caller has created `drain`, or appended `events` to it.
    pub(super) fn notify(&mut self, drain: DrainId, events: &[Recorded]) {
        let Some(planner) = &mut self.planner else { return };
        planner.catch_up(drain, events).unwrap();
        self.load([drain]);
        self.step();
        self.react();
    }

    /// Replays and loads those of `drains` that the planner lacks.
    fn load(&mut self, drains: impl IntoIterator<Item = DrainId>) {
        let Some(planner) = &mut self.planner else { return };
        for id in drains {
            match (planner.drain(id), self.store.get(&id)) {
                (None, Some(stored)) => planner.load(Drain::replay(id, None, &stored.events).unwrap().unwrap()),
                (None, None) => planner.note_unknown(id),
                (Some(_), _) => {}
            }
        }
    }

    /// Steps the planner until nothing more happens at this time. A call's result arrives before its watch event.
    pub(super) fn react(&mut self) {
        if self.planner.is_none() {
            return;
        }
        for _ in 0..MOST_STEPS_AT_ONE_TIME {
            if self.answer_calls() {
                self.step();
                continue;
            }
            let changes = self.take_changes();
            if !changes.is_empty() {
                self.observe(changes);
            } else if self.next_wake().is_some_and(|wake| wake <= self.cluster.now) {
                self.step();
            } else {
                return;
            }
        }
        panic!("the planner never comes to rest");
    }

    fn next_wake(&self) -> Option<Timestamp> {
        self.planner.as_ref()?.next_wake()
    }

    fn take_changes(&mut self) -> Vec<Change> {
        if self.watches_lag {
            return Vec::new();
        }
        let before = mem::replace(&mut self.watched, self.cluster.objects());
        let removed = before.keys().filter(|uid| !self.watched.contains_key(*uid)).cloned().map(Change::Removed);
        let changed = self.watched.iter().filter(|(uid, entry)| before.get(*uid) != Some(entry));
        removed
            .chain(changed.map(|(_, (kind, object))| Change::Put(*kind, object.clone())))
            .collect()
    }

    fn observe(&mut self, changes: impl IntoIterator<Item = Change>) {
        let Some(planner) = &mut self.planner else { return };
        for change in changes {
            planner.observe(change);
        }
        let marking: Vec<DrainId> = planner.snapshot().marking_drains().collect();
        self.load(marking);
        self.step();
    }

    fn step(&mut self) {
        let Some(planner) = &mut self.planner else { return };
        let Step { batches, calls, faults, .. } = planner.step(self.cluster.now);
        assert!(faults.is_empty(), "{faults:?}");
        planner.unload_finished();
        for batch in batches {
            for recorded in &batch.events {
                self.log(format_args!("{:?}", recorded.event));
            }
            let stored = self.store.get_mut(&batch.after.id).unwrap();
            stored.events.extend(batch.events);
            stored.state = batch.after;
        }
        for call in calls {
            self.sent.push(SentCall { time: self.cluster.now, action: call.action.clone() });
            self.unanswered.push(call);
        }
    }

    /// Answers every call that is not stalled, and returns whether there was any.
    fn answer_calls(&mut self) -> bool {
        let mut answered = false;
        for call in mem::take(&mut self.unanswered) {
            match self.result_of(&call) {
                Some(result) => {
                    self.answer(call, result);
                    answered = true;
                }
                None => self.unanswered.push(call),
            }
        }
        answered
    }

    fn answer(&mut self, call: Call, result: CallResult) {
        self.log(format_args!("call {:?}: {result}", CallKind::of(&call.action)));
        self.planner.as_mut().unwrap().handle_result(call.id, result, self.cluster.now);
    }

    fn result_of(&mut self, call: &Call) -> Option<CallResult> {
        let lost = || CallResult::Unknown("the connection was lost".into());
        match self.replies.get(&CallKind::of(&call.action).0).unwrap_or(&Reply::Normal) {
            Reply::Normal => Some(self.cluster.perform(call.action.clone())),
            Reply::Stall => None,
            Reply::Fail(message) => Some(CallResult::Unavailable(message.to_string())),
            Reply::Refuse(message) => Some(CallResult::Refused(message.to_string())),
            Reply::LoseRequest => Some(lost()),
            Reply::LoseResponse => {
                self.cluster.perform(call.action.clone());
                Some(lost())
            }
        }
    }

    /// The test harness shows this output only for a test that fails.
    pub(super) fn log(&self, line: fmt::Arguments<'_>) {
        println!("{:>9.3}s {line}", seconds(self.cluster.now));
    }
}
