//! Decisions about a drain as a whole: which nodes start, and when it shows as paused or ended.

use jiff::Timestamp;

use super::{Planner, Run, ending::CLEANUP_DEADLINE};
use crate::{
    blocker::{Cause, CauseAndPod},
    drain::{
        DesiredState, Drain, DrainState, NodeIndex, NodePhase, NodeSet,
        event::{DrainEvent, Event, NodeEvent, Warning, WarningCode},
    },
    names::{DrainId, NodeName, some_of},
    request::{Mode, OnConflict},
    snapshot::Node,
};

/// What is remembered of a drain as a whole from one step to the next.
#[derive(Default)]
pub struct DrainScratch {
    /// What visits to its nodes depend on. When it changes, they are all due.
    climate: Option<(bool, bool, DesiredState, bool)>,
    published_at: Option<Timestamp>,
    /// Since when only a clean-up has kept it from showing as paused or ended.
    winding_down_since: Option<Timestamp>,
    pub wake: Option<Timestamp>,
}

impl Planner {
    /// The oldest drain first, so that it gets whatever room the cluster's cap leaves.
    pub(super) fn schedule_all(&mut self, now: Timestamp) {
        let draining = self
            .active
            .iter()
            .filter_map(|id| self.drain(*id))
            .map(|drain| drain.progress.nodes.draining);
        let mut room = self.policy.most_draining.saturating_sub(draining.sum());
        for id in self.active.clone() {
            let waits = self.start_nodes(id, &mut room, now);
            self.conclude(id, &waits, now);
        }
    }

    /// Returns what the drain as a whole waits for.
    fn start_nodes(&mut self, id: DrainId, room: &mut usize, now: Timestamp) -> Vec<CauseAndPod> {
        let mut causes: Vec<Cause> = self
            .snapshot
            .problem()
            .map(|it| Cause::ClusterUnreachable { message: it.into() })
            .into_iter()
            .collect();
        let Some(run) = self.runs.get_mut(&id) else { return Vec::new() };
        if causes.is_empty() && !self.snapshot.is_current() {
            // A new leader knows no better than the last until it has tried.
            let known = run.drain().blockers.iter().map(|blocker| &blocker.cause);
            causes.extend(known.filter(|cause| matches!(cause, Cause::ClusterUnreachable { .. })).cloned());
        }
        match (run.drain().state, run.drain().wish) {
            (DrainState::Paused, DesiredState::Run) => run.record(DrainEvent::Resumed {}, now),
            (DrainState::Paused, DesiredState::Pause) => causes.push(Cause::Paused {}),
            _ => {}
        }
        while let Some(index) = next_to_start(run.drain()).filter(|_| self.snapshot.is_current()) {
            if *room == 0 && run.drain().request.on_conflict != OnConflict::TakeOver {
                causes.push(Cause::ClusterBusy { cap: self.policy.most_draining });
                break;
            }
            *room = room.saturating_sub(1);
            run.start(index, now);
            self.queue.add((id, index));
        }
        causes.into_iter().map(|cause| (cause, None)).collect()
    }

    fn conclude(&mut self, id: DrainId, waits: &[CauseAndPod], now: Timestamp) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let (drain, mood) = (run.journal.drain(), run.mood.get_or_insert_default());
        let climate = Some((
            drain.is_halted(),
            drain.set(NodeSet::StillSchedulable).is_empty(),
            drain.wish,
            drain.state == DrainState::Paused,
        ));
        if std::mem::replace(&mut mood.climate, climate) != climate {
            self.queue.add_all(drain);
        }
        let is_pausing = drain.wish == DesiredState::Pause && drain.state != DrainState::Paused;
        let outcome = ending(drain).or(is_pausing.then_some(DrainEvent::Paused {}));
        mood.winding_down_since = outcome.as_ref().map(|_| mood.winding_down_since.unwrap_or(now));
        let deadline = mood
            .winding_down_since
            .map(|since| since + CLEANUP_DEADLINE)
            .filter(|deadline| now < *deadline);
        let leftovers = match &outcome {
            Some(DrainEvent::Paused {}) => {
                (drain.progress.pods.replacing > 0).then_some("Some pods could not be handed back")
            }
            Some(_) => {
                let mut placeholders = self.snapshot.placeholders().filter_map(|pod| pod.placeholder.as_ref());
                placeholders.any(|it| it.drain == id).then_some("Some placeholders could not be deleted")
            }
            None => None,
        };
        // Whatever the deadline says, no call may be under way once the drain shows as paused or ended.
        let Some(outcome) = outcome.filter(|_| run.calls_in_flight == 0 && (leftovers.is_none() || deadline.is_none()))
        else {
            let due = run.journal.publish(None, waits, &mut mood.published_at, now);
            mood.wake = due.into_iter().chain(deadline).min();
            return;
        };
        (mood.winding_down_since, mood.wake) = (None, Some(now));
        if let Some(leftovers) = leftovers {
            run.warn(WarningCode::CleanupIncomplete, None, format!("{leftovers} yet; Ebbtide keeps trying"), now);
        }
        if outcome != (DrainEvent::Paused {}) {
            self.snapshot.nodes().for_each(|node| run.note_late_match(node, now));
            for index in run.drain().set(NodeSet::Blocked).clone() {
                run.journal.publish(Some(index), &[], &mut Some(Timestamp::MIN), now);
            }
        }
        run.record(outcome, now);
        self.file(id);
    }
}

impl Run {
    fn record(&mut self, event: DrainEvent, now: Timestamp) {
        self.journal.record(Event::Drain(event), now);
    }

    fn warn(&mut self, code: WarningCode, node: Option<NodeName>, message: String, now: Timestamp) {
        self.record(DrainEvent::WarningRaised(Warning { code, node, message }), now);
    }

    fn start(&mut self, index: NodeIndex, now: Timestamp) {
        if self.drain().state == DrainState::Queued {
            self.record(DrainEvent::DrainStarted {}, now);
        }
        let name = self.drain().node(index).target.name.clone();
        self.journal
            .record(Event::Node(name, NodeEvent::NodePhaseChanged { phase: NodePhase::Cordoning }), now);
    }

    pub(super) fn note_late_match(&mut self, node: &Node, now: Timestamp) {
        let drain = self.drain();
        let is_target = || drain.index_of(&node.name).is_some_and(|index| drain.node(index).target.uid == node.uid);
        let matches = drain.request.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels));
        if matches && !is_target() && !drain.late_matches.contains(&node.name) {
            let message = format!("Node {} matched the selector only after the request, and is not drained", node.name);
            self.warn(WarningCode::LateMatch, Some(node.name.clone()), message, now);
        }
    }
}

fn next_to_start(drain: &Drain) -> Option<NodeIndex> {
    let out = drain.set(if drain.request.mode == Mode::Rolling { NodeSet::Out } else { NodeSet::Draining });
    if drain.is_halted()
        || drain.wish != DesiredState::Run
        || out.len() >= drain.request.parallel().of(drain.progress.nodes.total)
    {
        return None;
    }
    let domain = |index: &NodeIndex| &drain.node(*index).target.domain;
    match out.get_min() {
        Some(out) => drain.first_queued_with(domain(out)),
        None => drain.set(NodeSet::Queued).get_min().copied(),
    }
}

fn ending(drain: &Drain) -> Option<DrainEvent> {
    let nodes = drain.progress.nodes;
    if nodes.queued + nodes.draining > 0 {
        return None;
    }
    let is_unreleased = |index: &NodeIndex| drain.node(*index).phase == NodePhase::Done;
    let awaits_release = drain.request.mode == Mode::Rolling && drain.set(NodeSet::Out).iter().any(is_unreleased);
    if awaits_release && !drain.is_halted() {
        return None;
    }
    let failures = drain.failures.iter().map(|index| drain.node(*index));
    let error = some_of(
        failures.map(|it| format!("node {} failed: {}", it.target.name, it.error.as_deref().unwrap_or_default())),
    );
    Some(if !error.is_empty() {
        DrainEvent::Failed { error }
    } else if nodes.cancelled > 0 || awaits_release {
        DrainEvent::Cancelled {}
    } else {
        DrainEvent::Done {}
    })
}
