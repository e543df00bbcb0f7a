//! What the rules for tolerating pods and for grace periods rely on.

use ebbtide::domain::{
    call::{CallResult, Operation},
    marks::Marks,
    snapshot::Pod,
};

use super::{
    cluster::{DRAIN, evict, mark, wait_for_replacement},
    fixtures::{AppKind, ClusterFixture, Memory, RealCluster},
};

on_both! { Memory, RealCluster:
    a_tolerating_pod_is_scheduled_on_a_cordoned_node,
    an_eviction_shortens_a_running_grace_period_past_a_budget_and_never_lengthens_it,
}

async fn a_tolerating_pod_is_scheduled_on_a_cordoned_node(fixture: &impl ClusterFixture) {
    let old = fixture.run(AppKind::Tolerating).await.remove(0);
    mark(fixture, Marks::default().cordoned_for(DRAIN)).await;
    assert_eq!(evict(fixture, &old).await, CallResult::Done);
    let new = wait_for_replacement(fixture, &old).await;
    assert_eq!((new.tolerates_cordon(), new.skipped_scheduler, new.node), (true, false, old.node));
}

async fn an_eviction_shortens_a_running_grace_period_past_a_budget_and_never_lengthens_it(
    fixture: &impl ClusterFixture,
) {
    let pod = fixture.run(AppKind::SlowToStop).await.remove(0);
    let first = evict_within(fixture, &pod, 500).await;
    fixture.add_budget("budget", 0);
    let shortened = evict_within(fixture, &pod, 300).await;
    assert_eq!((shortened.deletion_grace_seconds, shortened.terminating_since()), (300, first.terminating_since()));
    assert_eq!(evict_within(fixture, &pod, 400).await.deletion_time, shortened.deletion_time);
}

/// Returns the pod as the eviction leaves it.
async fn evict_within(fixture: &impl ClusterFixture, pod: &Pod, seconds: i64) -> Pod {
    let operation = Operation::Evict { pod: pod.id.clone(), grace_seconds: Some(seconds) };
    assert_eq!(fixture.cluster().perform(&operation).await, CallResult::Done);
    fixture.all_pods().await.into_iter().find(|found| found.id == pod.id).unwrap()
}
