//! PodDisruptionBudgets: how an eviction spends a budget, and the controller that updates the status later.

use std::{collections::BTreeMap, time::Duration};

use ebbtide::domain::{
    call::CallResult,
    names::Name,
    selector::{Requirement, Selector, Test},
    snapshot::{Budget, Kind, Object, Pod},
};
use jiff::Timestamp;

use super::{Cluster, NAMESPACE, Operator, app_of};

/// How long an allowed eviction counts against the budget if the pod does not start to terminate.
const DISRUPTION_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    MaxUnavailable(usize),
    MinAvailable(usize),
}

pub struct Pdb {
    pub apps: Vec<Name>,
    pub(super) limit: Limit,
    pub operator: Option<Operator>,
    pub object: Budget,
    /// As `status.disruptedPods`, with the time at which each entry expires. The key is the pod's name, so a new pod of
    /// the same name inherits the entry.
    disrupted_pods: BTreeMap<Name, Timestamp>,
}

impl Pdb {
    pub fn covers(&self, pod: &Pod) -> bool {
        app_of(pod).is_some_and(|app| self.apps.contains(app))
    }
}

impl Cluster {
    /// Creates the budget or replaces its spec. The status is stale until the next `update_budget_statuses`.
    pub fn set_budget(&mut self, name: &str, apps: Vec<Name>, limit: Limit, frees_unready: bool) {
        for app in &apps {
            self.record_uncounted_change(app);
        }
        let operator = self.budgets.get(name).and_then(|old| old.operator);
        let (status, disrupted_pods) =
            self.budgets.remove(name).map(|old| (old.object, old.disrupted_pods)).unwrap_or_default();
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
        self.budgets
            .insert(name.into(), Pdb { apps, limit, operator, object: object.clone(), disrupted_pods });
        self.put_budget(object);
    }

    pub fn remove_budget(&mut self, name: &Name) {
        if let Some(budget) = self.budgets.remove(name) {
            for app in &budget.apps {
                self.record_uncounted_change(app);
            }
            self.remove_object(Kind::Budget, &budget.object.uid);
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
        budget.disrupted_pods.insert(pod.id.name.clone(), self.now + DISRUPTION_TIMEOUT);
        let granted = budget.disrupted_pods.len();
        self.put_budget(Budget { allowed: status.allowed - 1, granted, ..status });
        Ok(())
    }

    /// How many pods the budget expects, and how many of them must be healthy.
    pub fn expected_and_desired(&self, budget: &Pdb) -> (usize, usize) {
        match budget.limit {
            Limit::MinAvailable(least) => (self.pods.values().filter(|pod| budget.covers(pod)).count(), least),
            Limit::MaxUnavailable(most) => {
                let present = budget.apps.iter().filter(|app| self.pods_of(app).next().is_some());
                let expected: usize = present.map(|app| self.apps[app].replicas).sum();
                (expected, expected.saturating_sub(most))
            }
        }
    }

    /// Returns the time at which the next entry of `disrupted_pods` expires.
    pub fn update_budget_statuses(&mut self) -> Option<Timestamp> {
        for name in self.budgets.keys().cloned().collect::<Vec<_>>() {
            let budget = &self.budgets[&name];
            let mut disrupted_pods = budget.disrupted_pods.clone();
            disrupted_pods
                .retain(|pod, until| self.now < *until && self.pod_named(pod).is_some_and(|pod| !pod.is_terminating()));
            let is_healthy =
                |pod: &&Pod| budget.covers(pod) && pod.is_serving() && !disrupted_pods.contains_key(&pod.id.name);
            let (healthy, (expected, desired)) =
                (self.pods.values().filter(is_healthy).count(), self.expected_and_desired(budget));
            let allowed = if expected == 0 { 0 } else { healthy.saturating_sub(desired) };
            let counted = Budget {
                stale: false,
                allowed,
                healthy,
                desired,
                expected,
                granted: disrupted_pods.len(),
                ..budget.object.clone()
            };
            if counted != budget.object {
                self.put_budget(counted);
            }
            self.budgets.entry(name).and_modify(|budget| budget.disrupted_pods = disrupted_pods);
        }
        self.budgets.values().flat_map(|budget| budget.disrupted_pods.values()).min().copied()
    }

    fn put_budget(&mut self, mut object: Budget) {
        object.version = self.next_serial();
        self.put_object(Kind::Budget, Object::Budget(Box::new(object.clone())));
        self.budgets.entry(object.name.clone()).and_modify(|budget| budget.object = object);
    }
}
