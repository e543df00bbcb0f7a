//! The objects of the in-memory cluster. Each is built from its number when it is needed, so no two share memory, as if
//! a watch had delivered them.

use ebbtide::domain::{
    duration::Duration,
    marks::HASH_LABEL,
    names::{Name, NodeName, PodRef, Uid},
    selector::{Labels, Selector},
    snapshot::{Budget, Node, Owner, OwnerKind, Pod, PodPhase, Resources, Toleration, Workload},
};
use jiff::Timestamp;
use uuid::Uuid;

const APPS_IN_A_NAMESPACE: usize = 20;

/// Objects are numbered within their category.
#[derive(Clone, Copy)]
pub enum Category {
    Node = 1,
    Pod,
    Replacement,
    Daemon,
    DaemonSet,
    Deployment,
    ReplicaSet,
    Budget,
}

/// A hash that looks random and is the same in every run.
pub fn stable_hash(category: Category, number: usize) -> u64 {
    let mix = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(((category as u64) << 40) + number as u64))) >> 1
}

pub fn uid(category: Category, number: usize) -> Uid {
    Uuid::from_u64_pair(stable_hash(category, number), number as u64).to_string().into()
}

pub fn number_in(uid: &Uid) -> usize {
    Uuid::parse_str(uid).expect("the UID is one of this cluster's").as_u64_pair().1 as usize
}

pub fn node_name(number: usize) -> NodeName {
    format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number / 250, number % 250).into()
}

pub fn node(number: usize) -> Node {
    let (name, zone) = (node_name(number), ["eu-west-1a", "eu-west-1b", "eu-west-1c"][number % 3]);
    let labels = [
        ("kubernetes.io/hostname", &*name),
        ("kubernetes.io/arch", "amd64"),
        ("kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/arch", "amd64"),
        ("beta.kubernetes.io/os", "linux"),
        ("node.kubernetes.io/instance-type", "m6i.4xlarge"),
        ("topology.kubernetes.io/region", "eu-west-1"),
        ("topology.kubernetes.io/zone", zone),
        ("topology.ebs.csi.aws.com/zone", zone),
        ("eks.amazonaws.com/capacityType", "ON_DEMAND"),
        ("eks.amazonaws.com/nodegroup", "general-purpose-20260101120000"),
        ("eks.amazonaws.com/nodegroup-image", "ami-0123456789abcdef0"),
    ];
    Node {
        labels: labels.into_iter().collect(),
        name: node_name(number),
        uid: uid(Category::Node, number),
        ready: true,
        allocatable: Resources { millicores: 16_000, memory_bytes: 64 << 30, pods: 110 },
        ..Node::default()
    }
}

fn namespace(app: usize) -> Name {
    format!("team-{}-production", app / APPS_IN_A_NAMESPACE).into()
}

fn app_name(app: usize) -> String {
    format!("checkout-service-{app}")
}

fn hash(app: usize) -> String {
    format!("{:010x}", stable_hash(Category::ReplicaSet, app) >> 23)
}

fn replica_set(app: usize) -> Owner {
    let name = format!("{}-{}", app_name(app), hash(app)).into();
    Owner { kind: OwnerKind::ReplicaSet, name, uid: uid(Category::ReplicaSet, app) }
}

pub fn deployment(app: usize) -> Owner {
    Owner { kind: OwnerKind::Deployment, name: app_name(app).into(), uid: uid(Category::Deployment, app) }
}

/// The app's Deployment and its ReplicaSet.
pub fn workloads(app: usize, replicas: usize) -> [Workload; 2] {
    let workload = |id, owner, max_surge, hash| Workload {
        id,
        namespace: namespace(app),
        owner,
        replicas,
        node: None,
        protects_pods: false,
        max_surge,
        min_ready: Duration::ZERO,
        hash,
        failure: None,
    };
    [
        workload(deployment(app), None, replicas.div_ceil(4), None),
        workload(replica_set(app), Some(deployment(app)), 0, Some(hash(app).into())),
    ]
}

/// Two apps in three have a budget, with `maxUnavailable: 25%`.
pub fn budget(app: usize, replicas: usize, healthy: usize) -> Option<Budget> {
    let desired = replicas - replicas.div_ceil(4);
    (!app.is_multiple_of(3)).then(|| Budget {
        namespace: namespace(app),
        name: app_name(app).into(),
        uid: uid(Category::Budget, app),
        selector: Some(Selector::equal_to(&Labels::from_iter([("app.kubernetes.io/name", app_name(app))]))),
        allowed: healthy.saturating_sub(desired),
        healthy,
        desired,
        expected: replicas,
        ..Budget::default()
    })
}

fn running(category: Category, number: usize, namespace: Name, owner: Owner, node: usize) -> Pod {
    let name = format!("{}-{:05x}", owner.name, stable_hash(category, number) >> 43).into();
    Pod {
        id: PodRef { namespace, name, uid: uid(category, number) },
        node: Some(node_name(node)),
        owner: Some(owner),
        phase: PodPhase::Running,
        ready_since: Some(Timestamp::UNIX_EPOCH),
        grace_seconds: 30,
        requests: Resources { millicores: 250, memory_bytes: 512 << 20, pods: 1 },
        ..Pod::default()
    }
}

pub fn pod(category: Category, number: usize, app: usize, node: usize) -> Pod {
    let labels = [
        ("app.kubernetes.io/name", app_name(app)),
        ("app.kubernetes.io/instance", format!("{}-production", app_name(app))),
        ("app.kubernetes.io/component", "backend".into()),
        ("app.kubernetes.io/managed-by", "Helm".into()),
        ("app.kubernetes.io/version", "2.14.3".into()),
        ("helm.sh/chart", format!("{}-1.8.0", app_name(app))),
        (HASH_LABEL, hash(app)),
    ];
    Pod { labels: labels.into_iter().collect(), ..running(category, number, namespace(app), replica_set(app), node) }
}

pub const DAEMONS: [&str; 3] = ["kube-proxy", "network-agent", "log-collector"];

pub fn daemon(set: usize, node: usize) -> Pod {
    let owner = Owner { kind: OwnerKind::DaemonSet, name: DAEMONS[set].into(), uid: uid(Category::DaemonSet, set) };
    let labels = [("app.kubernetes.io/name", DAEMONS[set]), ("controller-revision-hash", "6d8f7c9b54")];
    let pressures = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];
    let toleration = |key| Toleration { key: Some(format!("node.kubernetes.io/{key}").into()), ..Default::default() };
    Pod {
        labels: labels.into_iter().collect(),
        tolerations: pressures.map(toleration).into(),
        ..running(Category::Daemon, node * DAEMONS.len() + set, "kube-system".into(), owner, node)
    }
}
