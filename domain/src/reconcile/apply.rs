//! The one function that acts on an intent.

use jiff::Timestamp;

use crate::{
    backoff::Backoffs,
    call::{Call, CallId, Operation, Verb},
    decision::{Attempts, Intent, NewCall, NodeScratch},
    drain::{NodeIndex, event::Event},
    ledger::{Ledger, Rank},
    reconcile::{loaded::LoadedDrain, step::Fault},
    snapshot::Snapshot,
};

/// What an intent can change beyond its own drain.
#[derive(Default)]
pub struct Effects {
    pub ledger: Ledger,
    pub backoffs: Backoffs,
    /// For the calls that belong to no node.
    pub attempts: Attempts,
    /// The current step's.
    pub calls: Vec<Call>,
    pub faults: Vec<Fault>,
}

/// Whose intent it is.
pub enum Scope<'a> {
    /// No drain's, so it can have no events.
    Cluster,
    Drain(&'a mut LoadedDrain),
    Node(&'a mut LoadedDrain, NodeIndex, &'a mut NodeScratch),
}

/// The fold has rejected one of the intent's events.
pub struct Rejected;

impl Effects {
    /// Records the events, debits the ledger, notes the attempt and queues the call. If the fold rejects an event,
    /// none of that happens.
    pub fn apply(
        &mut self,
        Intent { events, call }: Intent,
        mut scope: Scope<'_>,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<(), Rejected> {
        if let Scope::Drain(loaded) | Scope::Node(loaded, ..) = &mut scope {
            self.record(loaded, events, now)?;
        }
        let Some(call) = call else { return Ok(()) };
        let (node, attempts) = match scope {
            Scope::Cluster | Scope::Drain(_) => (None, &mut self.attempts),
            Scope::Node(loaded, index, scratch) => {
                let rank = Rank::of(loaded.drain(), index);
                debit(&mut self.ledger, &call, rank, snapshot);
                loaded.calls_in_flight += 1;
                if call.verb == Verb::Inspect {
                    scratch.inspection_asked_at = Some(now);
                }
                (Some((rank.drain, index)), &mut scratch.attempts)
            }
        };
        let NewCall { subject, verb, seen, action } = *call;
        attempts.record_sent(&subject, verb, seen);
        self.calls.push(Call { id: CallId { node, subject, verb }, action });
        Ok(())
    }

    fn record(&mut self, loaded: &mut LoadedDrain, events: Vec<Event>, now: Timestamp) -> Result<(), Rejected> {
        match loaded.changes.record(events, now) {
            Ok(recorded) => {
                for recorded in recorded {
                    if let Event::Drain(event) = &recorded.event {
                        self.backoffs.evolve(event);
                    }
                }
                Ok(())
            }
            Err(error) => {
                self.faults.push(Fault::Rejected(error));
                Err(Rejected)
            }
        }
    }
}

/// The debit follows from the operation, so that no move can forget it.
fn debit(ledger: &mut Ledger, call: &NewCall, by: Rank, snapshot: &Snapshot) {
    let (Some(operation), Some(pod)) = (call.action.operation(), snapshot.pod(&call.subject)) else { return };
    match operation {
        Operation::Evict { .. } | Operation::Delete { .. } => ledger.debit_removal(snapshot, pod, by),
        // During an offer too: a drain that is taking the node over must not evict the pod meanwhile.
        Operation::Detach { .. } | Operation::Offer { .. } => ledger.debit_owner_change(snapshot, pod, by),
        Operation::Mark { .. } | Operation::Forget { .. } | Operation::Reserve { .. } | Operation::Discard { .. } => {}
    }
}
