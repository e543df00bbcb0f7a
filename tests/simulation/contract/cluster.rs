//! What the engine may rely on from a `Cluster`.

use ebbtide::domain::{
    call::{CallResult, Operation},
    detachment::{self, DetachAnnotation, HASH_LABEL},
    marks::Marks,
    names::DrainId,
    snapshot::{Budget, Change, Kind, Object, OwnerKind, Pod, PodPhase, Snapshot, TaintEffect},
};
use ebbtide_sandbox::wait::PATIENCE;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use tokio::time::timeout;
use uuid::Uuid;

use super::stages::{ApiServer, Memory, Shape, Stage, eventually};

on_both! { Memory, ApiServer:
    marks_are_written_only_over_the_version_that_was_seen,
    the_scheduler_keeps_off_a_tainted_node_and_a_cordoned_one,
    a_daemon_set_comes_back_past_a_cordon,
    a_budget_refuses_once_it_is_spent_but_stops_no_deletion,
    overlapping_budgets_refuse_every_eviction,
    an_unready_pod_is_held_by_a_budget_that_is_short,
    a_stale_uid_spares_the_namesake_but_spends_its_budget,
    a_finalizer_keeps_a_pod_which_can_be_evicted_again,
    a_detached_pod_is_replaced_and_its_replica_set_takes_it_back,
    a_pod_gets_one_placeholder_however_often_it_is_asked_for,
    a_watch_lists_everything_and_then_follows_changes,
}

const DRAIN: DrainId = DrainId(Uuid::from_u128(1));

async fn marks_are_written_only_over_the_version_that_was_seen(stage: &impl Stage) {
    let seen = Box::new(stage.node().await.unwrap());
    let marks = seen.marks.cordoned_for(DRAIN).out_of_balancers();
    mark(stage, marks.clone()).await;
    assert_eq!(stage.node().await.unwrap().marks, marks);

    let late = Operation::Mark { node: seen, marks: Marks::default() };
    assert_eq!(stage.cluster().perform(&late).await, CallResult::Outdated);
    stage.remove_node();
    assert_eq!((stage.cluster().perform(&late).await, stage.node().await), (CallResult::Gone, None));
}

async fn the_scheduler_keeps_off_a_tainted_node_and_a_cordoned_one(stage: &impl Stage) {
    let mut pods = stage.run(Shape::Deployment(1)).await;
    for closed in [Marks::default().queued_for(DRAIN, TaintEffect::NoSchedule), Marks::default().cordoned_for(DRAIN)] {
        mark(stage, closed).await;
        assert_eq!(evict(stage, &pods[0]).await, CallResult::Done);
        stage
            .pods_once(|pods| matches!(pods, [only] if only.node.is_none() && only.trouble.is_some()))
            .await;
        mark(stage, Marks::default().queued_for(DRAIN, TaintEffect::PreferNoSchedule)).await;
        pods = stage.pods_once(|pods| matches!(pods, [only] if only.is_serving())).await;
    }
}

async fn a_daemon_set_comes_back_past_a_cordon(stage: &impl Stage) {
    let old = stage.run(Shape::DaemonSet).await.remove(0);
    mark(stage, Marks::default().cordoned_for(DRAIN)).await;
    assert_eq!(evict(stage, &old).await, CallResult::Done);
    assert_eq!(successor(stage, &old).await.node, old.node);
}

async fn a_budget_refuses_once_it_is_spent_but_stops_no_deletion(stage: &impl Stage) {
    let pods = stage.run(Shape::Deployment(3)).await;
    stage.add_budget("budget", 1);
    mark(stage, Marks::default().cordoned_for(DRAIN)).await;
    budget_once(stage, |it| (it.allowed, it.healthy, it.desired, it.expected) == (1, 3, 2, 3)).await;

    assert_eq!(evict(stage, &pods[0]).await, CallResult::Done);
    assert!(matches!(evict(stage, &pods[1]).await, CallResult::NoAllowance(_)));
    budget_once(stage, |it| (it.allowed, it.healthy, it.granted) == (0, 2, 0)).await;
    let delete = Operation::Delete { pod: pods[1].id.clone(), grace_seconds: 1 };
    assert_eq!(stage.cluster().perform(&delete).await, CallResult::Done);

    let left = stage
        .pods_once(|now| now.len() == 3 && now.iter().all(Pod::is_live) && now.iter().any(|it| it.node.is_none()))
        .await;
    assert_eq!(evict(stage, &pods[0]).await, CallResult::Gone);
    assert_eq!(evict(stage, left.iter().find(|pod| pod.phase == PodPhase::Pending).unwrap()).await, CallResult::Done);
}

async fn overlapping_budgets_refuse_every_eviction(stage: &impl Stage) {
    let pods = stage.run(Shape::Deployment(2)).await;
    stage.add_budget("one", 2);
    stage.add_budget("two", 2);
    assert!(matches!(evict(stage, &pods[0]).await, CallResult::Refused(why) if why.contains("more than one")));
}

async fn an_unready_pod_is_held_by_a_budget_that_is_short(stage: &impl Stage) {
    let pods = stage.run(Shape::NeverReady).await;
    stage.add_budget("budget", 0);
    budget_once(stage, |it| (it.healthy, it.desired, it.forbids_eviction) == (0, 1, true)).await;
    assert!(matches!(evict(stage, &pods[0]).await, CallResult::NoAllowance(_)));
}

async fn a_stale_uid_spares_the_namesake_but_spends_its_budget(stage: &impl Stage) {
    let old = stage.run(Shape::StatefulSet).await.remove(0);
    assert_eq!(evict(stage, &old).await, CallResult::Done);
    let new = successor(stage, &old).await;
    assert_eq!(new.id.name, old.id.name);
    stage.add_budget("budget", 1);
    budget_once(stage, |it| it.allowed == 1).await;

    assert_eq!(evict(stage, &old).await, CallResult::Outdated);
    budget_once(stage, |it| (it.allowed, it.granted) == (0, 1)).await;
    let delete = Operation::Delete { pod: old.id.clone(), grace_seconds: 1 };
    assert_eq!(stage.cluster().perform(&delete).await, CallResult::Outdated);
    assert_eq!(successor(stage, &old).await.id, new.id);
}

async fn a_finalizer_keeps_a_pod_which_can_be_evicted_again(stage: &impl Stage) {
    let pod = stage.run(Shape::WithFinalizer).await.remove(0);
    assert_eq!(evict(stage, &pod).await, CallResult::Done);
    let is_held = |it: &Pod| it.id == pod.id && it.is_terminating() && it.phase == PodPhase::Finished;
    stage.pods_once(|pods| pods.iter().any(is_held) && pods.iter().any(Pod::is_serving)).await;
    assert_eq!(evict(stage, &pod).await, CallResult::Done);
}

async fn a_detached_pod_is_replaced_and_its_replica_set_takes_it_back(stage: &impl Stage) {
    let pod = stage.run(Shape::Deployment(1)).await.remove(0);
    mark(stage, Marks::default().cordoned_for(DRAIN)).await;
    let deployment = observe(&mut stage.cluster().watch()).await.workload_of(&pod).unwrap().id.clone();
    let (id, owner) = (pod.id.clone(), Some(deployment.uid.clone()));
    let note =
        DetachAnnotation { drain: DRAIN, hash: pod.labels.get(HASH_LABEL).unwrap().clone(), replicas: 1, serving: 1 };
    let (version, replica_set) = (pod.version.clone(), pod.owner.clone().unwrap().uid);
    let detach = Operation::Detach { pod: id.clone(), version, replica_set, deployment, note: note.clone() };
    assert_eq!(stage.cluster().perform(&detach).await, CallResult::Done);
    assert_eq!(stage.cluster().perform(&detach).await, CallResult::Outdated);
    let detached = stage.pods_once(|pods| pods.len() == 2).await.into_iter().find(|it| it.id == id).unwrap();
    assert_eq!((detached.detached(), detached.labels.get(HASH_LABEL)), (Some(&note), None));
    assert_eq!(detached.owner.unwrap().kind, OwnerKind::Deployment);

    let offer =
        Operation::Offer { pod: id.clone(), version: detached.version, hash: note.hash, deployment: owner.clone() };
    assert_eq!(stage.cluster().perform(&offer).await, CallResult::Done);
    // The ReplicaSet has one too many, and gives up the replacement, which has found no node.
    let adopted = stage.pods_once(|pods| pods.len() == 1).await.remove(0);
    assert_eq!((&adopted.id, adopted.detachment.unwrap().stage), (&id, detachment::DetachStage::Adopted));

    let forget = Operation::Forget { pod: id, version: adopted.version, deployment: owner };
    assert_eq!(stage.cluster().perform(&forget).await, CallResult::Done);
    let restored = stage.pods_once(|_| true).await.remove(0);
    assert_eq!(Pod { version: pod.version.clone(), ..restored }, pod);
}

async fn a_pod_gets_one_placeholder_however_often_it_is_asked_for(stage: &impl Stage) {
    let pod = stage.run(Shape::Deployment(1)).await.remove(0);
    let reserve = Operation::Reserve { pod: pod.id.clone(), drain: DRAIN, volumes: Vec::new() };
    assert_eq!(stage.cluster().perform(&reserve).await, CallResult::Done);
    assert_eq!(stage.cluster().perform(&reserve).await, CallResult::Outdated);

    let is_bound = |it: &Pod| it.node.is_some() && it.placeholder.as_ref().is_some_and(|it| it.pod == pod.id.uid);
    let placeholder = eventually(async || stage.all_pods().await.into_iter().find(is_bound)).await.id;
    let discard = Operation::Discard { placeholder };
    assert_eq!(stage.cluster().perform(&discard).await, CallResult::Done);
    assert_eq!(stage.cluster().perform(&discard).await, CallResult::Gone);
}

async fn a_watch_lists_everything_and_then_follows_changes(stage: &impl Stage) {
    let pod = stage.run(Shape::StatefulSet).await.remove(0);
    let mut changes = stage.cluster().watch();
    let mut seen = observe(&mut changes).await;
    assert_eq!(seen.workload_of(&pod).map(|it| (it.id.kind, it.replicas)), Some((OwnerKind::StatefulSet, 1)));

    assert_eq!(evict(stage, &pod).await, CallResult::Done);
    let mut was_terminating = false;
    while let Some(known) = seen.pod(&pod.id.uid) {
        was_terminating |= known.is_terminating();
        seen.apply(next(&mut changes).await);
    }
    assert!(was_terminating);
}

async fn evict(stage: &impl Stage, pod: &Pod) -> CallResult {
    stage
        .cluster()
        .perform(&Operation::Evict { pod: pod.id.clone(), grace_seconds: None })
        .await
}

/// The real node controller writes to a node too, so a first try may be outdated.
async fn mark(stage: &impl Stage, marks: Marks) {
    eventually(async || {
        let operation = Operation::Mark { node: Box::new(stage.node().await?), marks: marks.clone() };
        (stage.cluster().perform(&operation).await == CallResult::Done).then_some(())
    })
    .await;
}

async fn successor(stage: &impl Stage, old: &Pod) -> Pod {
    stage
        .pods_once(|pods| matches!(pods, [only] if only.id != old.id && only.is_serving()))
        .await
        .remove(0)
}

async fn budget_once(stage: &impl Stage, wanted: impl Fn(&Budget) -> bool) {
    let fits = |it: &Object| matches!(it, Object::Budget(it) if *it.namespace == *stage.namespace() && !it.stale && wanted(it));
    eventually(async || stage.cluster().list(Kind::Budget).try_concat().await.unwrap().into_iter().find(fits)).await;
}

async fn observe(changes: &mut BoxStream<'_, Change>) -> Snapshot {
    let mut seen = Snapshot::default();
    while !seen.is_current() {
        seen.apply(next(changes).await);
    }
    seen
}

async fn next(changes: &mut BoxStream<'_, Change>) -> Change {
    timeout(PATIENCE, changes.next())
        .await
        .expect("a change comes")
        .expect("a watch never ends")
}
