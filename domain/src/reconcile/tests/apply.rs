//! An intent takes effect as a whole or not at all.

use crate::{
    call::{Operation, Verb},
    decision::{Intent, NO_VERSIONS, NewCall, NodeScratch},
    drain::event::Event,
    reconcile::{
        Fault,
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    scenario::*,
};

/// What came of an intent that has the pod `db-0` record `events` and be evicted.
#[derive(Debug, PartialEq)]
struct Applied {
    events: usize,
    was_asked: bool,
    is_debited: bool,
    is_in_flight: bool,
    calls: usize,
    is_reported: bool,
}

fn apply(events: &[PodEvent]) -> Applied {
    let mut scene = Scenario::with([App::stateful_set("db", 1)]);
    scene.drain(json!({}));
    let pod = scene.pod("db-0").id.clone();
    let events = events.iter().map(|event| Event::Pod("a".into(), pod.clone(), event.clone())).collect();
    let operation = Operation::Evict { pod: pod.clone(), grace_seconds: None };
    let intent = Intent { events, call: Some(NewCall::change(&pod.uid, Verb::Evict, NO_VERSIONS, operation).into()) };

    let mut effects = Effects::default();
    let mut loaded = LoadedDrain::new(scene.current().clone());
    let mut scratch = NodeScratch::default();
    let result = effects.apply(intent, Scope::Node(&mut loaded, 0, &mut scratch), &scene.snapshot(), at(1));
    assert_eq!(result.is_ok(), effects.faults.is_empty());
    assert_eq!(loaded.calls_in_flight, effects.calls.len());
    let batch = loaded.changes.take_batch().unwrap();
    assert_eq!(batch.after.version, batch.before.version + batch.events.len() as u64);
    Applied {
        events: batch.events.len(),
        was_asked: batch.after.node(0).record(&pod.uid).unwrap().was_asked(),
        is_debited: effects.ledger.is_removing(&pod.uid),
        is_in_flight: scratch.attempts.is_in_flight(&pod.uid, Verb::Evict),
        calls: effects.calls.len(),
        is_reported: matches!(effects.faults[..], [Fault::Rejected(_)]),
    }
}

const NOTHING: Applied =
    Applied { events: 0, was_asked: false, is_debited: false, is_in_flight: false, calls: 0, is_reported: true };

#[test]
fn an_intent_gives_its_event_its_debit_its_attempt_and_its_call() {
    let all =
        Applied { events: 1, was_asked: true, is_debited: true, is_in_flight: true, calls: 1, is_reported: false };
    assert_eq!(apply(&[PodEvent::EvictionRequested {}]), all);
}

#[test]
fn an_event_that_the_fold_rejects_stops_its_call() {
    assert_eq!(apply(&[PodEvent::EvictionAccepted {}]), NOTHING);
}

#[test]
fn a_rejected_event_takes_back_the_earlier_events_of_its_intent() {
    assert_eq!(apply(&[PodEvent::EvictionRequested {}, PodEvent::PodHandedBack {}]), NOTHING);
}
