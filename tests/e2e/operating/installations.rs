//! An installation and its database: its id, another installation's nodes, and Postgres inside the cluster.

use ebbtide::store::Postgres;
use ebbtide_sandbox::{Database, shared, wait};
use serde_json::json;

use crate::support::{DELAY, OWNER, Stage, amend, assert_mentions, db, problem, refusal_of_both, spread};

#[tokio::test]
async fn an_installation_is_its_database_wherever_that_is_restored() {
    let id = async |database: &Database| Postgres::connect(&database.url()).await.unwrap().installation();
    let [first, second, restored] = [(); 3].map(|()| shared::postgres().create_database().unwrap());
    let own = id(&first).await;
    assert_eq!(id(&first).await, own);
    assert_ne!(id(&second).await, own);

    for setting in ["TimeZone = 'Asia/Kathmandu'", "DateStyle = 'SQL, DMY'"] {
        restored.query(&format!("ALTER DATABASE {} SET {setting}", restored.name)).unwrap();
    }
    first.restore_into(&restored).unwrap();
    assert_eq!(id(&restored).await, own);
}

#[test]
fn another_installations_node_is_refused_unless_it_is_taken_over() {
    let stage = Stage::with([db(1)]);
    let (drain, installation) = ("00000000-0000-7000-8000-000000000001", "00000000-0000-8000-8000-000000000002");
    let mark = json!({"drain": drain, "installation": installation, "own_cordon": true, "own_label": false});
    stage.node.annotate(OWNER, &mark.to_string());
    stage.node.cordon();
    let refusal = refusal_of_both(&stage, json!({}), 409, "node_held");
    assert_eq!((&refusal["drain"], &refusal["nodes"]), (&json!(drain), &json!([stage.node.name()])));
    assert_mentions(&refusal["detail"], &["another installation", "take_over"]);

    assert_eq!(stage.plan(json!({"on_conflict": "take_over"}))["accepted"], true);
    stage.drain_with(json!({"on_conflict": "take_over"})).ends("done");
}

#[test]
fn a_drain_that_would_strand_its_own_postgres_is_refused_until_there_is_room() {
    let stage = Stage::with([]);
    let only_here = json!({"nodeSelector": {"storage": stage.name()}});
    stage.node.set_label("storage", stage.name());
    stage.run([db(1).pod_spec(only_here)]);
    // No container runs, so the pod only claims the address of the test's Postgres.
    let status = json!({"status": {"podIP": stage.database.address.ip()}});
    stage.api().patch(&stage.path("pods/db-0/status"), &status).ok();
    let refusal = refusal_of_both(&stage, json!({}), 422, "would_strand_database");
    assert_mentions(&refusal["detail"], &[&format!("{}/db-0", stage.name())]);
    assert!(stage.account.writes().is_empty());

    stage.spare.set_label("storage", stage.name());
    assert_eq!(stage.plan(json!({}))["accepted"], true);
    stage.drain().ends("done");
}

#[test]
fn neither_a_change_nor_a_second_drain_may_strand_its_own_postgres() {
    let stage = Stage::with([]);
    let only_here = json!({"nodeSelector": {"storage": stage.name()}});
    stage.node.set_label("storage", stage.name());
    stage.run([db(1).pod_spec(only_here).annotation("karpenter.sh/do-not-disrupt", "true")]);
    let status = json!({"status": {"podIP": stage.database.address.ip()}});
    stage.api().patch(&stage.path("pods/db-0/status"), &status).ok();
    stage.node.annotate(DELAY, "");
    let drain = stage.drain();
    drain.is_blocked_by("delay_annotation", &[]);
    let evicting = json!({"pods": {"protected": "evict"}});
    problem(amend(&stage, &drain, evicting.clone()).send(), 422, "would_strand_database");

    stage.spare.set_label("storage", stage.name());
    amend(&stage, &drain, evicting).ok();
    let second = json!({"nodes": [stage.spare.name()], "allow_empty_cluster": true, "pods": {"protected": "evict"}});
    refusal_of_both(&stage, second, 422, "would_strand_database");
}

#[test]
fn a_standby_on_another_node_lets_the_node_of_its_own_postgres_be_drained() {
    let stage = Stage::with([spread(db(1), "db")]);
    stage
        .api()
        .patch(&format!("/apis/apps/v1/namespaces/{}/statefulsets/db", stage.name()), &json!({"spec": {"replicas": 2}}))
        .ok();
    wait::until("the standby serves", || stage.serving("db") == 2 && stage.spare.pods().len() == 1);
    let status = json!({"status": {"podIP": stage.database.address.ip()}});
    stage.api().patch(&stage.path("pods/db-0/status"), &status).ok();
    // No successor has a node now, so only the standby can serve.
    stage.spare.cordon();
    stage.drain_with(json!({"allow_empty_cluster": true}));
}
