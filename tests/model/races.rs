//! Orders of events that are too rare for the simulation's usual seeds, put to the planner one by one.

use ebbtide::domain::{
    amount::Percent,
    blocker::{Blockers, Cause},
    call::{Action, Call, CallResult, Inspection, Operation},
    capacity::Placeholder,
    detachment::{DetachAnnotation, DetachStage, Detachment},
    drain::{
        Drain, NodePhase, NodeSet,
        event::{DrainEvent, Event, Found, NodeEvent, PodEvent, Recorded, Requested, Target},
    },
    duration::Duration,
    ledger::{Clearance, Ledger},
    marks::Marks,
    names::{DrainId, PodRef},
    reconcile::{Planner, Step},
    request::{OnTimeout, PodAction},
    rules::{PodReason, Verdict},
    selector::Selector,
    snapshot::{Budget, Change, Kind, Node, Object, Owner, OwnerKind, Pod, PodPhase, Toleration, Workload},
};
use jiff::Timestamp;
use serde_json::{from_value, json};

use crate::history::{ID, entered, numbered, started};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn drain(nodes: &[&str], events: impl IntoIterator<Item = Event>) -> Drain {
    let request = from_value(json!({"nodes": nodes})).unwrap();
    let nodes = nodes
        .iter()
        .map(|&name| Target { name: name.into(), uid: name.into(), domain: None })
        .collect();
    let requested = Requested { cluster: "default".into(), request, nodes, idempotency: None };
    let first = [Event::Drain(DrainEvent::DrainRequested(Box::new(requested))), started()];
    Drain::replay(ID, None, &numbered(first.into_iter().chain(events))).unwrap().unwrap()
}

fn watching(objects: impl IntoIterator<Item = Change>) -> Planner {
    let mut planner = Planner::default();
    objects
        .into_iter()
        .chain(Kind::ALL.iter().copied().map(Change::Watching))
        .for_each(|it| planner.observe(it));
    planner
}

fn cordoned(name: &str) -> Node {
    let marks = Marks::default().cordoned_for(ID).out_of_balancers();
    Node { name: name.into(), uid: name.into(), marks, ready: true, ..Node::default() }
}

fn put_node(name: &str) -> Change {
    Change::Put(Kind::Node, Object::Node(Box::new(cordoned(name))))
}

fn owner(kind: OwnerKind, name: &str) -> Owner {
    Owner { kind, name: name.into(), uid: name.into() }
}

fn put_workload(id: &Owner, owner: Option<&Owner>, replicas: usize) -> Change {
    let (id, owner, namespace) = (id.clone(), owner.cloned(), "shop".into());
    let (node, hash, failure, min_ready) = (None, Some("1".into()), None, Duration::ZERO);
    let workload = Workload { id, namespace, owner, replicas, node, max_surge: 0, min_ready, hash, failure };
    Change::Put(Kind::StatefulSet, Object::Workload(Box::new(workload)))
}

fn serving(name: &str, owner: &Owner, node: &str) -> Pod {
    Pod {
        id: PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() },
        node: Some(node.into()),
        owner: Some(owner.clone()),
        phase: PodPhase::Running,
        ready_since: Some(at(0)),
        ..Pod::default()
    }
}

fn put_pod(pod: &Pod) -> Change {
    Change::Put(Kind::Pod, Object::Pod(Box::new(pod.clone())))
}

fn evictions(step: &Step) -> Vec<&str> {
    let is_eviction = |call: &&Call| matches!(call.action, Action::Change(Operation::Evict { .. }));
    step.calls.iter().filter(is_eviction).map(|call| &*call.id.subject).collect()
}

#[test]
fn a_read_that_was_asked_for_before_the_cordon_does_not_make_a_node_done() {
    let mut planner = watching([]);
    planner.load(drain(&["a"], []));
    let empty = || CallResult::Inspected(Box::new(Inspection { node: Some(cordoned("a")), pods: Vec::new() }));
    let phase = |planner: &Planner| planner.drain(ID).unwrap().node(0).phase;
    // The watch does not show the node yet, so the planner asks whether it is gone.
    let early = planner.step(at(0)).calls.remove(0);
    planner.observe(put_node("a"));
    planner.step(at(1));
    planner.step(at(2));
    planner.handle_result(early.id, empty(), at(3));
    planner.step(at(3));
    assert_eq!(phase(&planner), NodePhase::Finishing);

    let fresh = planner.step(at(4)).calls.remove(0);
    planner.handle_result(fresh.id, empty(), at(4));
    planner.step(at(4));
    assert_eq!(phase(&planner), NodePhase::Done);
}

#[test]
fn a_node_that_yields_to_another_drain_does_not_hold_up_the_evictions_of_the_others() {
    let waits = [(Cause::YieldingToDrain { drain: ID }, None)];
    let blocker = Blockers::default().updated(&waits, None, at(0)).iter().next().unwrap().clone();
    let blocked = Event::Node("a".into(), NodeEvent::NodeBlocked(Box::new(blocker)));
    assert_eq!(drain(&["a"], []).set(NodeSet::StillSchedulable).len(), 1);
    assert_eq!(drain(&["a"], [blocked]).set(NodeSet::StillSchedulable).len(), 0);
}

#[test]
fn a_shared_budget_does_not_count_on_a_pod_that_a_replica_set_is_about_to_delete() {
    let (web, set) = (owner(OwnerKind::Deployment, "web"), owner(OwnerKind::ReplicaSet, "web-1"));
    let db = owner(OwnerKind::StatefulSet, "db");
    let note = DetachAnnotation { drain: ID, hash: "1".into(), replicas: 1, serving: 1 };
    let detachment = Some(Box::new(Detachment { note, stage: DetachStage::Adopted }));
    let pods = [Pod { detachment, ..serving("back", &set, "a") }, serving("new", &set, "b"), serving("db-0", &db, "a")];
    let counts = Budget { allowed: 1, healthy: 3, desired: 2, expected: 3, ..Budget::default() };
    let budget = Budget { namespace: "shop".into(), uid: "all".into(), selector: Some(Selector(Vec::new())), ..counts };
    let clearance = |replicas| {
        let controllers =
            [put_workload(&web, None, replicas), put_workload(&set, Some(&web), replicas), put_workload(&db, None, 1)];
        let budget = Change::Put(Kind::Budget, Object::Budget(Box::new(budget.clone())));
        let planner = watching(controllers.into_iter().chain(pods.iter().map(put_pod)).chain([budget]));
        Ledger::default().clearance(planner.snapshot(), &pods[2], Percent::NONE)
    };
    assert_eq!(clearance(2), Clearance::Go);
    assert!(matches!(clearance(1), Clearance::Exhausted(_)));
}

#[test]
fn a_new_leader_counts_an_eviction_that_the_last_one_may_have_sent() {
    let db = owner(OwnerKind::StatefulSet, "db");
    let (other, asked) = (serving("db-0", &db, "a"), serving("db-1", &db, "b"));
    let mut planner =
        watching([put_node("a"), put_node("b"), put_workload(&db, None, 2), put_pod(&other), put_pod(&asked)]);
    let evicting = |node: &str| {
        let marked = Event::Node(node.into(), NodeEvent::NodeMarked(cordoned(node).marks.annotation.unwrap().owned));
        [
            entered(node, NodePhase::Cordoning),
            marked,
            entered(node, NodePhase::DelayWait),
            entered(node, NodePhase::EvictingNonCritical),
        ]
    };
    let verdict = Verdict { action: PodAction::Evict, reason: PodReason::Replicated };
    let found = PodEvent::PodFound(Found { verdict, critical: false, owner: Some(db), volumes: Vec::new() });
    let intent = [found, PodEvent::EvictionRequested {}].map(|event| Event::Pod("b".into(), asked.id.clone(), event));
    planner.load(drain(&["a", "b"], evicting("a").into_iter().chain(evicting("b")).chain(intent)));
    assert_eq!(evictions(&planner.step(at(1))), ["db-1"]);
}

#[test]
fn an_answer_is_recorded_though_the_steps_that_had_gathered_it_were_taken_back() {
    let job = owner(OwnerKind::Job, "report");
    let (first, slow) = (serving("first", &job, "a"), serving("slow", &job, "a"));
    let mut planner = watching([put_node("a"), put_pod(&first), put_pod(&slow)]);
    planner.load(drain(&["a"], []));
    planner.step(at(0));
    let eviction = planner.step(at(1)).calls.remove(0);
    planner.handle_result(eviction.id, CallResult::Done, at(1));
    let accepted = planner.step(at(1));
    planner.observe(Change::Removed(first.id.uid.clone()));
    let gathered = accepted.then(planner.step(at(1)));
    assert!(gathered.only_reports());

    planner.undo(gathered, at(1));
    let events: Vec<Event> = planner.step(at(1)).batches.remove(0).events.into_iter().map(|it| it.event).collect();
    let expected = [PodEvent::EvictionAccepted {}, PodEvent::PodGone {}];
    assert_eq!(events, expected.map(|event| Event::Pod("a".into(), first.id.clone(), event)));
}

#[test]
fn a_placeholder_that_turns_up_after_its_drains_end_is_deleted() {
    let placeholder = Some(Box::new(Placeholder { drain: ID, pod: "db-0".into() }));
    let late = Pod { placeholder, ..serving("late", &owner(OwnerKind::Custom, "none"), "a") };
    let mut planner = watching([put_pod(&late)]);
    let calls = planner.step(at(0)).calls;
    assert!(
        matches!(&calls[..], [Call { action: Action::Change(Operation::Discard { placeholder }), .. }] if *placeholder == late.id)
    );
}

#[test]
fn a_pod_is_not_handed_back_while_its_eviction_may_still_land() {
    let (web, set) = (owner(OwnerKind::Deployment, "web"), owner(OwnerKind::ReplicaSet, "web-1"));
    let note = DetachAnnotation { drain: ID, hash: "1".into(), replicas: 1, serving: 1 };
    let old = Pod {
        detachment: Some(Box::new(Detachment { note, stage: DetachStage::Detached })),
        ..serving("old", &web, "a")
    };
    let controllers = [put_workload(&web, None, 1), put_workload(&set, Some(&web), 1)];
    let mut planner =
        watching(
            controllers
                .into_iter()
                .chain([put_node("a"), put_pod(&old), put_pod(&serving("new", &set, "b"))]),
        );
    planner.load(drain(&["a"], []));
    planner.step(at(0));
    let mut step = planner.step(at(1));
    assert_eq!(evictions(&step), ["old"]);
    planner.handle_result(step.calls.remove(0).id, CallResult::Unknown("no answer".into()), at(1));

    let cancel = numbered([Event::Drain(DrainEvent::CancelRequested { reason: None })]).remove(0);
    let seq = planner.drain(ID).unwrap().version + 1;
    planner.catch_up(ID, &[Recorded { seq, ..cancel }]).unwrap();
    assert!(planner.step(at(2)).calls.is_empty());
    let calls = planner.step(at(20)).calls;
    assert!(matches!(&calls[..], [Call { action: Action::Change(Operation::Offer { .. }), .. }]), "{calls:?}");
}

#[test]
fn a_forced_node_deletes_a_pod_that_comes_straight_back_only_once() {
    let tolerant = |name| Pod {
        tolerations: [Toleration::default()].into(),
        ..serving(name, &owner(OwnerKind::Custom, "agent"), "a")
    };
    let mut planner = watching([put_node("a"), put_pod(&tolerant("first"))]);
    let waits = Event::Drain(DrainEvent::RequestChanged(from_value(json!({"pods": {"tolerating": "wait"}})).unwrap()));
    let forced = Event::Node("a".into(), NodeEvent::NodeTimedOut { action: OnTimeout::Force });
    planner.load(drain(&["a"], [waits, entered("a", NodePhase::Cordoning), forced]));
    let deletion = planner.step(at(0)).calls.remove(0);
    assert!(matches!(deletion.action, Action::Change(Operation::Delete { .. })));
    planner.handle_result(deletion.id, CallResult::Done, at(0));

    planner.observe(put_pod(&tolerant("second")));
    assert!(planner.step(at(1)).calls.is_empty());
    assert_eq!(planner.drain(ID).unwrap().progress.pods.left, 1);
}

#[test]
fn a_late_cordon_of_a_node_that_was_handed_over_is_taken_off() {
    let mut planner = watching([put_node("a")]);
    let handed_over = Event::Node("a".into(), NodeEvent::NodeHandedOver { to: DrainId(uuid::Uuid::max()) });
    let ending = NodeEvent::NodeEnding {
        outcome: ebbtide::domain::drain::Outcome::Failed,
        reason: "late".into(),
        by_hand: false,
    };
    let ending = Event::Node("a".into(), ending);
    let failed = Event::Drain(DrainEvent::Failed { error: "the timeout passed".into() });
    planner.load(drain(&["a"], [ending, entered("a", NodePhase::Failed), failed, handed_over]));
    let Action::Change(Operation::Mark { marks, .. }) = planner.step(at(0)).calls.remove(0).action else { panic!() };
    assert_eq!(marks, Marks::default());
}
