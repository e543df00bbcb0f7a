//! One run, in four acts: a storm of faults; calm; every obstacle removed; every node released.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbtide::{
    domain::{
        access::Role,
        drain::{DesiredState, NodePhase, command::Command},
        names::DrainId,
        reconcile::Policy,
    },
    engine::{Clock, Engine, ports},
};
use serde_json::json;
use tokio::{runtime, task::JoinSet, time::sleep};

use crate::{
    callers::Callers,
    checks::Rule,
    dice::Dice,
    faults::Faults,
    people,
    replica::Replica,
    scenario,
    store::Stored,
    world::{Shared, World},
};

/// Longer than any backoff or doubt of the engine's. What has not moved for this long waits for somebody else.
const STILLNESS: Duration = Duration::from_secs(17);
const LONGEST_ACT_SECONDS: u32 = 400;
const MOST_CLOCK_READS_AT_ONCE: u32 = 2_000;

#[derive(Default)]
pub struct Report {
    pub violation: Option<(Rule, String)>,
    pub trace: Vec<String>,
    pub reached: BTreeSet<&'static str>,
}

pub fn run(seed: u64, traced: bool) -> Report {
    let runtime = runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime");
    runtime.block_on(async {
        let mut dice = Dice::new(seed);
        let cluster = scenario::cluster(&mut dice);
        let world = Shared::new(dice, cluster, traced);
        play(&world).await;
        world.with(|world| Report {
            violation: world.violation.take(),
            trace: world.trace.take().unwrap_or_default(),
            reached: std::mem::take(&mut world.evidence.reached),
        })
    })
}

async fn play(world: &Shared) {
    let (replicas, policy) = world.with(|world| {
        let (most_draining, most_placeholders) = (world.dice.one_of([1, 2, 50, 50]), world.dice.one_of([2, 500]));
        (world.dice.between(1, 3), Policy { most_draining, most_placeholders, ..Policy::default() })
    });
    let engines: Vec<_> = (0..replicas).map(|_| start_engine(world, &policy)).collect();
    let callers = Callers { world: world.clone(), engines: Arc::new(Mutex::new(engines)) };
    (0..replicas).for_each(|replica| drop(tokio::spawn(supervise(callers.clone(), replica))));
    if world.with(|world| world.dice.chance(0.85)) {
        tokio::spawn(callers.clone().patch_nodes());
    }

    storm(&callers).await;

    let is_still = |world: &World| world.evidence.last_commit.max(world.cluster.changed_at) + STILLNESS <= world.now();
    until(world, Rule::NoBusyLoop, "nothing comes to rest", async || world.with(|it| it.is_idle() || is_still(it)))
        .await;
    world.with(World::check_blockers);

    if world.with(|world| !world.is_idle()) {
        world.with(World::clear_the_way);
        until(world, Rule::NeverLost, "a drain does not end though nothing is in its way", async || {
            urge_on(&callers).await
        })
        .await;
    }

    for id in drains(world, |_| true) {
        callers.append_command(id, Command::Release).await;
    }
    until(world, Rule::OwnMarksOnly, "a release does not end", async || world.with(|world| world.is_idle())).await;
    for _ in 0..STILLNESS.as_secs() {
        if world.with(|world| world.leftover().is_some()) {
            sleep(Duration::from_secs(1)).await;
        }
    }
    world.with(World::check_end);
}

async fn storm(callers: &Callers) {
    let (world, mut errands) = (&callers.world, JoinSet::new());
    let turns = world.with(|world| {
        let faults = Faults::random(&mut world.dice);
        world.note(|| format!("{faults:?}"));
        world.faults = faults;
        world.dice.between(3, 16)
    });
    for turn in 0..turns {
        match world.with(|world| if turn == 0 { 0 } else { world.dice.between(0, 11) }) {
            0..=2 => drop(errands.spawn(callers.clone().request_drain(format!("key-{turn}")))),
            3..=6 => drop(errands.spawn(callers.clone().steer())),
            7..=9 => drop(errands.spawn(people::meddle(world.clone()))),
            10 => world.with(World::cause_trouble),
            _ => {}
        }
        world.pause(0, 2_500).await;
    }
    let outages_end = world.with(|world| world.faults.store_down_until.max(world.faults.cluster_down_until));
    sleep(outages_end.duration_since(world.now()).try_into().unwrap_or_default()).await;
    world.with(|world| {
        world.note(|| "the faults stop");
        (world.faults, world.evidence.last_commit) = (Faults::default(), world.now());
    });
    errands.join_all().await;
    // A replica may be frozen or down still, and its lease has to run out.
    world.with(|world| {
        let thaw = world.processes.iter().map(|process| process.frozen_until).max().unwrap_or_default();
        world.evidence.last_commit = thaw.max(world.now()) + Duration::from_secs(5);
    });
}

/// Does all that any blocker could ask of a drain's caller. Returns whether no drain is open.
async fn urge_on(callers: &Callers) -> bool {
    let pods = json!({
        "tolerating": "evict", "protected": "evict", "unreplicated": "evict", "job": "evict", "local_storage": "evict",
    });
    // With no timeout, a drain that hangs cannot hide behind a failure.
    let amendment = json!({"timeout": "0s", "keep_serving": "50%", "pods": pods});
    let is_strict = |it: &Stored| it.open && it.view.request.timeout.as_seconds() > 0;
    let waits = |it: &Stored| it.open && it.view.status.blockers.iter().any(|blocker| !blocker.cause.is_routine());
    for id in drains(&callers.world, |it| is_strict(it) || waits(it)) {
        callers
            .append_command(
                id,
                Command::Amend(serde_json::from_value(amendment.clone()).expect("an amendment"), Role::Admin),
            )
            .await;
    }
    for id in drains(&callers.world, |it| it.open && it.view.status.wish == DesiredState::Pause) {
        callers.append_command(id, Command::Resume).await;
    }
    for (id, node) in callers.nodes_of_rolling_drains(NodePhase::awaits_release) {
        callers.append_command(id, Command::ReleaseNode(node)).await;
    }
    callers.world.with(|world| world.is_idle())
}

fn drains(world: &Shared, fits: impl Fn(&Stored) -> bool) -> Vec<DrainId> {
    world.with(|world| world.store.drains.iter().filter(|(_, stored)| fits(stored)).map(|(id, _)| *id).collect())
}

async fn until(world: &Shared, rule: Rule, otherwise: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..LONGEST_ACT_SECONDS {
        if world.with(|world| world.violation.is_some()) || holds().await {
            return;
        }
        sleep(Duration::from_secs(1)).await;
    }
    world.with(|world| world.broke(rule, otherwise.into()));
}

fn start_engine(world: &Shared, policy: &Policy) -> Engine {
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

/// Simulated time stands while any task can run, so a loop that never waits would hang the run.
fn clock(world: Shared) -> Clock {
    let reads = Mutex::new((world.now(), 0));
    Arc::new(move || {
        let (now, mut reads) = (world.now(), reads.lock().unwrap());
        *reads = (now, if reads.0 == now { reads.1 + 1 } else { 0 });
        assert!(reads.1 < MOST_CLOCK_READS_AT_ONCE, "a busy loop");
        now
    })
}

/// Runs one replica, and starts it again whenever it has ended.
async fn supervise(callers: Callers, replica: usize) {
    let world = &callers.world;
    loop {
        let engine = callers.engines.lock().unwrap()[replica].clone();
        let (killed, stop) = world.with(|world| {
            let process = world.processes.iter().find(|it| it.id == engine.replica).expect("it was started");
            (process.killed.clone(), process.stop.clone())
        });
        if let Some(Err(panic)) = killed.run_until_cancelled(engine.run(stop)).await {
            let message = panic.try_into_panic().ok().map(|it| crate::seeds::panic_message(&it)).unwrap_or_default();
            let rule = if message == "a busy loop" { Rule::NoBusyLoop } else { Rule::NoPanic };
            return world.with(|world| world.broke(rule, message));
        }
        killed.cancel();
        world.pause(50, 3_000).await;
        let restarted = start_engine(world, &engine.policy);
        callers.engines.lock().unwrap()[replica] = restarted;
    }
}
