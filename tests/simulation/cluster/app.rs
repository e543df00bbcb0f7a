//! The spec of an app: a workload, a DaemonSet, a Job or a bare pod.

use std::time::Duration;

use ebbtide::domain::{
    duration,
    names::Name,
    snapshot::{Owner, OwnerKind, Pod},
};

#[derive(Clone)]
pub struct App {
    pub name: Name,
    /// `None` is a bare pod, which nothing recreates.
    pub kind: Option<OwnerKind>,
    pub replicas: usize,
    pub template: Pod,
    /// The `pod-template-hash`. A new revision starts a rollout.
    pub revision: u32,
    pub max_surge: usize,
    pub min_ready: duration::Duration,
    pub starts_in: Duration,
    pub stops_in: Duration,
    pub never_ready: bool,
    /// A quota refuses the app's new pods.
    pub over_quota: bool,
    /// Each pod has a ReadWriteOnce claim.
    pub has_volumes: bool,
}

impl App {
    pub fn new(name: &str, kind: Option<OwnerKind>, replicas: usize) -> Self {
        Self {
            name: name.into(),
            kind,
            replicas,
            template: Pod { labels: [("app", name)].into_iter().collect(), grace_seconds: 5, ..Pod::default() },
            revision: 1,
            max_surge: 0,
            min_ready: duration::Duration::ZERO,
            starts_in: Duration::ZERO,
            stops_in: Duration::ZERO,
            never_ready: false,
            over_quota: false,
            has_volumes: false,
        }
    }

    pub fn controller(&self) -> Option<Owner> {
        Some(Owner { kind: self.kind?, name: self.name.clone(), uid: (*self.name).into() })
    }

    pub fn is_workload(&self) -> bool {
        self.kind.is_some_and(OwnerKind::is_workload)
    }
}

/// Returns `None` for a placeholder.
pub fn app_of(pod: &Pod) -> Option<&Name> {
    pod.labels.get("app")
}
