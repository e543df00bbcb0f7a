//! Everything that is true in one run. Its tasks take turns on one thread, so the lock is never contended.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    checks::{Evidence, Rule},
    cluster::Cluster,
    dice::Dice,
    faults::{Faults, Process},
    store::Store,
};

pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub struct World {
    pub dice: Dice,
    pub cluster: Cluster,
    pub store: Store,
    pub faults: Faults,
    /// Every replica that was ever started.
    pub processes: Vec<Process>,
    pub evidence: Evidence,
    /// The first one. What follows it proves nothing.
    pub violation: Option<(Rule, String)>,
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn now(&self) -> Timestamp {
        self.cluster.now
    }

    pub fn note<T: Display>(&mut self, line: impl FnOnce() -> T) {
        if let Some(trace) = self.trace.as_mut().filter(|_| self.violation.is_none()) {
            trace.push(format!("{:8.3} {}", self.cluster.now.duration_since(START).as_secs_f64(), line()));
        }
    }

    /// Moves the cluster's latest changes into the trace.
    pub fn note_changes(&mut self) {
        for line in self.cluster.diary.as_mut().map(std::mem::take).unwrap_or_default() {
            self.note(|| format!("    {line}"));
        }
    }

    pub fn broke(&mut self, rule: Rule, how: String) {
        self.note(|| format!("VIOLATION {rule:?}: {how}"));
        self.violation.get_or_insert((rule, how));
    }
}

#[derive(Clone)]
pub struct Shared {
    world: Arc<Mutex<World>>,
    began: Instant,
}

impl Shared {
    pub fn new(dice: Dice, mut cluster: Cluster, traced: bool) -> Self {
        cluster.diary = traced.then(|| cluster.describe());
        let world = World {
            dice,
            cluster,
            store: Store::default(),
            faults: Faults::default(),
            processes: Vec::new(),
            evidence: Evidence::default(),
            violation: None,
            trace: traced.then(Vec::new),
        };
        let shared = Self { world: Arc::new(Mutex::new(world)), began: Instant::now() };
        tokio::spawn(shared.clone().control(250, |world| world.cluster.reconcile(&mut world.dice)));
        tokio::spawn(shared.clone().control(600, |world| world.cluster.count_budgets()));
        shared
    }

    pub fn now(&self) -> Timestamp {
        START + self.began.elapsed()
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.lock();
        world.cluster.now = self.now();
        let result = act(&mut world);
        world.note_changes();
        result
    }

    fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().expect("no task of the simulation has panicked")
    }

    pub async fn pause(&self, least_millis: u64, most_millis: u64) {
        sleep(self.with(|world| world.dice.millis(least_millis, most_millis))).await;
    }

    /// Runs a controller some time after each change, and when it asks to be run again.
    async fn control(self, most_lag_millis: u64, pass: fn(&mut World) -> Option<Timestamp>) {
        let changed = self.with(|world| world.cluster.changed.clone());
        loop {
            self.pause(5, most_lag_millis).await;
            let change = changed.notified();
            match self.with(pass) {
                Some(due) => drop(timeout(due.duration_since(self.now()).unsigned_abs(), change).await),
                None => change.await,
            }
        }
    }
}
