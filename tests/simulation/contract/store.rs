//! What the engine may rely on from a `Store`.

use std::{sync::Arc, time::Duration};

use ebbtide::{
    domain::{
        drain::{
            DesiredState, Drain, NodePhase,
            command::{Command, Rejection},
            event::{DrainEvent, Event, Idempotency, NodeEvent, Recorded, Requested, Target},
        },
        names::{ClusterName, DrainId, NodeName},
        reconcile::Batch,
        request::{DrainRequest, OnConflict},
        rules::empty_cluster::{Holding, Workers},
        snapshot::{Change, Kind, Node, Object, Snapshot},
    },
    engine::ports::{CommandEnvelope, Commit, Creation, Lease, Position, Store, WorkerGuard},
    wire::DrainView,
};
use futures::future::join_all;
use serde_json::{from_value, json};
use uuid::Uuid;

use super::fixtures::{Memory, RealStore, StoreFixture, eventually};
use crate::cluster::START;

on_both! { Memory, RealStore:
    an_idempotency_key_finds_its_drain,
    a_node_is_held_until_its_drain_ends_unless_it_is_taken_over,
    of_simultaneous_drains_one_is_refused_the_last_worker,
    a_drain_that_ended_after_the_workers_were_read_still_counts,
    a_rolling_drain_holds_with_its_share_until_it_is_cancelled,
    a_command_is_recorded_once_and_outdates_the_workers_batch,
    batches_are_stored_all_or_none,
    a_lease_passes_on_only_when_it_is_free_and_then_fences_its_old_holder,
    a_release_opens_an_ended_drain_again,
    a_name_stays_bound_to_its_first_cluster,
}

const TERM: Duration = Duration::from_secs(600);

async fn an_idempotency_key_finds_its_drain(fixture: &impl StoreFixture) {
    let store = fixture.store();
    let (first, _) = create(store, 1, "a", OnConflict::Fail).await;
    let found = store.find_by_key(&"ci".into(), "key-1").await.unwrap().unwrap();
    assert_eq!((found.drain, &*found.fingerprint), (DrainView::of(&first), "digest"));
    assert!(store.find_by_key(&"somebody else".into(), "key-1").await.unwrap().is_none());
    assert!(matches!(create(store, 1, "b", OnConflict::Fail).await.1, Creation::KeyUsed(_)));
}

async fn a_node_is_held_until_its_drain_ends_unless_it_is_taken_over(fixture: &impl StoreFixture) {
    let (store, lease) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let (first, _) = create(store, 1, "a", OnConflict::Fail).await;
    let (_, refusal) = create(store, 2, "a", OnConflict::Fail).await;
    assert!(matches!(refusal, Creation::Held(held) if held == [("a".into(), first.id)]));
    assert_eq!(store.holders(&cluster(), &["a".into()]).await.unwrap(), [(DrainView::of(&first), vec!["a".into()])]);

    assert_eq!(store.commit(&lease, &[finish(&first)]).await.unwrap(), Commit::Done);
    assert!(matches!(create(store, 3, "a", OnConflict::Fail).await.1, Creation::Created));
    assert!(matches!(create(store, 4, "a", OnConflict::TakeOver).await.1, Creation::Created));
}

async fn of_simultaneous_drains_one_is_refused_the_last_worker(fixture: &impl StoreFixture) {
    let workers = ["a", "b", "c", "d", "e"];
    let requests = workers.iter().zip(1..);
    let requests = requests.map(|(node, number)| create_among(fixture.store(), number, node, &workers, Position(0)));
    let mut refused = join_all(requests).await;
    refused.retain(|creation| !matches!(creation, Creation::Created));
    assert!(matches!(&refused[..], [Creation::WouldEmpty(others)] if others.len() == 4), "{refused:?}");
}

async fn a_drain_that_ended_after_the_workers_were_read_still_counts(fixture: &impl StoreFixture) {
    let (store, lease) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let before = store.position().await.unwrap();
    let (first, _) = create(store, 1, "a", OnConflict::Fail).await;
    store.commit(&lease, &[finish(&first)]).await.unwrap();
    let late = create_among(store, 2, "b", &["a", "b"], before).await;
    assert!(matches!(late, Creation::WouldEmpty(others) if others == [first.id]));
    // A read after the end shows the truth: somebody has uncordoned the node.
    let after = store.position().await.unwrap();
    assert!(matches!(create_among(store, 3, "b", &["a", "b"], after).await, Creation::Created));
}

async fn a_rolling_drain_holds_with_its_share_until_it_is_cancelled(fixture: &impl StoreFixture) {
    let store = fixture.store();
    let request = from_value(json!({"nodes": ["a", "b", "c", "d"], "mode": "rolling", "max_parallel": "50%"})).unwrap();
    let (drain, _) = store_request(store, 1, request, None).await;
    let holding = Holding { drain: drain.id, nodes: ["a", "b", "c", "d"].map(Into::into).into(), out_at_once: 2 };
    assert_eq!(store.holdings(&cluster(), store.position().await.unwrap()).await.unwrap(), [holding]);
    append_command(store, drain.id, Command::Cancel).await.unwrap();
    assert_eq!(store.holdings(&cluster(), Position(0)).await.unwrap(), []);
}

async fn a_command_is_recorded_once_and_outdates_the_workers_batch(fixture: &impl StoreFixture) {
    let (store, lease) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let (drain, _) = create(store, 1, "a", OnConflict::Fail).await;
    for _ in 0..2 {
        let status = append_command(store, drain.id, Command::Cancel).await.unwrap().status;
        assert_eq!((status.wish.known_as(), status.version), (Some(DesiredState::Cancel), 2));
    }
    assert!(matches!(append_command(store, drain.id, Command::Pause(None)).await, Err(Rejection::WrongState(_))));
    assert!(matches!(
        append_command(store, DrainId(Uuid::nil()), Command::Pause(None)).await,
        Err(Rejection::NotFound(_))
    ));
    assert_eq!(store.open_drains(&cluster()).await.unwrap(), [(drain.id, 2)]);
    assert_eq!(store.commit(&lease, &[finish(&drain)]).await.unwrap(), Commit::Conflict);
}

async fn batches_are_stored_all_or_none(fixture: &impl StoreFixture) {
    let (store, lease) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let (one, two) = (create(store, 1, "a", OnConflict::Fail).await.0, create(store, 2, "b", OnConflict::Fail).await.0);
    append_command(store, two.id, Command::Pause(None)).await.unwrap();
    assert_eq!(store.commit(&lease, &[finish(&one), finish(&two)]).await.unwrap(), Commit::Conflict);
    assert_eq!(store.events_after(one.id, 1).await.unwrap(), []);

    assert_eq!(store.commit(&lease, &[finish(&one)]).await.unwrap(), Commit::Done);
    assert_eq!(store.events_after(one.id, 1).await.unwrap(), finish(&one).events);
}

async fn a_lease_passes_on_only_when_it_is_free_and_then_fences_its_old_holder(fixture: &impl StoreFixture) {
    let (store, old) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let (drain, _) = create(store, 1, "a", OnConflict::Fail).await;
    assert_eq!(acquire_lease(fixture, 2).await, None);
    store.release(&old).await.unwrap();
    // No other replica has acquired the lease yet, so the old holder can continue.
    assert_eq!(store.commit(&old, &[]).await.unwrap(), Commit::Done);
    assert!(store.renew(&old, Duration::from_millis(100)).await.unwrap());

    assert!(eventually(async || acquire_lease(fixture, 2).await).await.epoch > old.epoch);
    assert!(!store.renew(&old, TERM).await.unwrap());
    assert_eq!(store.commit(&old, &[]).await.unwrap(), Commit::LeaseLost);
    assert_eq!(store.commit(&old, &[finish(&drain)]).await.unwrap(), Commit::LeaseLost);
    store.release(&old).await.unwrap();
    assert_eq!(acquire_lease(fixture, 3).await, None);
}

async fn a_release_opens_an_ended_drain_again(fixture: &impl StoreFixture) {
    let (store, lease) = (fixture.store(), acquire_lease(fixture, 1).await.unwrap());
    let (drain, _) = create(store, 1, "a", OnConflict::Fail).await;
    let release = || Command::ReleaseNode("a".into());
    assert!(matches!(append_command(store, drain.id, release()).await, Err(Rejection::WrongState(_))));
    store.commit(&lease, &[finish(&drain)]).await.unwrap();
    assert_eq!(store.open_drains(&cluster()).await.unwrap(), []);

    let version = append_command(store, drain.id, release()).await.unwrap().status.version;
    assert_eq!(store.open_drains(&cluster()).await.unwrap(), [(drain.id, version)]);
}

async fn a_name_stays_bound_to_its_first_cluster(fixture: &impl StoreFixture) {
    for uid in ["first", "second"] {
        assert_eq!(fixture.store().bind(&cluster(), &uid.into()).await.unwrap(), "first".into());
    }
}

fn cluster() -> ClusterName {
    "main".into()
}

async fn acquire_lease(fixture: &impl StoreFixture, replica: u128) -> Option<Lease> {
    fixture.store().acquire(&cluster(), Uuid::from_u128(replica), TERM).await.unwrap()
}

async fn append_command(store: &dyn Store, id: DrainId, command: Command) -> Result<DrainView, Rejection> {
    store
        .append_command(id, CommandEnvelope { command, actor: "ci".into(), reason: None, time: START })
        .await
        .unwrap()
}

async fn create(store: &dyn Store, number: u128, node: &str, on_conflict: OnConflict) -> (Drain, Creation) {
    store_request(
        store,
        number,
        DrainRequest { nodes: vec![node.into()], on_conflict, ..DrainRequest::default() },
        None,
    )
    .await
}

/// Requests a drain of `node`, having seen at `since` that all of `workers` are schedulable.
async fn create_among(store: &dyn Store, number: u128, node: &str, workers: &[&str], since: Position) -> Creation {
    let mut snapshot = Snapshot::default();
    for &name in workers {
        let worker = Node { name: name.into(), uid: name.into(), ready: true, ..Node::default() };
        snapshot.apply(Change::Put(Kind::Node, Object::Node(worker.into())));
    }
    let request = DrainRequest { nodes: vec![node.into()], ..DrainRequest::default() };
    let workers = Workers::beside(&request, &[snapshot.node_named(node).unwrap()], &snapshot);
    store_request(store, number, request, Some(&WorkerGuard { workers, since })).await.1
}

async fn store_request(
    store: &dyn Store,
    number: u128,
    request: DrainRequest,
    guard: Option<&WorkerGuard>,
) -> (Drain, Creation) {
    let target = |name: &NodeName| Target { name: name.clone(), uid: (**name).into(), topology: None };
    let requested = Requested {
        cluster: cluster(),
        nodes: request.nodes.iter().map(target).collect(),
        request: Arc::new(request),
        idempotency: Some(Idempotency { key: format!("key-{number}"), fingerprint: "digest".into() }),
    };
    let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
    let first = Recorded { seq: 1, time: START, actor: "ci".into(), event };
    let drain = Drain::begin(DrainId(Uuid::from_u128(number)), &first).unwrap();
    let creation = store.create(&drain, &first, guard).await.unwrap();
    (drain, creation)
}

/// A batch that takes a new drain and its node to `done`.
fn finish(drain: &Drain) -> Batch {
    use NodePhase::*;
    let phases = [Cordoning, DelayWait, EvictingNonCritical, EvictingCritical, Finishing, Done];
    let node =
        phases.map(|phase| Event::Node(drain.node(0).target.name.clone(), NodeEvent::NodePhaseChanged { phase }));
    let history = [Event::Drain(DrainEvent::DrainStarted {})]
        .into_iter()
        .chain(node)
        .chain([Event::Drain(DrainEvent::Done {})]);
    let events: Vec<Recorded> = history
        .zip(2..)
        .map(|(event, seq)| Recorded { seq, time: START, actor: "ebbtide".into(), event })
        .collect();
    let after = Drain::replay(drain.id, Some(drain.clone()), &events).unwrap().unwrap();
    Batch { before: drain.clone(), after, events, refreshed: Default::default() }
}
