//! Random clusters and requests. They are small, so that a fault often hits a node or a pod that is being drained.

mod apps;
mod requests;

pub use apps::limit;
use ebbtide::domain::{
    request::Mode,
    snapshot::{Taint, TaintEffect},
};
use jiff::SignedDuration;
pub use requests::{amendment, easy_request, request};

use crate::{cluster::Cluster, rng::Rng};

pub const DELAY: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/agent";
/// The label and the taint of a dedicated node.
pub const DEDICATED: &str = "gpu";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difficulty {
    /// One drain in this mode, with nothing in its way that needs a person. Only the faults are against it.
    Easy(Mode),
    Any,
}

impl Difficulty {
    pub fn random(rng: &mut Rng) -> Self {
        if rng.chance(0.15) { Self::Easy(rng.one_of([Mode::Retire, Mode::Rolling])) } else { Self::Any }
    }

    /// Decides whether to add something that a drain may not get past by itself.
    fn allows_obstacle(self, rng: &mut Rng, chance: f64) -> bool {
        self == Self::Any && rng.chance(chance)
    }
}

pub fn cluster(rng: &mut Rng, difficulty: Difficulty) -> Cluster {
    let mut cluster = Cluster::default();
    cluster.clock_lead = SignedDuration::from_secs(rng.one_of([0, 0, 0, 0, 7, -7, 600, -600]));
    let room = if difficulty.allows_obstacle(rng, 0.4) { rng.one_of([4, 6]) } else { 100 };
    for number in 0..rng.between(3, 5) {
        cluster.add_node(&format!("n{number}"), ["a", "b"][number % 2], room);
    }
    apps::add(&mut cluster, rng, difficulty);
    cluster.warm_up(rng);
    for name in cluster.nodes.keys().cloned().collect::<Vec<_>>() {
        cluster.edit_node(&name, |node| {
            node.marks.cordoned = difficulty.allows_obstacle(rng, 0.08);
            node.marks.balancer_label = rng.chance(0.08).then(|| "true".into());
            node.delays.extend(difficulty.allows_obstacle(rng, 0.1).then(|| DELAY.into()));
            node.taints.extend(difficulty.allows_obstacle(rng, 0.05).then(|| taint("maintenance")));
        });
        if difficulty.allows_obstacle(rng, 0.02) {
            cluster.switch_off(&name);
        }
    }
    cluster
}

fn taint(key: &str) -> Taint {
    Taint { key: key.into(), value: None, effect: TaintEffect::NoSchedule, added: None }
}
