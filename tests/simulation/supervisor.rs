//! Starts each replica's engine, and restarts it after a crash or a SIGTERM.

use std::{
    any::Any,
    sync::{Arc, Mutex},
};

use ebbtide::{
    domain::reconcile::Policy,
    engine::{Clock, Engine, ports},
};

use crate::{
    callers::Callers,
    replica::Replica,
    rules::Rule,
    world::{SharedWorld, World},
};

const MOST_CLOCK_READS_AT_ONCE: u32 = 2_000;

pub fn start_engine(world: &SharedWorld, policy: &Policy) -> Engine {
    let process = world.with(World::start_process);
    let ports = Arc::new(Replica { world: world.clone(), process });
    Engine {
        replica: world.with(|world| world.processes[process].id),
        clusters: [("main".into(), ports.clone() as Arc<dyn ports::Cluster>)].into(),
        store: ports,
        policy: policy.clone(),
        clock: clock(world.clone()),
    }
}

/// Simulated time does not advance while any task can run, so a loop that never waits would hang the run. This clock
/// panics instead.
fn clock(world: SharedWorld) -> Clock {
    let reads = Mutex::new((world.now(), 0));
    Arc::new(move || {
        let (now, mut reads) = (world.now(), reads.lock().unwrap());
        *reads = (now, if reads.0 == now { reads.1 + 1 } else { 0 });
        assert!(reads.1 < MOST_CLOCK_READS_AT_ONCE, "a busy loop");
        now
    })
}

/// Runs one replica, and restarts it whenever its process ends.
pub async fn supervise(callers: Callers, replica: usize) {
    let world = &callers.world;
    loop {
        let engine = callers.engines.lock().unwrap()[replica].clone();
        let (killed, stop) = world.with(|world| {
            let process = world
                .processes
                .iter()
                .find(|process| process.id == engine.replica)
                .expect("the process was started");
            (process.killed.clone(), process.stop.clone())
        });
        if let Some(Err(panic)) = killed.run_until_cancelled(engine.run(stop)).await {
            let message = panic.try_into_panic().ok().map(|payload| panic_message(&payload)).unwrap_or_default();
            let rule = if message == "a busy loop" { Rule::NoBusyLoop } else { Rule::NoPanic };
            return world.with(|world| world.report_violation(rule, message));
        }
        killed.cancel();
        world.sleep_between(50, 3_000).await;
        let restarted = start_engine(world, &engine.policy);
        callers.engines.lock().unwrap()[replica] = restarted;
    }
}

pub fn panic_message(panic: &Box<dyn Any + Send>) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("a panic").to_owned()
}
