//! The whole state of one run. The run's tasks take turns on one thread, so no task ever waits for the lock.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::Timestamp;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use crate::{
    cluster::{Cluster, START},
    faults::{Faults, Process},
    observations::Observations,
    rng::Rng,
    rules::Rule,
    store::Store,
};

pub struct World {
    pub rng: Rng,
    pub cluster: Cluster,
    pub store: Store,
    pub faults: Faults,
    /// Every replica that was ever started.
    pub processes: Vec<Process>,
    pub observed: Observations,
    /// Tells the callers that a node has just become done.
    pub node_done: Arc<Notify>,
    /// The first violation only. Later violations may be mere results of the first.
    pub violation: Option<(Rule, String)>,
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn now(&self) -> Timestamp {
        self.cluster.now
    }

    pub fn trace<T: Display>(&mut self, line: impl FnOnce() -> T) {
        if self.violation.is_none()
            && let Some(trace) = &mut self.trace
        {
            trace.push(format!("{:8.3} {}", self.cluster.now.duration_since(START).as_secs_f64(), line()));
        }
    }

    /// Moves the cluster's latest changes into the trace.
    pub fn trace_changes(&mut self) {
        for line in self.cluster.untraced_changes.as_mut().map(std::mem::take).unwrap_or_default() {
            self.trace(|| format!("    {line}"));
        }
    }

    pub fn report_violation(&mut self, rule: Rule, how: String) {
        self.trace(|| format!("VIOLATION {rule:?}: {how}"));
        self.violation.get_or_insert((rule, how));
    }
}

/// A handle to the world for the tasks of a run.
#[derive(Clone)]
pub struct SharedWorld {
    world: Arc<Mutex<World>>,
    began: Instant,
}

impl SharedWorld {
    pub fn new(rng: Rng, mut cluster: Cluster, traced: bool) -> Self {
        cluster.untraced_changes = traced.then(|| cluster.describe());
        let world = World {
            rng,
            cluster,
            store: Store::default(),
            faults: Faults::default(),
            processes: Vec::new(),
            observed: Observations::default(),
            node_done: Arc::default(),
            violation: None,
            trace: traced.then(Vec::new),
        };
        let shared = Self { world: Arc::new(Mutex::new(world)), began: Instant::now() };
        tokio::spawn(shared.clone().run_controller(250, |world| world.cluster.reconcile(&mut world.rng)));
        tokio::spawn(shared.clone().run_controller(600, |world| world.cluster.update_budget_statuses()));
        shared
    }

    pub fn now(&self) -> Timestamp {
        START + self.began.elapsed()
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.lock();
        world.cluster.now = self.now();
        let result = act(&mut world);
        world.trace_changes();
        result
    }

    fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().expect("no task of the simulation has panicked")
    }

    /// Sleeps for a random time between the two bounds.
    pub async fn sleep_between(&self, least_millis: u64, most_millis: u64) {
        sleep(self.with(|world| world.rng.millis(least_millis, most_millis))).await;
    }

    /// Waits about 10 s for a short-lived state, which the random moments of a run would seldom hit.
    pub async fn watch_for<T>(&self, find: impl Fn(&World) -> Option<T>) -> Option<T> {
        const LOOKS: u32 = 40;
        for _ in 0..LOOKS {
            self.sleep_between(50, 500).await;
            if let Some(found) = self.with(|world| find(world)) {
                return Some(found);
            }
        }
        None
    }

    /// Runs `pass` after each change in the cluster, and at the time that `pass` returns, each time with a random lag.
    async fn run_controller(self, most_lag_millis: u64, pass: fn(&mut World) -> Option<Timestamp>) {
        let changed = self.with(|world| world.cluster.changed.clone());
        loop {
            self.sleep_between(5, most_lag_millis).await;
            let change = changed.notified();
            match self.with(pass) {
                Some(due) => {
                    // A change and the timeout both start the next pass.
                    let _ = timeout(due.duration_since(self.now()).unsigned_abs(), change).await;
                }
                None => change.await,
            }
        }
    }
}
