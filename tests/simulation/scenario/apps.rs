//! Random apps and their budgets.

use ebbtide::domain::{
    duration::Duration,
    names::{Name, NodeName},
    request::Mode,
    selector::Selector,
    snapshot::{Kind, NodeAffinity, Object, OwnerKind, Toleration, TrafficSelector},
};
use jiff::Timestamp;

use super::{DEDICATED, Difficulty, taint};
use crate::{
    cluster::{App, Cluster, Limit, NAMESPACE, Operator, Recreation, START, Storage, only_on},
    rng::Rng,
};

/// Where a workload's pods can run.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Anywhere,
    PastCordons,
    ByNodeName,
    BySelector,
    OnDedicatedNode,
    WithLocalVolumes,
}

pub fn add(cluster: &mut Cluster, rng: &mut Rng, difficulty: Difficulty) {
    for number in 0..rng.between(1, 3) {
        add_workload(cluster, rng, difficulty, number);
    }
    match rng.between(0, 11) {
        0 | 1 => cluster.add_app(App::new("agent", Some(OwnerKind::DaemonSet), 1)),
        2 | 3 => add_custom_controller(cluster, rng),
        4 => add_storage_operator(cluster, rng),
        5 | 6 => add_job(cluster, rng, difficulty),
        7 if difficulty == Difficulty::Any => cluster.add_app(with_scruples(App::new("bare", None, 1), cluster, rng)),
        _ => {}
    }
}

fn add_workload(cluster: &mut Cluster, rng: &mut Rng, difficulty: Difficulty, number: usize) {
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
    let mut app = timed(App::new(&format!("{name}{number}"), Some(kind), rng.between(1, 5)), rng);
    if kind == Deployment {
        app.max_surge = rng.one_of([0, 1, 1, 1, 2]);
        app.min_ready = Duration::seconds(rng.one_of([0, 0, 2]));
        app.replicas = rng.one_of([1, app.replicas, app.replicas]);
    }
    if kind == StatefulSet {
        app.min_ready = Duration::seconds(rng.one_of([0, 0, 0, 4]));
        app.storage = rng.chance(0.5).then_some(Storage::Network);
    }
    let placement = place(&mut app, cluster, rng, difficulty);
    if placement == Placement::Anywhere && rng.chance(0.08) {
        app.needs_lease = true;
        app.replicas = rng.between(1, 2);
    }
    app.template.requests.millicores = rng.one_of([100, 100, 500, 1_500]);
    app.template.critical = rng.chance(0.15);
    app.template.opted_out = rng.chance(0.05);
    app.never_ready = difficulty.allows_obstacle(rng, 0.03);
    app.template.finalizers = difficulty
        .allows_obstacle(rng, 0.05)
        .then(|| "example.com/hold".into())
        .into_iter()
        .collect();
    app.template.consent.protected_until = difficulty.allows_obstacle(rng, 0.03).then_some(Timestamp::MAX);
    if rng.chance(0.1) {
        let (uid, local_backends) =
            (format!("service-{number}").into(), Some(Selector::equal_to(&app.template.labels)));
        let service = TrafficSelector { namespace: NAMESPACE.into(), uid, local_backends, by_hash: Vec::new() };
        cluster.put_object(Kind::Service, Object::TrafficSelector(Box::new(service)));
    }
    let moves_freely = matches!(placement, Placement::Anywhere | Placement::PastCordons) && !app.needs_lease;
    if rng.chance(0.45) && (moves_freely || difficulty == Difficulty::Any) {
        add_budget(cluster, rng, difficulty, &app);
    }
    cluster.add_app(app);
}

fn timed(mut app: App, rng: &mut Rng) -> App {
    app.starts_in = rng.millis(0, 3_000);
    app.stops_in = rng.millis(0, 2_000);
    if rng.chance(0.03) {
        app.template.grace_seconds = 45;
        app.stops_in = rng.millis(35_000, 60_000);
    }
    app
}

fn place(app: &mut App, cluster: &mut Cluster, rng: &mut Rng, difficulty: Difficulty) -> Placement {
    use Placement::*;
    let node = NodeName::from(rng.one_of(["n0", "n1"]));
    // Pods that need a certain node have to wait for a person if that node is retired.
    let nodes_may_return = difficulty != Difficulty::Easy(Mode::Retire);
    match rng.between(0, 24) {
        0..=2 => {
            app.template.tolerations = [Toleration::default()].into();
            // A volume that comes back with a successor keeps a storage operator from lifting its budget.
            app.storage = app.storage.filter(|_| difficulty == Difficulty::Any);
            PastCordons
        }
        3 => {
            app.template.node = Some(node);
            app.storage = None;
            ByNodeName
        }
        4 => {
            app.template.affinity = only_on(&node);
            BySelector
        }
        5 if nodes_may_return => {
            cluster.edit_node(&node, |node| {
                node.labels = node.labels.with(DEDICATED, "yes".into());
                node.taints = difficulty.allows_obstacle(rng, 0.5).then(|| taint(DEDICATED)).into_iter().collect();
            });
            app.template.affinity = NodeAffinity(vec![Selector::equal_to(&[(DEDICATED, "yes")].into_iter().collect())]);
            app.template.tolerations = [Toleration { key: Some(DEDICATED.into()), ..Toleration::default() }].into();
            OnDedicatedNode
        }
        6..=8 if nodes_may_return && app.kind == Some(OwnerKind::StatefulSet) => {
            app.storage = Some(Storage::Local);
            WithLocalVolumes
        }
        _ => Anywhere,
    }
}

fn add_budget(cluster: &mut Cluster, rng: &mut Rng, difficulty: Difficulty, app: &App) {
    // If the other app has a budget already, the two budgets overlap.
    let other = rng.pick(cluster.apps.keys().cloned()).filter(|_| difficulty.allows_obstacle(rng, 0.25));
    let apps: Vec<Name> = other.into_iter().chain([app.name.clone()]).collect();
    let limit = match difficulty {
        Difficulty::Easy(_) => Limit::MaxUnavailable(rng.between(1, 3)),
        Difficulty::Any => limit(rng, app.replicas),
    };
    cluster.set_budget(&format!("budget-{}", app.name), apps, limit, rng.chance(0.2));
}

pub fn limit(rng: &mut Rng, replicas: usize) -> Limit {
    if rng.chance(0.7) {
        Limit::MaxUnavailable(rng.one_of([0, 1, 1, 1, 1, 2, 2, 3]))
    } else {
        Limit::MinAvailable(rng.between(1, replicas))
    }
}

fn add_custom_controller(cluster: &mut Cluster, rng: &mut Rng) {
    let mut app = timed(App::new("custom", Some(OwnerKind::Custom), rng.one_of([1, 3, 3, 4, 5])), rng);
    app.recreation = rng.one_of([Recreation::AtOnce, Recreation::AfterEnd, Recreation::AfterEnd, Recreation::Never]);
    if rng.chance(0.15) {
        app.template.node = Some("n0".into());
    } else if app.recreation != Recreation::Never && rng.chance(0.3) {
        cluster.add_operated_budget(&app.name, Operator::OnCordon);
    }
    cluster.add_app(app);
}

/// A storage pod, and critical pods that use its volumes.
fn add_storage_operator(cluster: &mut Cluster, rng: &mut Rng) {
    let engine = App::new("storage", Some(OwnerKind::Custom), 1);
    cluster.add_operated_budget(&engine.name, Operator::OnceVolumesHaveLeft);
    cluster.add_app(engine);
    let mut user = timed(App::new("vault", Some(OwnerKind::StatefulSet), rng.between(1, 3)), rng);
    user.storage = Some(Storage::Network);
    user.template.critical = true;
    cluster.add_app(user);
}

fn add_job(cluster: &mut Cluster, rng: &mut Rng, difficulty: Difficulty) {
    let mut app = timed(App::new("job", Some(OwnerKind::Job), rng.between(1, 3)), rng);
    if difficulty == Difficulty::Any {
        app.backoff_limit = rng.one_of([None, Some(0), Some(1), Some(1), Some(2), Some(3)]);
        app = with_scruples(app, cluster, rng);
    }
    cluster.add_app(app);
}

/// May give the pods a reason to stay: an annotation, or data.
fn with_scruples(mut app: App, cluster: &Cluster, rng: &mut Rng) -> App {
    let until = rng.one_of([Timestamp::MAX, START - cluster.clock_lead + Duration::seconds(10)]);
    app.template.consent.protected_until = rng.chance(0.25).then_some(until);
    app.template.empty_dirs = rng.chance(0.15).then(|| "cache".into()).into_iter().collect();
    app
}
