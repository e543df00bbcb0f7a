//! Random clusters and requests. They are small, so that a fault often hits a node or a pod that is being drained.

use ebbtide::domain::{
    duration::Duration,
    names::{Name, NodeName},
    request::{Amendment, DrainRequest},
    selector::Selector,
    snapshot::{Kind, Object, OwnerKind, Taint, TaintEffect, Toleration, TrafficSelector},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    cluster::{App, Cluster, Limit, NAMESPACE, START},
    rng::Rng,
};

pub const DELAY: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/agent";

pub fn cluster(rng: &mut Rng) -> Cluster {
    let mut cluster = Cluster::default();
    let room = rng.one_of([4, 6, 100, 100, 100]);
    for number in 0..rng.between(3, 5) {
        cluster.add_node(&format!("n{number}"), ["a", "b"][number % 2], room);
    }
    for number in 0..rng.between(1, 3) {
        add_workload(&mut cluster, rng, number);
    }
    if rng.chance(0.5) {
        cluster.add_app(special_app(rng));
    }
    cluster.warm_up(rng);
    for name in cluster.nodes.keys().cloned().collect::<Vec<_>>() {
        cluster.edit_node(&name, |node| {
            node.marks.cordoned = rng.chance(0.08);
            node.marks.balancer_label = rng.chance(0.08).then(|| "true".into());
            node.delays.extend(rng.chance(0.1).then(|| DELAY.into()));
            let taint = Taint { key: "gpu".into(), value: None, effect: TaintEffect::NoSchedule, added: None };
            node.taints.extend(rng.chance(0.05).then_some(taint));
        });
    }
    cluster
}

fn add_workload(cluster: &mut Cluster, rng: &mut Rng, number: usize) {
    use OwnerKind::*;
    let (name, kind) = rng.one_of([
        ("web", Deployment),
        ("web", Deployment),
        ("web", Deployment),
        ("db", StatefulSet),
        ("db", StatefulSet),
        ("set", ReplicaSet),
        ("old", ReplicationController),
    ]);
    let mut app = App::new(&format!("{name}{number}"), Some(kind), rng.between(1, 5));
    app.starts_in = rng.millis(0, 3_000);
    app.stops_in = rng.millis(0, 2_000);
    if kind == Deployment {
        app.max_surge = rng.one_of([0, 1, 1, 1, 2]);
        app.min_ready = Duration::seconds(rng.one_of([0, 0, 2]));
    }
    app.has_volumes = kind == StatefulSet && rng.chance(0.5);
    app.never_ready = rng.chance(0.03);
    app.template.critical = rng.chance(0.15);
    app.template.opted_out = rng.chance(0.05);
    app.template.finalizers = rng.chance(0.05).then(|| "example.com/hold".into()).into_iter().collect();
    app.template.tolerations = rng.chance(0.06).then(Toleration::default).into_iter().collect();
    if rng.chance(0.1) {
        let (uid, local_backends) =
            (format!("service-{number}").into(), Some(Selector::equal_to(&app.template.labels)));
        let service = TrafficSelector { namespace: NAMESPACE.into(), uid, local_backends, by_hash: Vec::new() };
        cluster.put_object(Kind::Service, Object::TrafficSelector(Box::new(service)));
    }
    if rng.chance(0.5) {
        // If the other app has a budget already, the two budgets overlap.
        let mut apps: Vec<Name> = Vec::new();
        if let Some(other) = rng.pick(cluster.apps.keys().cloned())
            && rng.chance(0.25)
        {
            apps.push(other);
        }
        apps.push(app.name.clone());
        cluster.set_budget(&format!("budget{number}"), apps, limit(rng, app.replicas), rng.chance(0.2));
    }
    cluster.add_app(app);
}

pub fn limit(rng: &mut Rng, replicas: usize) -> Limit {
    if rng.chance(0.7) {
        Limit::MaxUnavailable(rng.one_of([0, 1, 1, 1, 1, 1, 2, 2]))
    } else {
        Limit::MinAvailable(rng.between(1, replicas))
    }
}

/// An app whose pod the rules treat specially.
fn special_app(rng: &mut Rng) -> App {
    let (name, kind) = rng.one_of([
        ("agent", Some(OwnerKind::DaemonSet)),
        ("agent", Some(OwnerKind::DaemonSet)),
        ("job", Some(OwnerKind::Job)),
        ("custom", Some(OwnerKind::Custom)),
        ("bare", None),
    ]);
    let mut app = App::new(name, kind, 1);
    let until = rng.one_of([Timestamp::MAX, START + Duration::seconds(10)]);
    app.template.consent.protected_until = rng.chance(0.3).then_some(until);
    app.template.empty_dirs = rng.chance(0.2).then(|| "cache".into()).into_iter().collect();
    app
}

pub fn request(rng: &mut Rng, cluster: &Cluster) -> DrainRequest {
    let mut fields = limits(rng, 0.35);
    if rng.chance(0.25) {
        fields["selector"] = json!(rng.one_of(["zone=a", "zone=b", "zone"]));
    } else {
        let nodes: Vec<&NodeName> = (0..rng.between(1, 3)).filter_map(|_| rng.pick(cluster.nodes.keys())).collect();
        fields["nodes"] = json!(nodes);
    }
    let options = [
        ("mode", 0.3, json!("rolling")),
        ("one_at_a_time_by", 0.15, json!("zone")),
        ("allow_empty_cluster", 0.07, json!(true)),
        ("on_conflict", 0.5, json!(rng.one_of(["attach", "take_over", "take_over"]))),
        ("pod_selector", 0.05, json!("app!=web0")),
        ("reserve_capacity", 0.25, json!(true)),
    ];
    for (field, chance, value) in options {
        if rng.chance(chance) {
            fields[field] = value;
        }
    }
    serde_json::from_value(fields).expect("a well-formed request")
}

pub fn amendment(rng: &mut Rng) -> Amendment {
    serde_json::from_value(limits(rng, 0.15)).expect("a well-formed amendment")
}

/// The fields that a request and an amendment share, each with the given chance.
fn limits(rng: &mut Rng, chance: f64) -> Value {
    let mut action = || rng.one_of(["evict", "evict", "evict", "wait", "leave"]);
    let pods = json!({
        "tolerating": action(), "protected": action(), "unreplicated": action(), "job": action(), "local_storage": action(),
    });
    let choices = [
        ("max_parallel", json!([1, 2, "50%"])),
        ("max_failures", json!([1, 5])),
        ("timeout", json!(["0s", "4s", "10s", "20s"])),
        ("on_timeout", json!(["pause", "force"])),
        ("on_failure", json!(["uncordon"])),
        ("settle", json!(["0s", "3s"])),
        ("delay_timeout", json!(["0s", "3s"])),
        ("stuck_timeout", json!(["2s"])),
        ("detach_timeout", json!(["0s", "2s"])),
        ("capacity_timeout", json!(["3s"])),
        ("grace_period", json!(["0s", "2s"])),
        ("keep_serving", json!(["0%", "50%", "75%", "75%", "100%"])),
        ("replace_first", json!(["always", "never"])),
        ("pods", json!([pods])),
    ];
    let chosen = choices.into_iter().filter_map(|(field, values)| {
        let value = rng.pick(values.as_array()?)?;
        rng.chance(chance).then(|| (field, value.clone()))
    });
    chosen.collect()
}
