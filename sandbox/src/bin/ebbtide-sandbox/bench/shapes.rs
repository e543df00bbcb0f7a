//! The pools that the benchmark drains, and the shortest possible time for each.

use std::time::Duration;

use ebbtide_sandbox::{App, TestNamespace};
use serde_json::json;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// A few large Deployments under tight budgets, and a lone replica.
    Shop,
    /// StatefulSets that move one pod at a time, and their clients.
    Data,
    /// Many Deployments of one to three replicas.
    Tenants,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shop => "shop",
            Self::Data => "data",
            Self::Tenants => "tenants",
        }
    }

    pub fn nodes(self) -> usize {
        match self {
            Self::Shop => 4,
            Self::Data => 5,
            Self::Tenants => 8,
        }
    }

    pub fn workloads(self) -> Vec<Workload> {
        use Kind::{Deployment, StatefulSet};
        match self {
            Self::Shop => vec![
                Workload::new("storefront", Deployment, 8).budget(1).takes(3, 1),
                Workload::new("checkout", Deployment, 4).budget(1).takes(4, 2),
                Workload::new("search", Deployment, 12).budget(3).takes(2, 1),
                Workload::new("mailer", Deployment, 6).takes(1, 2),
                Workload::new("back-office", Deployment, 1).takes(3, 1),
            ],
            Self::Data => vec![
                Workload::new("database", StatefulSet, 3).budget(1).takes(4, 1),
                Workload::new("broker", StatefulSet, 5).budget(1).takes(2, 1),
                Workload::new("cache", StatefulSet, 6).budget(2).takes(1, 1),
                Workload::new("ingest", Deployment, 10).budget(2).takes(2, 1),
                Workload::new("reports", Deployment, 2).takes(3, 1),
            ],
            Self::Tenants => (0..24)
                .map(|number| {
                    let replicas = 1 + number % 3;
                    let tenant = Workload::new(&format!("tenant-{number}"), Deployment, replicas);
                    let tenant = tenant.takes(1 + u64::from(number % 4), 1);
                    if replicas > 1 { tenant.budget(1) } else { tenant }
                })
                .collect(),
        }
    }

    /// Workloads move in parallel, so the slowest workload sets the limit.
    pub fn limit(self) -> Duration {
        self.workloads().iter().map(Workload::limit).max().unwrap_or_default()
    }

    /// Runs the workloads and a DaemonSet on a pool, and then adds a new pool of the same size. Returns the old nodes'
    /// names.
    pub fn build(self, namespace: &TestNamespace) -> Vec<String> {
        let add_pool = |pool: &str| -> Vec<_> {
            (0..self.nodes())
                .map(|number| namespace.add_node(&format!("{pool}-{number}")).name().to_owned())
                .collect()
        };
        let (old, workloads) = (add_pool("old"), self.workloads());
        namespace.run(workloads.iter().map(Workload::app).chain([App::daemon_set("log-shipper")]));
        for Workload { name, budget, .. } in &workloads {
            if let Some(unavailable) = budget {
                namespace.add_budget(name, name, json!({"maxUnavailable": unavailable}));
            }
        }
        add_pool("new");
        old
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Deployment,
    StatefulSet,
}

pub struct Workload {
    pub name: String,
    kind: Kind,
    pub replicas: u32,
    /// Its budget's `maxUnavailable`.
    budget: Option<u32>,
    start: Duration,
    stop: Duration,
}

impl Workload {
    fn new(name: &str, kind: Kind, replicas: u32) -> Self {
        Self { name: name.to_owned(), kind, replicas, budget: None, start: Duration::ZERO, stop: Duration::ZERO }
    }

    fn budget(self, unavailable: u32) -> Self {
        Self { budget: Some(unavailable), ..self }
    }

    /// How many seconds a pod takes to start, and to stop.
    fn takes(self, start: u64, stop: u64) -> Self {
        Self { start: Duration::from_secs(start), stop: Duration::from_secs(stop), ..self }
    }

    fn app(&self) -> App {
        let app = match self.kind {
            Kind::Deployment => App::deployment(&self.name, self.replicas as usize),
            Kind::StatefulSet => App::stateful_set(&self.name, self.replicas as usize),
        };
        app.starts_in(&format!("{}s", self.start.as_secs()))
            .stops_in(&format!("{}s", self.stop.as_secs()))
    }

    /// The time to move every pod, if only starting and stopping pods took time.
    ///
    /// `down` pods may be missing at once: what the budget allows, or else half of a Deployment and one pod of a
    /// StatefulSet.
    ///
    /// - A StatefulSet's pod must stop before its replacement starts: `ceil(replicas / down) * (stop + start)`.
    /// - A Deployment also has `surge` pods, a quarter rounded up, replaced before they stop, and its pods stop while
    ///   others start. That makes `ceil(replicas / (down + surge))` rounds of `start`. The last round takes
    ///   `start + stop` if it needs the surge, and else the longer of the two.
    fn limit(&self) -> Duration {
        let Self { replicas, start, stop, .. } = *self;
        match self.kind {
            Kind::StatefulSet => (stop + start) * replicas.div_ceil(self.budget.unwrap_or(1)),
            Kind::Deployment => {
                let down = self.budget.unwrap_or(replicas / 2);
                let per_round = down + replicas.div_ceil(4);
                let earlier_rounds = replicas.div_ceil(per_round) - 1;
                let needs_surge = replicas - earlier_rounds * per_round > down;
                start * earlier_rounds + if needs_surge { start + stop } else { start.max(stop) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(kind: Kind, replicas: u32) -> u64 {
        Workload::new("app", kind, replicas).budget(1).takes(3, 1).limit().as_secs()
    }

    #[test]
    fn a_stateful_set_stops_and_starts_in_every_round() {
        assert_eq!(limit(Kind::StatefulSet, 5), 5 * (1 + 3));
    }

    #[test]
    fn a_deployment_waits_for_a_stop_only_if_its_last_round_needs_the_surge() {
        assert_eq!(limit(Kind::Deployment, 7), 3 * 3);
        assert_eq!(limit(Kind::Deployment, 8), 3 * 3 + 1);
    }
}
