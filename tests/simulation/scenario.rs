//! Random clusters and requests. They are small, so that faults and drains meet often.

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
    cluster::{App, Cluster, Limit, NAMESPACE},
    dice::Dice,
    world::START,
};

pub const DELAY: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/agent";

pub fn cluster(dice: &mut Dice) -> Cluster {
    let mut cluster = Cluster::default();
    let room = dice.one_of([4, 6, 100, 100, 100]);
    for number in 0..dice.between(3, 5) {
        cluster.add_node(&format!("n{number}"), ["a", "b"][number % 2], room);
    }
    for number in 0..dice.between(1, 3) {
        add_workload(&mut cluster, dice, number);
    }
    if dice.chance(0.5) {
        cluster.add_app(oddity(dice));
    }
    cluster.warm_up(dice);
    for name in cluster.nodes.keys().cloned().collect::<Vec<_>>() {
        cluster.edit_node(&name, |node| {
            node.marks.cordoned = dice.chance(0.08);
            node.marks.balancer_label = dice.chance(0.08).then(|| "true".into());
            node.delays.extend(dice.chance(0.1).then(|| DELAY.into()));
            let taint = Taint { key: "gpu".into(), value: None, effect: TaintEffect::NoSchedule, added: None };
            node.taints.extend(dice.chance(0.05).then_some(taint));
        });
    }
    cluster
}

fn add_workload(cluster: &mut Cluster, dice: &mut Dice, number: usize) {
    use OwnerKind::*;
    let (name, kind) = dice.one_of([
        ("web", Deployment),
        ("web", Deployment),
        ("web", Deployment),
        ("db", StatefulSet),
        ("db", StatefulSet),
        ("set", ReplicaSet),
        ("old", ReplicationController),
    ]);
    let mut app = App::new(&format!("{name}{number}"), Some(kind), dice.between(1, 5));
    (app.starts_in, app.stops_in) = (dice.millis(0, 3_000), dice.millis(0, 2_000));
    if kind == Deployment {
        (app.max_surge, app.min_ready) = (dice.one_of([0, 1, 1, 1, 2]), Duration::seconds(dice.one_of([0, 0, 2])));
    }
    app.has_volumes = kind == StatefulSet && dice.chance(0.5);
    app.never_ready = dice.chance(0.03);
    app.template.critical = dice.chance(0.15);
    app.template.opted_out = dice.chance(0.05);
    app.template.finalizers = dice.chance(0.05).then(|| "example.com/hold".into()).into_iter().collect();
    app.template.tolerations = dice.chance(0.06).then(Toleration::default).into_iter().collect();
    if dice.chance(0.1) {
        let (uid, local_backends) =
            (format!("service-{number}").into(), Some(Selector::equal_to(&app.template.labels)));
        let service = TrafficSelector { namespace: NAMESPACE.into(), uid, local_backends, by_hash: Vec::new() };
        cluster.publish(Kind::Service, Object::TrafficSelector(Box::new(service)));
    }
    if dice.chance(0.5) {
        // The second app may have a budget already, and then the two overlap.
        let second = dice.pick(cluster.apps.keys().cloned()).filter(|_| dice.chance(0.25));
        let apps: Vec<Name> = second.into_iter().chain([app.name.clone()]).collect();
        cluster.set_budget(&format!("budget{number}"), apps, limit(dice, app.replicas), dice.chance(0.2));
    }
    cluster.add_app(app);
}

pub fn limit(dice: &mut Dice, replicas: usize) -> Limit {
    if dice.chance(0.7) {
        Limit::MaxUnavailable(dice.one_of([0, 1, 1, 1, 1, 1, 2, 2]))
    } else {
        Limit::MinAvailable(dice.between(1, replicas))
    }
}

/// A pod that the rules treat specially.
fn oddity(dice: &mut Dice) -> App {
    let (name, kind) = dice.one_of([
        ("agent", Some(OwnerKind::DaemonSet)),
        ("agent", Some(OwnerKind::DaemonSet)),
        ("job", Some(OwnerKind::Job)),
        ("custom", Some(OwnerKind::Custom)),
        ("bare", None),
    ]);
    let mut app = App::new(name, kind, 1);
    let until = dice.one_of([Timestamp::MAX, START + Duration::seconds(10)]);
    app.template.consent.protected_until = dice.chance(0.3).then_some(until);
    app.template.scratch = dice.chance(0.2).then(|| "cache".into()).into_iter().collect();
    app
}

pub fn request(dice: &mut Dice, cluster: &Cluster) -> DrainRequest {
    let mut fields = limits(dice, 0.35);
    if dice.chance(0.25) {
        fields["selector"] = json!(dice.one_of(["zone=a", "zone=b", "zone"]));
    } else {
        let nodes: Vec<&NodeName> = (0..dice.between(1, 3)).filter_map(|_| dice.pick(cluster.nodes.keys())).collect();
        fields["nodes"] = json!(nodes);
    }
    let options = [
        ("mode", 0.3, json!("rolling")),
        ("one_at_a_time_by", 0.15, json!("zone")),
        ("allow_empty_cluster", 0.07, json!(true)),
        ("on_conflict", 0.5, json!(dice.one_of(["attach", "take_over", "take_over"]))),
        ("pod_selector", 0.05, json!("app!=web0")),
        ("reserve_capacity", 0.25, json!(true)),
    ];
    for (field, chance, value) in options {
        if dice.chance(chance) {
            fields[field] = value;
        }
    }
    serde_json::from_value(fields).expect("a well-formed request")
}

pub fn amendment(dice: &mut Dice) -> Amendment {
    serde_json::from_value(limits(dice, 0.15)).expect("a well-formed amendment")
}

/// The fields that a request and an amendment share, each with the given chance.
fn limits(dice: &mut Dice, chance: f64) -> Value {
    let mut action = || dice.one_of(["evict", "evict", "evict", "wait", "leave"]);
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
        let value = dice.pick(values.as_array()?).filter(|_| dice.chance(chance))?;
        Some((field, value.clone()))
    });
    chosen.collect()
}
