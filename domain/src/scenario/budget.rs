//! The PodDisruptionBudgets of a scene.

use super::NAMESPACE;
use crate::{
    selector::{Requirement, Selector, Test},
    snapshot::Budget,
};

/// A budget's spec. The budget covers the app that has its name, unless [`Pdb::over`] names others.
#[derive(Clone)]
pub struct Pdb {
    pub(super) limit: Limit,
    /// The cluster fills in the counts.
    pub(super) budget: Budget,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    MaxUnavailable(usize),
    MinAvailable(usize),
}

impl Pdb {
    pub fn max_unavailable(name: &str, pods: usize) -> Self {
        Self::new(name, Limit::MaxUnavailable(pods))
    }

    pub fn min_available(name: &str, pods: usize) -> Self {
        Self::new(name, Limit::MinAvailable(pods))
    }

    fn new(name: &str, limit: Limit) -> Self {
        let budget = Budget {
            namespace: NAMESPACE.into(),
            name: name.into(),
            uid: format!("Budget/{name}").into(),
            forbids_eviction: limit == Limit::MaxUnavailable(0),
            ..Budget::default()
        };
        Self { limit, budget }.over(&[name])
    }

    pub fn over(self, apps: &[&str]) -> Self {
        self.selecting("app", apps)
    }

    pub fn selecting(self, label: &str, values: &[&str]) -> Self {
        self.with(|budget| budget.selector = Some(label_in(label, values)))
    }

    /// Changes any field but the counts.
    pub fn with(mut self, change: impl FnOnce(&mut Budget)) -> Self {
        change(&mut self.budget);
        self
    }
}

pub fn label_in(label: &str, values: &[&str]) -> Selector {
    Selector(vec![Requirement {
        key: label.into(),
        test: Test::In(values.iter().map(|&value| value.into()).collect()),
    }])
}
