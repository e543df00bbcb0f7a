//! What the engine may rely on from a `Cluster`.

use ebbtide::domain::{
    call::{CallResult, Operation},
    marks::{self, DetachAnnotation, HASH_LABEL, Marks},
    names::DrainId,
    snapshot::{Budget, Change, Kind, Object, OwnerKind, Pod, PodPhase, Snapshot, TaintEffect},
};
use ebbtide_sandbox::wait::TIMEOUT;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use tokio::time::timeout;
use uuid::Uuid;

use super::fixtures::{AppKind, ClusterFixture, Memory, RealCluster, eventually};

on_both! { Memory, RealCluster:
    marks_are_written_only_over_the_version_that_was_seen,
    the_scheduler_keeps_off_a_tainted_node_and_a_cordoned_one,
    a_daemon_set_comes_back_past_a_cordon,
    a_budget_refuses_once_it_is_spent_but_stops_no_deletion,
    overlapping_budgets_refuse_every_eviction,
    an_unready_pod_is_held_by_a_budget_that_is_short,
    a_stale_uid_spares_the_new_pod_of_that_name_but_spends_its_budget,
    a_finalizer_keeps_a_pod_which_can_be_evicted_again,
    a_detached_pod_is_replaced_and_its_replica_set_takes_it_back,
    a_pod_gets_one_placeholder_however_often_it_is_asked_for,
    a_watch_lists_everything_and_then_follows_changes,
    any_read_tells_the_clusters_time,
}

pub(super) const DRAIN: DrainId = DrainId(Uuid::from_u128(1));

async fn marks_are_written_only_over_the_version_that_was_seen(fixture: &impl ClusterFixture) {
    let seen = Box::new(fixture.node().await.unwrap());
    let marks = seen.marks.cordoned_for(DRAIN).out_of_balancers();
    mark(fixture, marks.clone()).await;
    assert_eq!(fixture.node().await.unwrap().marks, marks);

    let late = Operation::Mark { node: seen, marks: Marks::default() };
    assert_eq!(fixture.cluster().perform(&late).await, CallResult::Outdated);
    fixture.remove_node();
    assert_eq!((fixture.cluster().perform(&late).await, fixture.node().await), (CallResult::Gone, None));
}

async fn any_read_tells_the_clusters_time(fixture: &impl ClusterFixture) {
    let before = fixture.now();
    fixture.cluster().identity().await.unwrap();
    let time = fixture.cluster().time().unwrap();
    let (after, second) = (fixture.now(), std::time::Duration::from_secs(1));
    assert!(*time.start() <= after && before <= *time.end(), "{time:?}");
    assert!(before - second <= *time.start(), "{time:?}");
}

async fn the_scheduler_keeps_off_a_tainted_node_and_a_cordoned_one(fixture: &impl ClusterFixture) {
    let mut pods = fixture.run(AppKind::Deployment(1)).await;
    for closed in [Marks::default().queued_for(DRAIN, TaintEffect::NoSchedule), Marks::default().cordoned_for(DRAIN)] {
        mark(fixture, closed).await;
        assert_eq!(evict(fixture, &pods[0]).await, CallResult::Done);
        fixture
            .wait_for_pods(|pods| matches!(pods, [only] if only.node.is_none() && only.not_running_reason.is_some()))
            .await;
        mark(fixture, Marks::default().queued_for(DRAIN, TaintEffect::PreferNoSchedule)).await;
        pods = fixture.wait_for_pods(|pods| matches!(pods, [only] if only.is_serving())).await;
    }
}

async fn a_daemon_set_comes_back_past_a_cordon(fixture: &impl ClusterFixture) {
    let old = fixture.run(AppKind::DaemonSet).await.remove(0);
    mark(fixture, Marks::default().cordoned_for(DRAIN)).await;
    assert_eq!(evict(fixture, &old).await, CallResult::Done);
    assert_eq!(wait_for_replacement(fixture, &old).await.node, old.node);
}

async fn a_budget_refuses_once_it_is_spent_but_stops_no_deletion(fixture: &impl ClusterFixture) {
    let pods = fixture.run(AppKind::Deployment(3)).await;
    fixture.add_budget("budget", 1);
    mark(fixture, Marks::default().cordoned_for(DRAIN)).await;
    wait_for_budget(fixture, |budget| {
        (budget.allowed, budget.healthy, budget.desired, budget.expected) == (1, 3, 2, 3)
    })
    .await;

    assert_eq!(evict(fixture, &pods[0]).await, CallResult::Done);
    assert!(matches!(evict(fixture, &pods[1]).await, CallResult::NoAllowance(_)));
    wait_for_budget(fixture, |budget| (budget.allowed, budget.healthy, budget.granted) == (0, 2, 0)).await;
    let delete = Operation::Delete { pod: pods[1].id.clone(), grace_seconds: 1 };
    assert_eq!(fixture.cluster().perform(&delete).await, CallResult::Done);

    let left = fixture
        .wait_for_pods(|now| now.len() == 3 && now.iter().all(Pod::is_live) && now.iter().any(|pod| pod.node.is_none()))
        .await;
    assert_eq!(evict(fixture, &pods[0]).await, CallResult::Gone);
    assert_eq!(evict(fixture, left.iter().find(|pod| pod.phase == PodPhase::Pending).unwrap()).await, CallResult::Done);
}

async fn overlapping_budgets_refuse_every_eviction(fixture: &impl ClusterFixture) {
    let pods = fixture.run(AppKind::Deployment(2)).await;
    fixture.add_budget("one", 2);
    fixture.add_budget("two", 2);
    assert!(matches!(evict(fixture, &pods[0]).await, CallResult::Refused(why) if why.contains("more than one")));
}

async fn an_unready_pod_is_held_by_a_budget_that_is_short(fixture: &impl ClusterFixture) {
    let pods = fixture.run(AppKind::NeverReady).await;
    fixture.add_budget("budget", 0);
    wait_for_budget(fixture, |budget| (budget.healthy, budget.desired, budget.forbids_eviction) == (0, 1, true)).await;
    assert!(matches!(evict(fixture, &pods[0]).await, CallResult::NoAllowance(_)));
}

async fn a_stale_uid_spares_the_new_pod_of_that_name_but_spends_its_budget(fixture: &impl ClusterFixture) {
    let old = fixture.run(AppKind::StatefulSet).await.remove(0);
    assert_eq!(evict(fixture, &old).await, CallResult::Done);
    let new = wait_for_replacement(fixture, &old).await;
    assert_eq!(new.id.name, old.id.name);
    fixture.add_budget("budget", 1);
    wait_for_budget(fixture, |budget| budget.allowed == 1).await;

    assert_eq!(evict(fixture, &old).await, CallResult::Outdated);
    wait_for_budget(fixture, |budget| (budget.allowed, budget.granted) == (0, 1)).await;
    let delete = Operation::Delete { pod: old.id.clone(), grace_seconds: 1 };
    assert_eq!(fixture.cluster().perform(&delete).await, CallResult::Outdated);
    assert_eq!(wait_for_replacement(fixture, &old).await.id, new.id);
}

async fn a_finalizer_keeps_a_pod_which_can_be_evicted_again(fixture: &impl ClusterFixture) {
    let pod = fixture.run(AppKind::WithFinalizer).await.remove(0);
    assert_eq!(evict(fixture, &pod).await, CallResult::Done);
    let is_held = |found: &Pod| found.id == pod.id && found.is_terminating() && found.phase == PodPhase::Finished;
    fixture
        .wait_for_pods(|pods| pods.iter().any(is_held) && pods.iter().any(Pod::is_serving))
        .await;
    assert_eq!(evict(fixture, &pod).await, CallResult::Done);
}

async fn a_detached_pod_is_replaced_and_its_replica_set_takes_it_back(fixture: &impl ClusterFixture) {
    let pod = fixture.run(AppKind::Deployment(1)).await.remove(0);
    mark(fixture, Marks::default().cordoned_for(DRAIN)).await;
    let deployment = read_snapshot(&mut fixture.cluster().watch()).await.workload_of(&pod).unwrap().id.clone();
    let (id, owner) = (pod.id.clone(), Some(deployment.uid.clone()));
    let annotation = DetachAnnotation {
        drain: DRAIN,
        installation: None,
        hash: pod.labels.get(HASH_LABEL).unwrap().clone(),
        replicas: 1,
        serving: 1,
    };
    let (version, replica_set) = (pod.version.clone(), pod.owner.clone().unwrap().uid);
    let detach =
        Operation::Detach { pod: id.clone(), version, replica_set, deployment, annotation: annotation.clone() };
    assert_eq!(fixture.cluster().perform(&detach).await, CallResult::Done);
    assert_eq!(fixture.cluster().perform(&detach).await, CallResult::Outdated);
    let detached = fixture
        .wait_for_pods(|pods| pods.len() == 2)
        .await
        .into_iter()
        .find(|pod| pod.id == id)
        .unwrap();
    assert_eq!((detached.detached(), detached.labels.get(HASH_LABEL)), (Some(&annotation), None));
    assert_eq!(detached.owner.unwrap().kind, OwnerKind::Deployment);

    let offer = Operation::Offer {
        pod: id.clone(),
        version: detached.version,
        hash: annotation.hash,
        deployment: owner.clone(),
    };
    assert_eq!(fixture.cluster().perform(&offer).await, CallResult::Done);
    // The ReplicaSet now has one pod too many. It deletes the replacement, because that pod has no node.
    let adopted = fixture.wait_for_pods(|pods| pods.len() == 1).await.remove(0);
    assert_eq!((&adopted.id, adopted.detachment.unwrap().stage), (&id, marks::DetachStage::Adopted));

    let forget = Operation::Forget { pod: id, version: adopted.version, deployment: owner };
    assert_eq!(fixture.cluster().perform(&forget).await, CallResult::Done);
    let restored = fixture.wait_for_pods(|_| true).await.remove(0);
    assert_eq!(Pod { version: pod.version.clone(), ..restored }, pod);
}

async fn a_pod_gets_one_placeholder_however_often_it_is_asked_for(fixture: &impl ClusterFixture) {
    let pod = fixture.run(AppKind::Deployment(1)).await.remove(0);
    let reserve = Operation::Reserve {
        pod: pod.id.clone(),
        drain: DRAIN,
        installation: Default::default(),
        affinities: Vec::new(),
    };
    assert_eq!(fixture.cluster().perform(&reserve).await, CallResult::Done);
    assert_eq!(fixture.cluster().perform(&reserve).await, CallResult::Outdated);

    let is_bound = |found: &Pod| {
        found.node.is_some() && found.placeholder.as_ref().is_some_and(|placeholder| placeholder.pod == pod.id.uid)
    };
    let placeholder = eventually(async || fixture.all_pods().await.into_iter().find(is_bound)).await.id;
    let discard = Operation::Discard { placeholder };
    assert_eq!(fixture.cluster().perform(&discard).await, CallResult::Done);
    assert_eq!(fixture.cluster().perform(&discard).await, CallResult::Gone);
}

async fn a_watch_lists_everything_and_then_follows_changes(fixture: &impl ClusterFixture) {
    let pod = fixture.run(AppKind::StatefulSet).await.remove(0);
    let mut changes = fixture.cluster().watch();
    let mut seen = read_snapshot(&mut changes).await;
    assert_eq!(
        seen.workload_of(&pod).map(|workload| (workload.id.kind, workload.replicas)),
        Some((OwnerKind::StatefulSet, 1))
    );

    assert_eq!(evict(fixture, &pod).await, CallResult::Done);
    let mut was_terminating = false;
    while let Some(known) = seen.pod(&pod.id.uid) {
        was_terminating |= known.is_terminating();
        seen.apply(next(&mut changes).await);
    }
    assert!(was_terminating);
}

pub(super) async fn evict(fixture: &impl ClusterFixture, pod: &Pod) -> CallResult {
    fixture
        .cluster()
        .perform(&Operation::Evict { pod: pod.id.clone(), grace_seconds: None })
        .await
}

/// The real node controller also writes to the node, so the first try may fail with `Outdated`.
pub(super) async fn mark(fixture: &impl ClusterFixture, marks: Marks) {
    eventually(async || {
        let operation = Operation::Mark { node: Box::new(fixture.node().await?), marks: marks.clone() };
        (fixture.cluster().perform(&operation).await == CallResult::Done).then_some(())
    })
    .await;
}

pub(super) async fn wait_for_replacement(fixture: &impl ClusterFixture, old: &Pod) -> Pod {
    fixture
        .wait_for_pods(|pods| matches!(pods, [only] if only.id != old.id && only.is_serving()))
        .await
        .remove(0)
}

async fn wait_for_budget(fixture: &impl ClusterFixture, wanted: impl Fn(&Budget) -> bool) {
    let fits = |object: &Object| match object {
        Object::Budget(budget) => *budget.namespace == *fixture.namespace() && !budget.stale && wanted(budget),
        _ => false,
    };
    eventually(async || fixture.cluster().list(Kind::Budget).try_concat().await.unwrap().into_iter().find(fits)).await;
}

async fn read_snapshot(changes: &mut BoxStream<'_, Change>) -> Snapshot {
    let mut seen = Snapshot::default();
    while !seen.is_current() {
        seen.apply(next(changes).await);
    }
    seen
}

async fn next(changes: &mut BoxStream<'_, Change>) -> Change {
    timeout(TIMEOUT, changes.next())
        .await
        .expect("a change comes")
        .expect("a watch never ends")
}
