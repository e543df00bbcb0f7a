//! What an eviction costs a Job, as the real Job controller counts it.

use ebbtide_sandbox::{App, wait};
use serde_json::{Value, json};

use crate::support::{Stage, amend};

fn has_failed(stage: &Stage, job: &str) -> bool {
    let job = stage.api().get(&format!("/apis/batch/v1/namespaces/{}/jobs/{job}", stage.name())).ok();
    job["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|condition| condition["type"] == "Failed")
}

fn on_eviction(action: &str, retries: u32) -> Value {
    let rule = json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
    json!({"backoffLimit": retries, "podFailurePolicy": {"rules": [rule]}})
}

#[test]
fn exactly_the_jobs_that_an_eviction_would_fail_are_waited_for() {
    let job = |name, spec| App::job(name).spec(spec).fails_when_stopped();
    let stage = Stage::with([
        job("spare", json!({"backoffLimit": 1})),
        job("lenient", on_eviction("Ignore", 0)),
        job("last", json!({"backoffLimit": 0})),
        job("strict", on_eviction("FailJob", 6)),
    ]);
    let drain = stage.drain();
    let blocker = drain.is_blocked_by("waiting_for_pod", &["last-", "strict-", "pods.job"]);
    assert_eq!(blocker["pod_count"], 2);
    wait::until("the other two are retried", || ["spare", "lenient"].iter().all(|job| stage.pods(job).len() == 2));
    stage.assert_untouched("last");

    amend(&stage, &drain, json!({"pods": {"job": "evict"}})).ok();
    drain.ends("done");
    wait::until("both Jobs have failed", || has_failed(&stage, "last") && has_failed(&stage, "strict"));
    assert!(!has_failed(&stage, "spare") && !has_failed(&stage, "lenient"));
}
