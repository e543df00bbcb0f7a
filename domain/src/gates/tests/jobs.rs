//! A Job keeps a retry for each pod that it may yet count as failed.

use crate::{
    scenario::*,
    snapshot::{OwnerKind, Retries},
};

#[test]
fn a_pod_that_is_still_shutting_down_has_used_a_retry() {
    let job = App::new(OwnerKind::Job, "batch", 2)
        .on(&["a", "spare"])
        .retries(Retries::Left(1))
        .slow_to_stop();
    let mut scene = Scenario::with([job]);
    scene.delete_pod("batch-1");
    scene.drain(json!({}));
    scene.wait(10);
    assert_eq!(scene.pods_blocked_by(BlockerCode::WaitingForPod), ["batch-0"]);
}
