//! Decisions about a drain as a whole: which nodes start, and when it ends.

use jiff::Timestamp;

use super::{Planner, Run, ending::CLEANUP_DEADLINE};
use crate::domain::{
    blocker::{Cause, Wait},
    drain::{Drain, DrainState, NodePhase, NodeSet, Slot},
    event::{DrainEvent, Event, NodeEvent, Warning, WarningCode},
    names::{DrainId, some_of},
};

/// What is remembered of a drain as a whole from one step to the next.
#[derive(Default)]
pub struct Mood {
    /// What visits to its nodes depend on. When it changes, they are all due.
    climate: Option<(bool, bool)>,
    published_at: Option<Timestamp>,
    cleanup_began: Option<Timestamp>,
    pub wake: Option<Timestamp>,
}

impl Planner {
    fn schedule(&mut self, id: DrainId, now: Timestamp) {
        let mut waits: Vec<Wait> = Vec::new();
        if let Some(message) = self.seen.problem() {
            waits.push((Cause::ClusterUnreachable { message: message.into() }, None));
        }
        let Some(run) = self.runs.get_mut(&id) else { return };
        while let Some(slot) = next_to_start(run.drain()).filter(|_| self.seen.is_current()) {
            start(run, slot, now);
            self.agenda.add((id, slot));
        }
        let drain = run.journal.drain();
        let mood = run.mood.get_or_insert_default();
        let climate = Some((drain.is_halted(), drain.set(NodeSet::Unshielded).is_empty()));
        if std::mem::replace(&mut mood.climate, climate) != climate {
            self.agenda.add_all(drain);
        }
        let ended = ending(drain).filter(|_| run.calls_in_flight == 0);
        let deadline = ended.as_ref().map(|_| *mood.cleanup_began.get_or_insert(now) + CLEANUP_DEADLINE);
        let is_littered =
            || self.seen.placeholders().any(|pod| pod.placeholder.as_ref().is_some_and(|it| it.drain == id));
        let Some(ended) = ended.filter(|_| deadline <= Some(now) || !is_littered()) else {
            let due = run.journal.publish(None, &waits, &mut mood.published_at, now);
            mood.wake = due.into_iter().chain(deadline).min();
            return;
        };
        if is_littered() {
            let message = "Some placeholders could not be deleted yet, and are still tried".into();
            let warning = Warning { code: WarningCode::CleanupIncomplete, node: None, message };
            run.journal.record(Event::Drain(DrainEvent::WarningRaised(warning)), now);
        }
        run.journal.record(Event::Drain(ended), now);
        self.file(id);
    }

    pub(super) fn schedule_all(&mut self, now: Timestamp) {
        self.active.clone().into_iter().for_each(|id| self.schedule(id, now));
    }
}

fn next_to_start(drain: &Drain) -> Option<Slot> {
    let limit = drain.request.parallel().of(drain.progress.nodes.total);
    let has_room = !drain.is_halted() && drain.set(NodeSet::Draining).len() < limit;
    drain.set(NodeSet::Queued).get_min().copied().filter(|_| has_room)
}

fn start(run: &mut Run, slot: Slot, now: Timestamp) {
    if run.drain().state == DrainState::Queued {
        run.journal.record(Event::Drain(DrainEvent::DrainStarted {}), now);
    }
    let name = run.drain().node(slot).target.name.clone();
    run.journal.record(Event::Node(name, NodeEvent::NodePhaseChanged { phase: NodePhase::Cordoning }), now);
}

fn ending(drain: &Drain) -> Option<DrainEvent> {
    let nodes = drain.progress.nodes;
    if nodes.queued + nodes.draining > 0 {
        return None;
    }
    let failures = drain.failures.iter().map(|slot| drain.node(*slot));
    let errors = some_of(
        failures.map(|node| format!("node {} failed: {}", node.target.name, node.error.as_deref().unwrap_or_default())),
    );
    Some(match (errors.is_empty(), nodes.cancelled) {
        (false, _) => DrainEvent::DrainEnded { state: DrainState::Failed, error: Some(errors) },
        (true, 1..) => DrainEvent::DrainEnded { state: DrainState::Cancelled, error: None },
        (true, 0) => DrainEvent::DrainEnded { state: DrainState::Done, error: None },
    })
}
