//! Deletes every placeholder that no active drain wants, whichever drain left it and why.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    call::{Operation, Verb},
    decision::{Intent, NO_VERSIONS, NewCall, Retry},
    ledger::Ledger,
    names::DrainId,
    reconcile::{
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    snapshot::{Pod, Snapshot},
};

/// Returns when a failed deletion is next due.
pub fn sweep_placeholders(
    snapshot: &Snapshot,
    drains: &BTreeMap<DrainId, LoadedDrain>,
    effects: &mut Effects,
    now: Timestamp,
) -> Option<Timestamp> {
    effects.attempts.keep_only(|uid| snapshot.pod(uid).is_some());
    if !snapshot.is_current() {
        return None;
    }
    let mut retries = Vec::new();
    for placeholder in snapshot.placeholders() {
        if placeholder.is_terminating() || is_wanted(placeholder, snapshot, drains, &effects.ledger) {
            continue;
        }
        match effects.attempts.retry(&placeholder.id.uid, Verb::Reserve, &NO_VERSIONS, now) {
            Retry::InFlight => {}
            Retry::DueAt(time) => retries.push(time),
            Retry::Due => {
                let operation = Operation::Discard { placeholder: placeholder.id.clone() };
                let call = NewCall::change(&placeholder.id.uid, Verb::Reserve, NO_VERSIONS, operation);
                let intent = Intent { events: Vec::new(), call: Some(Box::new(call)) };
                let _has_no_event_to_reject = effects.apply(intent, Scope::Cluster, snapshot, now);
            }
        }
    }
    retries.into_iter().min()
}

fn is_wanted(placeholder: &Pod, snapshot: &Snapshot, drains: &BTreeMap<DrainId, LoadedDrain>, ledger: &Ledger) -> bool {
    let Some(purpose) = &placeholder.placeholder else { return false };
    let drain = drains.get(&purpose.drain).map(LoadedDrain::drain);
    let Some(drain) = drain.filter(|drain| !drain.state.has_ended()) else { return false };
    let index = snapshot.pod(&purpose.pod).and_then(|pod| drain.index_of(pod.node.as_ref()?));
    let is_reserved = index.is_some_and(|index| drain.node(index).has_reserved_for(&purpose.pod));
    // Room on a cordoned node is of no use. Once such a placeholder is gone, another is created.
    let host = placeholder.node.as_ref().and_then(|name| snapshot.node_named(name));
    let is_useful = placeholder.is_live() && !host.is_some_and(|node| node.marks.cordoned);
    // A call that moves the pod deletes the placeholder itself.
    (is_reserved && is_useful) || ledger.is_in_flight(&purpose.pod)
}
