//! The fold: which histories it accepts, and that a replay can stop and go on anywhere.

use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    drain::{
        Drain, DrainState, ImpossibleHistory, NodePhase, Outcome,
        event::{DrainEvent, Event, Found, NodeEvent, PodEvent, Recorded, Requested, Target},
    },
    names::{Actor, DrainId, PodRef},
    request::PodAction,
    rules::{PodReason, Verdict},
};

const ID: DrainId = DrainId(Uuid::nil());
const NODE: &str = "worker-1";

fn requested() -> Event {
    let nodes = vec![Target { name: NODE.into(), uid: "node-uid".into(), topology: None }];
    let requested = Requested { cluster: "default".into(), request: Default::default(), nodes, idempotency: None };
    Event::Drain(DrainEvent::DrainRequested(Box::new(requested)))
}

fn started() -> Event {
    Event::Drain(DrainEvent::DrainStarted {})
}

fn ended() -> Event {
    Event::Drain(DrainEvent::Done {})
}

fn entered(node: &str, phase: NodePhase) -> Event {
    Event::Node(node.into(), NodeEvent::NodePhaseChanged { phase })
}

fn of_pod(uid: &str, event: PodEvent) -> Event {
    Event::Pod(NODE.into(), PodRef { namespace: "shop".into(), name: "db-0".into(), uid: uid.into() }, event)
}

fn found(uid: &str) -> Event {
    let verdict = Verdict { action: PodAction::Evict, reason: PodReason::Replicated };
    of_pod(uid, PodEvent::PodFound(Found { verdict, critical: false, owner: None, volumes: Vec::new() }))
}

fn numbered(events: impl IntoIterator<Item = Event>) -> Vec<Recorded> {
    let record = |(seq, event)| Recorded { seq, time: Timestamp::UNIX_EPOCH, actor: Actor::ebbtide(), event };
    (1..).zip(events).map(record).collect()
}

/// A history up to the cordon, followed by `events`.
fn cordoning_and(events: impl IntoIterator<Item = Event>) -> Vec<Recorded> {
    numbered([requested(), started(), entered(NODE, NodePhase::Cordoning)].into_iter().chain(events))
}

fn whole_drain() -> Vec<Recorded> {
    cordoning_and([
        found("a"),
        entered(NODE, NodePhase::DelayWait),
        entered(NODE, NodePhase::EvictingNonCritical),
        of_pod("a", PodEvent::EvictionRequested {}),
        of_pod("a", PodEvent::EvictionAccepted {}),
        of_pod("a", PodEvent::PodGone {}),
        entered(NODE, NodePhase::EvictingCritical),
        entered(NODE, NodePhase::Finishing),
        entered(NODE, NodePhase::Done),
        ended(),
    ])
}

#[track_caller]
fn refusal(history: &[Recorded]) -> (u64, &'static str) {
    let ImpossibleHistory { seq, problem, .. } = Drain::replay(ID, None, history).unwrap_err();
    (seq, problem)
}

#[test]
fn a_replay_gives_the_same_drain_wherever_it_is_interrupted() {
    let history = whole_drain();
    let whole = Drain::replay(ID, None, &history).unwrap().unwrap();
    assert_eq!((whole.state, whole.version), (DrainState::Done, 13));
    assert_eq!((whole.progress.nodes.done, whole.progress.pods.gone), (1, 1));
    for (head, tail) in (0..history.len()).map(|cut| history.split_at(cut)) {
        let resumed = Drain::replay(ID, Drain::replay(ID, None, head).unwrap(), tail).unwrap().unwrap();
        assert_eq!(format!("{resumed:?}"), format!("{whole:?}"));
    }
}

#[test]
fn the_request_comes_first_and_only_once() {
    assert_eq!(refusal(&numbered([started()])), (1, "the request must come first"));
    assert_eq!(refusal(&numbered([requested(), requested()])), (2, "the drain was requested before"));
}

#[test]
fn a_missing_or_repeated_event_is_refused() {
    let (mut gap, mut repeat) = (whole_drain(), whole_drain());
    gap.remove(2);
    repeat.insert(2, repeat[1].clone());
    assert_eq!(refusal(&gap), (4, "it is out of sequence"));
    assert_eq!(refusal(&repeat), (2, "it is out of sequence"));
}

#[test]
fn a_drain_ends_once() {
    let history = cordoning_and([entered(NODE, NodePhase::Gone), ended(), ended()]);
    assert_eq!(refusal(&history), (6, "the drain had ended before"));
}

#[test]
fn an_event_about_another_node_is_refused() {
    let history = cordoning_and([entered("worker-2", NodePhase::Cordoning)]);
    assert_eq!(refusal(&history), (4, "its node is not in the drain"));
}

#[test]
fn a_pod_is_found_once() {
    assert_eq!(refusal(&cordoning_and([found("a"), found("a")])), (5, "its pod was found before"));
}

#[test]
fn another_pod_with_the_name_of_a_found_pod_cannot_be_evicted() {
    let history = cordoning_and([found("a"), of_pod("b", PodEvent::EvictionRequested {})]);
    assert_eq!(refusal(&history), (5, "its pod was never found"));
}

#[test]
fn a_node_cannot_skip_a_phase_or_end_without_its_clean_up() {
    use NodePhase::*;
    for phase in
        [Queued, Cordoning, EvictingNonCritical, EvictingCritical, Finishing, Done, Released, Failed, Cancelled]
    {
        assert_eq!(
            refusal(&cordoning_and([entered(NODE, phase)])),
            (4, "its node's phase does not allow it"),
            "{phase}"
        );
    }
}

#[test]
fn a_node_that_is_being_cleaned_up_ends_with_that_outcome_and_goes_no_further() {
    let ending = NodeEvent::NodeEnding { outcome: Outcome::Cancelled, reason: "cancelled".into(), by_hand: false };
    let then = |phase| cordoning_and([Event::Node(NODE.into(), ending.clone()), entered(NODE, phase)]);
    assert!(Drain::replay(ID, None, &then(NodePhase::Cancelled)).is_ok());
    assert_eq!(refusal(&then(NodePhase::Failed)).0, 5);
    assert_eq!(refusal(&then(NodePhase::DelayWait)).0, 5);
}

#[test]
fn a_pod_event_has_to_follow_from_the_pods_state() {
    use PodEvent::*;
    let refused = || EvictionRefused { message: "no".into() };
    for events in [
        vec![EvictionAccepted {}],
        vec![refused()],
        vec![PodHandedBack {}],
        vec![EvictionRequested {}, refused(), refused()],
        vec![PodTerminating {}, PodTerminating {}],
        vec![PodGone {}, EvictionRequested {}],
        vec![PodGone {}, PodGone {}],
    ] {
        let history =
            cordoning_and([found("a")].into_iter().chain(events.iter().map(|event| of_pod("a", event.clone()))));
        assert_eq!(refusal(&history), (history.len() as u64, "its pod's state does not allow it"), "{events:?}");
    }
}

#[test]
fn no_pod_is_evicted_for_a_node_that_has_ended() {
    let history =
        cordoning_and([found("a"), entered(NODE, NodePhase::Gone), of_pod("a", PodEvent::EvictionRequested {})]);
    assert_eq!(refusal(&history), (6, "its node is not being drained"));
}
