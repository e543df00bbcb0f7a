//! A server whose clock is wrong. The binary cannot be given another clock, so its engine runs inside the test.

use std::sync::Arc;

use ebbtide::{
    domain::{
        duration::Duration,
        names::DrainId,
        reconcile::Policy,
        request::{DrainRequest, PodAction},
        rules::validation::Refusal,
    },
    engine::{CreateError, Engine, ports::Cluster, system_clock},
    kubernetes::{Access, Kubernetes, PlaceholderSettings},
    store::Postgres,
};
use ebbtide_sandbox::{Drain, wait};
use serde_json::{Value, from_value, json};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::support::{Stage, db};

async fn an_hour_ahead(stage: &Stage) -> Engine {
    let access = Access { kubeconfig: Some(stage.account.kubeconfig()), context: None };
    let placeholders =
        PlaceholderSettings { namespace: stage.name().into(), priority_class: "unused".into(), image: "unused".into() };
    let cluster: Arc<dyn Cluster> = Arc::new(Kubernetes::connect(&access, placeholders).await.unwrap());
    let true_clock = system_clock();
    Engine {
        replica: Uuid::now_v7(),
        store: Arc::new(Postgres::connect(&stage.database.url()).await.unwrap()),
        clusters: [("default".into(), cluster)].into(),
        policy: Policy::default(),
        clock: Arc::new(move || true_clock() + Duration::minutes(60)),
    }
}

fn request(stage: &Stage, options: Value) -> DrainRequest {
    from_value(stage.request(options)).unwrap()
}

#[test]
fn a_clock_that_runs_ahead_does_not_end_a_grace_period_early() {
    let mut stage = Stage::unstarted([db(1).stops_in("3s")]);
    let runtime = Runtime::new().unwrap();
    let engine = runtime.block_on(an_hour_ahead(&stage));
    let id = DrainId(Uuid::now_v7());
    runtime
        .block_on(engine.create(id, request(&stage, json!({})), "test".into(), None))
        .unwrap();
    runtime.spawn(async move { engine.run(CancellationToken::new()).await });
    wait::until("the engine leads", || stage.node.is_cordoned());

    // This replica only serves the reads.
    stage.start();
    let drain = Drain::new(stage.server.api(), &json!({"id": id}));
    drain.ends("done");
    assert_eq!(drain.pod_states().into_values().collect::<Vec<_>>(), ["gone"]);
    assert!(drain.events_of("pod_unconfirmed").is_empty());
}

#[test]
fn a_clock_that_runs_ahead_does_not_end_a_protection_early_in_a_plan_or_a_request() {
    let stage = Stage::unstarted([db(1).annotation("karpenter.sh/do-not-disrupt", "30m")]);
    Runtime::new().unwrap().block_on(async {
        let engine = an_hour_ahead(&stage).await;
        let plan = engine.plan(request(&stage, json!({}))).await.unwrap();
        assert_eq!(plan.pods[0].verdict.action, PodAction::Wait);
        let refusing = request(&stage, json!({"pods": {"protected": "refuse"}}));
        let refusal = engine.create(DrainId(Uuid::now_v7()), refusing, "test".into(), None).await.unwrap_err();
        assert!(matches!(refusal, CreateError::Refused(Refusal::Pods(_))), "{refusal}");
    });
}
