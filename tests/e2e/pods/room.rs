//! The estimate of room agrees with the scheduler.

use ebbtide_sandbox::{App, Node, wait};
use serde_json::{Value, json};

use crate::support::{Stage, db};

fn container(fields: Value) -> Value {
    let mut container = json!({"name": "main", "image": "unused"});
    container.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"containers": [container]})
}

fn give_a_gpu(stage: &Stage, node: &Node) {
    let gpus = json!({"example.com/gpu": "1"});
    let status = json!({"status": {"capacity": gpus, "allocatable": gpus}});
    stage.api().patch(&format!("/api/v1/nodes/{}/status", node.name()), &status).ok();
}

#[test]
fn a_last_pod_waits_for_a_gpu_a_host_port_or_a_node_without_its_rival() {
    let rival = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "rival"}}});
    for needs in [
        container(json!({"resources": {"limits": {"example.com/gpu": "1"}}})),
        container(json!({"ports": [{"containerPort": 80, "hostPort": 8080}]})),
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rival]}}}),
    ] {
        let stage = Stage::with([]);
        give_a_gpu(&stage, &stage.node);
        give_a_gpu(&stage, &stage.spare);
        stage.run([App::pod("rival").pod_spec(needs.clone()).on(&stage.spare)]);
        stage.run([db(1).pod_spec(needs)]);
        let drain = stage.drain();
        drain.is_blocked_by("no_room", &["db-0"]);
        stage.finish("rival");
        drain.ends("done");
        wait::until("the successor serves", || stage.serving("db") == 1);
    }
}

#[test]
fn a_last_pod_takes_the_room_of_a_pod_with_a_negative_priority() {
    let stage = Stage::with([db(1).cpu("20")]);
    let class = json!({"metadata": {"name": stage.name()}, "value": -1});
    stage.api().post("/apis/scheduling.k8s.io/v1/priorityclasses", &class).ok();
    stage.run([App::pod("spare-room").cpu("20").priority_class(stage.name()).on(&stage.spare)]);
    stage.drain().ends("done");
    wait::until("the successor serves", || stage.serving("db") == 1);
}
