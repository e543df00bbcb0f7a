//! The Job controller. Each pod that is deleted while it runs costs its Job a retry.

use ebbtide::domain::{
    names::Uid,
    snapshot::{Job, Kind, Object, Owner, OwnerKind, Retries},
};

use super::{App, Cluster, app_of};

impl Cluster {
    pub(super) fn reconcile_job(&mut self, app: &App, owner: &Owner) {
        let retries = app
            .backoff_limit
            .map_or(Retries::Unlimited, |_| Retries::Left(self.retries_left(app).unwrap_or(0)));
        let job = Job { uid: owner.uid.clone(), node: app.template.node.clone(), retries };
        self.put_if_changed(Kind::Job, Object::Job(Box::new(job)));
        let replicas = if self.has_failed(app) { 0 } else { app.replicas };
        self.reconcile_replicas(app, owner, replicas, None);
    }

    pub(super) fn count_job_failure(&mut self, uid: &Uid) {
        let pod = self.pods.get(uid).filter(|pod| pod.is_live() && pod.controller_is(OwnerKind::Job));
        if let Some(job) = pod.and_then(app_of) {
            *self.job_failures.entry(job.clone()).or_default() += 1;
        }
    }

    pub fn has_failed(&self, job: &App) -> bool {
        job.backoff_limit.is_some() && self.retries_left(job).is_none()
    }

    /// `None` if the Job has no limit, or has passed it.
    pub fn retries_left(&self, job: &App) -> Option<u32> {
        job.backoff_limit?.checked_sub(self.job_failures.get(&job.name).copied().unwrap_or(0))
    }
}
