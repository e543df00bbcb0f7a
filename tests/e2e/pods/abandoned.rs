//! A detached pod whose Deployment, ReplicaSet or drain has gone.

use ebbtide_sandbox::{Hold, shared, wait};
use serde_json::{Value, json};

use crate::support::{Stage, change_template, detached, surging_drain, web};

#[test]
fn a_detached_pod_serves_until_it_is_replaced_though_its_deployment_was_deleted_with_cascade_orphan() {
    let stage = Stage::with([web(1)]);
    let (drain, _) = surging_drain(&stage, json!({}));
    stage
        .api()
        .delete(&stage.deployment_path("web"))
        .json(&json!({"propagationPolicy": "Orphan"}))
        .ok();
    wait::until("the Deployment is gone", || !stage.api().get(&stage.deployment_path("web")).succeeds());
    stage.give_the_server_a_turn();
    stage.assert_untouched("web");

    stage.remove_hold(Hold::Start, "web");
    drain.ends("done");
    assert_eq!(stage.fewest_serving("web"), 1);
}

#[test]
fn a_pod_is_handed_back_after_a_restore_from_a_backup_that_lacks_its_drain() {
    let mut stage = Stage::with([web(1)]);
    let backup = shared::postgres().create_database().unwrap();
    stage.database.restore_into(&backup).unwrap();
    let (_, pod) = surging_drain(&stage, json!({}));
    stage.server.kill();
    stage.server.set("DATABASE_URL", backup.url());
    stage.start();

    wait::until("the pod is its ReplicaSet's again", || detached(&stage).is_empty());
    let owners = stage.api().get(&pod.path()).ok()["metadata"]["ownerReferences"].take();
    assert_eq!((owners.as_array().unwrap().len(), &owners[0]["kind"]), (1, &json!("ReplicaSet")));
    assert_eq!(stage.fewest_serving("web"), 1);
}

#[test]
fn a_pod_whose_replica_set_was_pruned_goes_once_the_new_version_serves_though_its_drain_was_cancelled() {
    let mut stage = Stage::with([web(1)]);
    let (drain, pod) = surging_drain(&stage, json!({}));
    stage.server.kill();
    change_template(&stage);
    let sets = format!("/apis/apps/v1/namespaces/{}/replicasets", stage.name());
    let old = wait::until_some("the rollout has begun", || {
        let mut sets = stage.api().get(&sets).ok()["items"].as_array()?.clone();
        let is_old = |set: &Value| set["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1";
        (sets.len() == 2).then(|| sets.swap_remove(usize::from(!is_old(&sets[0]))))
    });
    stage
        .api()
        .delete(&format!("{sets}/{}", old["metadata"]["name"].as_str().unwrap()))
        .send();
    stage.start();
    drain.cancel();
    drain.ends("cancelled");
    assert_eq!(detached(&stage).len(), 1);

    stage.remove_hold(Hold::Start, "web");
    wait::until("the old pod is gone", || !stage.api().get(&pod.path()).succeeds());
    assert_eq!(stage.fewest_serving("web"), 1);
}
