//! A test bench for the real [`Planner`]: a small cluster in memory, and a clock that only the test moves.
//!
//! ```text
//! let mut scene = Scenario::with([App::stateful_set("db", 2)]);
//! scene.drain(json!({"settle": "5s"}));
//! scene.run_until(DrainState::Done);
//! assert_eq!(scene.calls(Evict), [("db-0", 5.0), ("db-1", 7.0)]);
//! ```
//!
//! Apps run on the node `a`, and their replacements find room on the node `spare`. A pod takes one second to stop and
//! one second to start. Calls and watches take no time. Times are seconds since the start of the scenario.
//!
//! The planner steps only when the engine would step it: after a command, a result or a watched change, and at
//! `next_wake`. So a forgotten wake-up fails the test. A test that fails prints every event and call.
//!
//! | File | What a test finds there |
//! |---|---|
//! | `app`, `budget` | The workloads and PodDisruptionBudgets of a scene |
//! | `commands` | What callers ask of Ebbtide |
//! | `changes` | What other people and controllers do to the cluster |
//! | `engine` | The clock, restarts, broken watches and failed calls |
//! | `queries` | What to assert on |

mod app;
mod budget;
mod changes;
mod cluster;
mod commands;
mod engine;
mod queries;

use std::collections::BTreeMap;

pub use app::{App, Disk};
pub use budget::{Pdb, label_in};
pub use cluster::{CallKind, CallKind::*, Hold};
use cluster::{Cluster, Objects};
pub use commands::request;
pub use engine::Reply;
use engine::SentCall;
use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
pub use queries::assert_mentions;
pub(crate) use queries::times;
pub use serde_json::json;

pub use crate::{
    blocker::{BlockerCode, Cause},
    drain::{
        DrainState, NodePhase, PodState,
        event::{DrainEvent, NodeEvent, PodEvent, WarningCode},
    },
};
use crate::{
    call::Call,
    drain::{Drain, event::Recorded},
    names::DrainId,
    reconcile::{Planner, Policy},
};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const NAMESPACE: &str = "shop";

pub struct Scenario {
    cluster: Cluster,
    policy: Policy,
    /// None while the server is down.
    planner: Option<Planner>,
    /// The objects as the planner last saw them.
    watched: Objects,
    watches_lag: bool,
    store: BTreeMap<DrainId, StoredDrain>,
    first_id: u128,
    /// The drain that commands and queries are about.
    selected: Option<DrainId>,
    replies: BTreeMap<CallKind, Reply>,
    unanswered: Vec<Call>,
    sent: Vec<SentCall>,
}

struct StoredDrain {
    state: Drain,
    events: Vec<Recorded>,
}

impl Scenario {
    pub fn with(apps: impl IntoIterator<Item = App>) -> Self {
        Self::with_policy(Policy::default(), apps)
    }

    pub fn with_policy(policy: Policy, apps: impl IntoIterator<Item = App>) -> Self {
        let mut scene = Self {
            cluster: Cluster::new(),
            policy,
            planner: None,
            watched: Objects::new(),
            watches_lag: false,
            store: BTreeMap::new(),
            first_id: 1,
            selected: None,
            replies: BTreeMap::new(),
            unanswered: Vec::new(),
            sent: Vec::new(),
        };
        scene.add_node("a");
        scene.add_node("spare");
        for app in apps {
            scene.add_app(app);
        }
        scene.start_server();
        scene
    }

    /// Nodes that stay in `evicting_non_critical`: each has one pod, named like the node, that does not stop.
    /// `lift(Hold::Stop, node)` lets the node finish.
    pub fn with_busy_nodes(nodes: &[&str]) -> Self {
        Self::with(nodes.iter().map(|node| App::job(node).on(&[node]).slow_to_stop()))
    }

    /// One pod, `db-0`, under the budget `db`, which never lets the pod go.
    pub fn with_frozen_db() -> Self {
        let mut scene = Self::with([App::stateful_set("db", 1)]);
        scene.set_budget(Pdb::max_unavailable("db", 0));
        scene
    }
}

/// The time `seconds` after the start of every scenario.
pub fn at(seconds: impl Into<f64>) -> Timestamp {
    START + jiff::SignedDuration::from_millis((seconds.into() * 1000.0).round() as i64)
}

/// The inverse of [`at`].
pub fn seconds(time: Timestamp) -> f64 {
    time.duration_since(START).as_millis() as f64 / 1000.0
}

/// Property tests try the same cases in every run, so a failure repeats without a file of regressions.
pub fn seeded() -> Config {
    Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
