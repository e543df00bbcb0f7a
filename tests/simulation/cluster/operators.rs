//! Operators that own a budget. It allows no eviction until the operator lifts it.

use ebbtide::domain::{names::Name, snapshot::Node};

use super::{Cluster, Limit, Pdb};

/// When an operator lifts its budget.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// When the node of one of its pods is cordoned, as CloudNativePG does.
    OnCordon,
    /// When that node also has no volume attached any more, as Longhorn does.
    OnceVolumesHaveLeft,
}

impl Cluster {
    pub fn add_operated_budget(&mut self, app: &Name, operator: Operator) {
        let name = Name::from(format!("budget-{app}"));
        self.set_budget(&name, vec![app.clone()], Limit::MaxUnavailable(0), false);
        self.budgets.entry(name).and_modify(|budget| {
            budget.operator = Some(operator);
            budget.object.owner = Some(app.clone());
        });
    }

    pub(super) fn run_operators(&mut self) {
        let changes: Vec<(Name, Vec<Name>, Limit)> = self
            .budgets
            .iter()
            .filter_map(|(name, budget)| {
                let wanted = self.wanted_limit(budget).filter(|wanted| *wanted != budget.limit)?;
                Some((name.clone(), budget.apps.clone(), wanted))
            })
            .collect();
        for (name, apps, limit) in changes {
            self.set_budget(&name, apps, limit, false);
        }
    }

    fn wanted_limit(&self, budget: &Pdb) -> Option<Limit> {
        let operator = budget.operator?;
        let may_leave = |node: &Node| {
            node.marks.cordoned && (operator == Operator::OnCordon || self.attached_to(&node.name).next().is_none())
        };
        let mut hosts = self.pods.values().filter(|pod| budget.covers(pod)).filter_map(|pod| self.host_of(pod));
        Some(Limit::MaxUnavailable(usize::from(hosts.any(may_leave))))
    }
}
