//! Leader election among the pods of an app that is Ready only with its Lease.

use ebbtide::domain::snapshot::{Kind, Lease, Object, Pod};

use super::{App, Cluster, NAMESPACE, app_of};

impl Cluster {
    /// A leader keeps its Lease for as long as its containers run, even while it shuts down.
    pub(super) fn elect_leader(&mut self, app: &App) {
        let running = || self.pods_of(&app.name).filter(|pod| pod.running_since.is_some());
        let leader = running().find(|pod| self.is_leader(pod)).or_else(|| running().find(|pod| pod.is_live()));
        let leader = leader.map(|pod| pod.id.clone());
        let lease = Lease {
            uid: format!("lease-{}", app.name).into(),
            namespace: NAMESPACE.into(),
            name: app.name.clone(),
            holder: leader.as_ref().map(|pod| pod.name.clone()),
            expires_at: None,
        };
        self.put_if_changed(Kind::Lease, Object::Lease(Box::new(lease)));
        match leader {
            Some(pod) => self.leaders.insert(app.name.clone(), pod.uid),
            None => self.leaders.remove(&app.name),
        };
    }

    pub fn is_leader(&self, pod: &Pod) -> bool {
        app_of(pod).and_then(|app| self.leaders.get(app)) == Some(&pod.id.uid)
    }
}
