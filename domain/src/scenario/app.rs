//! The workloads of a scene.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Hold, NAMESPACE, label_in};
use crate::{
    duration::Duration,
    names::{Name, NodeName},
    snapshot::{AntiAffinity, HostPort, Needs, NodeAffinity, Owner, OwnerKind, Pod, Retries, Toleration, Workload},
};

pub(super) const GPU: &str = "example.com/gpu";

/// A controller and its pods, which have the label `app=NAME`.
///
/// Replicas are named `NAME-0`, `NAME-1` and so on. A StatefulSet uses a name again; other controllers count on.
/// A Job, a bare pod or a custom controller with one pod has just the pod `NAME`.
#[derive(Clone)]
pub struct App {
    pub(super) name: Name,
    /// Its kind is the app's kind. Unused for a bare pod.
    pub(super) controller: Workload,
    pub(super) is_bare: bool,
    pub(super) template: Pod,
    pub(super) nodes: Vec<NodeName>,
    pub(super) starts_in: Duration,
    pub(super) holds: BTreeSet<Hold>,
    pub(super) starts_ready: bool,
    pub(super) gets_ready: bool,
    pub(super) is_recreated: bool,
    pub(super) retries: Option<Retries>,
    pub(super) disk: Option<Disk>,
}

/// The kind of an app's volume. The claim and the volume are both named `NAME-data`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disk {
    ReadWriteOnce,
    ReadWriteMany,
    HostPath,
    /// Usable only on nodes that have this label and value.
    BoundTo(&'static str, &'static str),
}

impl App {
    pub fn deployment(name: &str, replicas: usize) -> Self {
        Self::new(OwnerKind::Deployment, name, replicas).controller(|deployment| deployment.max_surge = 1)
    }

    pub fn stateful_set(name: &str, replicas: usize) -> Self {
        Self::new(OwnerKind::StatefulSet, name, replicas)
    }

    pub fn job(name: &str) -> Self {
        Self::new(OwnerKind::Job, name, 1).pods(|pod| pod.is_one_off = true)
    }

    /// The pods of a custom controller that recreates them.
    pub fn operated(name: &str, replicas: usize) -> Self {
        Self { is_recreated: true, ..Self::new(OwnerKind::Custom, name, replicas) }
    }

    /// Makes a Job visible, with these retries.
    pub fn retries(self, retries: Retries) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// Replacements run, but do not become Ready.
    pub fn never_ready_again(self) -> Self {
        Self { gets_ready: false, ..self }
    }

    /// The pods can run only on nodes that have this label and value.
    pub fn only_on(self, label: &str, value: &str) -> Self {
        self.pods(|pod| pod.affinity = NodeAffinity(vec![label_in(label, &[value])]))
    }

    /// A pod with no controller.
    pub fn bare_pod(name: &str) -> Self {
        Self { is_bare: true, ..Self::job(name) }
    }

    pub fn new(kind: OwnerKind, name: &str, replicas: usize) -> Self {
        let controller = Workload {
            id: Owner { kind, name: name.into(), uid: format!("{kind:?}/{name}").into() },
            namespace: NAMESPACE.into(),
            owner: None,
            replicas,
            node: None,
            protects_pods: false,
            max_surge: 0,
            min_ready: Duration::ZERO,
            hash: None,
            failure: None,
        };
        Self {
            name: name.into(),
            controller,
            is_bare: false,
            template: Pod { labels: [("app", name)].into_iter().collect(), grace_seconds: 30, ..Pod::default() },
            nodes: vec!["a".into()],
            starts_in: Duration::seconds(1),
            holds: BTreeSet::new(),
            starts_ready: true,
            gets_ready: true,
            is_recreated: kind.is_workload(),
            retries: None,
            disk: None,
        }
    }

    /// Deals the first pods out to `nodes`, and adds those nodes to the cluster if they are new.
    pub fn on(self, nodes: &[&str]) -> Self {
        Self { nodes: nodes.iter().map(|&node| node.into()).collect(), ..self }
    }

    /// Changes any field of the app's pods.
    pub fn pods(mut self, change: impl FnOnce(&mut Pod)) -> Self {
        change(&mut self.template);
        self
    }

    /// Changes any field of the app's controller.
    pub fn controller(mut self, change: impl FnOnce(&mut Workload)) -> Self {
        change(&mut self.controller);
        self
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.pods(|pod| pod.labels = pod.labels.with(key, value.into()))
    }

    pub fn critical(self) -> Self {
        self.pods(|pod| pod.critical = true)
    }

    pub fn safe_to_evict(self) -> Self {
        self.pods(|pod| pod.consent.safe_to_evict = true)
    }

    /// The pods ask not to be disrupted.
    pub fn protected(self) -> Self {
        self.pods(|pod| pod.consent.protected_until = Some(Timestamp::MAX))
    }

    /// The pods tolerate every taint, so their replacements come back to a cordoned node.
    pub fn tolerating(self) -> Self {
        self.pods(|pod| pod.tolerations = [Toleration::default()].into())
    }

    /// The pods have an `emptyDir` on disk.
    pub fn scratch(self, volume: &str) -> Self {
        self.pods(|pod| pod.empty_dirs = [volume.into()].into())
    }

    /// A node has 32 cores.
    pub fn cores(self, cores: u64) -> Self {
        self.pods(|pod| pod.requests.millicores = cores * 1000)
    }

    /// A node has no GPU until `give_gpus`.
    pub fn gpus(self, count: u64) -> Self {
        self.needs(Needs { resources: [(GPU.into(), count)].into(), ..Needs::default() })
    }

    pub fn host_port(self, number: i32) -> Self {
        self.needs(Needs { host_ports: [HostPort { number, protocol: "TCP".into() }].into(), ..Needs::default() })
    }

    /// The pods have a required anti-affinity to those of `app`.
    pub fn away_from(self, app: &str, topology_key: &str) -> Self {
        let term =
            AntiAffinity { topology_key: topology_key.into(), selector: label_in("app", &[app]), namespaces: None };
        self.needs(Needs { anti_affinity: [term].into(), ..Needs::default() })
    }

    fn needs(self, needs: Needs) -> Self {
        self.pods(|pod| pod.needs = Some(needs.into()))
    }

    pub fn disk(self, disk: Disk) -> Self {
        let claim = self.volume_name();
        Self { disk: Some(disk), ..self }.pods(|pod| pod.claims = [claim].into())
    }

    pub fn starts_in(self, seconds: i64) -> Self {
        Self { starts_in: Duration::seconds(seconds), ..self }
    }

    /// The first pods run, but are not Ready.
    pub fn unready(self) -> Self {
        Self { starts_ready: false, ..self }
    }

    /// Replacements do not start until `lift(Hold::Start, app)`.
    pub fn slow_to_start(mut self) -> Self {
        self.holds.insert(Hold::Start);
        self
    }

    /// The pods do not stop until `lift(Hold::Stop, app)`. Their grace period is a day.
    pub fn slow_to_stop(mut self) -> Self {
        self.holds.insert(Hold::Stop);
        self.pods(|pod| pod.grace_seconds = 24 * 3600)
    }

    pub(super) fn volume_name(&self) -> Name {
        format!("{}-data", self.name).into()
    }
}
