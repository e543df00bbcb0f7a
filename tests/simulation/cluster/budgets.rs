//! PodDisruptionBudgets: what an eviction takes from one, and the controller that recounts it later.

use std::{collections::BTreeMap, time::Duration};

use ebbtide::domain::{
    call::CallResult,
    names::Name,
    selector::{Requirement, Selector, Test},
    snapshot::{Budget, Kind, Object, Pod},
};
use jiff::Timestamp;

use super::{Cluster, NAMESPACE, app_of};

/// How long a granted eviction counts against the budget if its pod does not go.
const GRANT_LIFE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    MaxUnavailable(usize),
    MinAvailable(usize),
}

pub struct Pdb {
    pub apps: Vec<Name>,
    limit: Limit,
    pub object: Budget,
    /// By the pod's name, so a namesake inherits the entry.
    grants: BTreeMap<Name, Timestamp>,
}

impl Pdb {
    pub fn covers(&self, pod: &Pod) -> bool {
        app_of(pod).is_some_and(|app| self.apps.contains(app))
    }
}

impl Cluster {
    /// Creates the budget or replaces its spec. Either way its status is behind until the next count.
    pub fn set_budget(&mut self, name: &str, apps: Vec<Name>, limit: Limit, frees_unready: bool) {
        apps.iter().for_each(|app| self.upset(app));
        let (status, grants) = self.budgets.remove(name).map(|it| (it.object, it.grants)).unwrap_or_default();
        let object = Budget {
            namespace: NAMESPACE.into(),
            name: name.into(),
            uid: name.into(),
            selector: Some(Selector(vec![Requirement { key: "app".into(), test: Test::In(apps.clone()) }])),
            forbids_eviction: limit == Limit::MaxUnavailable(0),
            frees_unready,
            stale: true,
            ..status
        };
        self.budgets.insert(name.into(), Pdb { apps, limit, object: object.clone(), grants });
        self.put_budget(object);
    }

    pub fn remove_budget(&mut self, name: &Name) {
        if let Some(budget) = self.budgets.remove(name) {
            budget.apps.iter().for_each(|app| self.upset(app));
            self.withdraw(Kind::Budget, &budget.object.uid);
        }
    }

    pub(super) fn spend_budget(&mut self, pod: &Pod) -> Result<(), CallResult> {
        let mut covering = self.budgets.values_mut().filter(|budget| budget.covers(pod));
        let Some(budget) = covering.next() else { return Ok(()) };
        if covering.next().is_some() {
            return Err(CallResult::Refused("This pod has more than one PodDisruptionBudget".into()));
        }
        let status = budget.object.clone();
        if !pod.is_serving() && (status.frees_unready || (status.healthy >= status.desired && status.desired > 0)) {
            return Ok(());
        }
        if status.stale || status.allowed == 0 {
            return Err(CallResult::NoAllowance(
                "Cannot evict pod as it would violate the pod's disruption budget.".into(),
            ));
        }
        budget.grants.insert(pod.id.name.clone(), self.now + GRANT_LIFE);
        let granted = budget.grants.len();
        self.put_budget(Budget { allowed: status.allowed - 1, granted, ..status });
        Ok(())
    }

    /// How many pods the budget expects, and how many of them it wants healthy.
    pub fn needs(&self, budget: &Pdb) -> (usize, usize) {
        match budget.limit {
            Limit::MinAvailable(least) => (self.pods.values().filter(|pod| budget.covers(pod)).count(), least),
            Limit::MaxUnavailable(most) => {
                let present = budget.apps.iter().filter(|app| self.pods_of(app).next().is_some());
                let expected: usize = present.map(|app| self.apps[app].replicas).sum();
                (expected, expected.saturating_sub(most))
            }
        }
    }

    /// Returns when a grant runs out next.
    pub fn count_budgets(&mut self) -> Option<Timestamp> {
        for name in self.budgets.keys().cloned().collect::<Vec<_>>() {
            let budget = &self.budgets[&name];
            let mut grants = budget.grants.clone();
            grants.retain(|pod, until| self.now < *until && self.named(pod).is_some_and(|pod| !pod.is_terminating()));
            let is_healthy = |pod: &&Pod| budget.covers(pod) && pod.is_serving() && !grants.contains_key(&pod.id.name);
            let (healthy, (expected, desired)) = (self.pods.values().filter(is_healthy).count(), self.needs(budget));
            let allowed = if expected == 0 { 0 } else { healthy.saturating_sub(desired) };
            let counted = Budget {
                stale: false,
                allowed,
                healthy,
                desired,
                expected,
                granted: grants.len(),
                ..budget.object.clone()
            };
            if counted != budget.object {
                self.put_budget(counted);
            }
            self.budgets.entry(name).and_modify(|budget| budget.grants = grants);
        }
        self.budgets.values().flat_map(|budget| budget.grants.values()).min().copied()
    }

    fn put_budget(&mut self, mut object: Budget) {
        object.version = self.version();
        self.publish(Kind::Budget, Object::Budget(Box::new(object.clone())));
        self.budgets.entry(object.name.clone()).and_modify(|budget| budget.object = object);
    }
}
