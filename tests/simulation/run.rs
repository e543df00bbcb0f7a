//! One run, in four phases: inject faults, wait until the drains are at rest, remove every obstacle, release every
//! node.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbtide::{
    domain::{
        access::Role,
        drain::{NodePhase, command::Command},
        names::DrainId,
        reconcile::Policy,
    },
    wire::DesiredState,
};
use serde_json::json;
use tokio::{runtime, task::JoinSet, time::sleep};

use crate::{
    callers::Callers,
    external_changes,
    faults::Faults,
    logged_errors,
    rng::Rng,
    rules::Rule,
    scenario::{self, Difficulty},
    store::StoredDrain,
    supervisor::{start_engine, supervise},
    world::{SharedWorld, World},
};

/// Longer than any backoff of the engine, and than its wait for a call with an unknown result. A drain that has not
/// changed for this long is at rest: only somebody else can unblock it.
const QUIET_PERIOD: Duration = Duration::from_secs(17);
/// Longer than any wait is expected to take, and too short for the notice that precedes the default timeout.
const LONGEST_PHASE: Duration = Duration::from_secs(24 * 60);
/// A timeout that is paused while its node waits for its turn can take twice its 30 minutes.
const LONGEST_WAIT_FOR_TIMEOUTS: Duration = Duration::from_secs(65 * 60);

#[derive(Default)]
pub struct Report {
    pub violation: Option<(Rule, String)>,
    pub trace: Vec<String>,
    pub reached: BTreeSet<&'static str>,
}

pub fn run(seed: u64, traced: bool) -> Report {
    let (report, error) = logged_errors::first_during(|| simulate(seed, traced));
    Report { violation: error.map(|error| (Rule::NoErrors, error)).or(report.violation), ..report }
}

fn simulate(seed: u64, traced: bool) -> Report {
    let runtime = runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime");
    runtime.block_on(async {
        let mut rng = Rng::new(seed);
        let difficulty = Difficulty::random(&mut rng);
        let cluster = scenario::cluster(&mut rng, difficulty);
        let world = SharedWorld::new(rng, cluster, traced);
        run_phases(&world, difficulty).await;
        world.with(|world| Report {
            violation: world.violation.take(),
            trace: world.trace.take().unwrap_or_default(),
            reached: std::mem::take(&mut world.observed.reached),
        })
    })
}

async fn run_phases(world: &SharedWorld, difficulty: Difficulty) {
    let (replicas, policy) = world.with(|world| {
        let (most_draining, most_placeholders) = (world.rng.one_of([1, 2, 50, 50]), world.rng.one_of([2, 500]));
        (world.rng.between(1, 3), Policy { most_draining, most_placeholders, ..Policy::default() })
    });
    let engines: Vec<_> = (0..replicas).map(|_| start_engine(world, &policy)).collect();
    let callers = Callers { world: world.clone(), engines: Arc::new(Mutex::new(engines)) };
    for replica in 0..replicas {
        tokio::spawn(supervise(callers.clone(), replica));
    }
    if difficulty != Difficulty::Any || world.with(|world| world.rng.chance(0.85)) {
        tokio::spawn(callers.clone().patch_nodes());
    }
    if world.with(|world| world.rng.chance(0.25)) {
        tokio::spawn(callers.clone().switch_off_nodes());
    }

    run_with_faults(&callers, difficulty).await;
    come_to_rest(world).await;
    if difficulty != Difficulty::Any {
        wait_until(world, Rule::NoSilentWait, "a drain with no obstacle does not end", async || {
            world.with(|world| world.is_idle())
        })
        .await;
        world.with(World::check_done_unaided);
    } else if world.with(|world| world.awaits_default_timeout() && world.rng.chance(0.03)) {
        run_into_timeouts(world).await;
    }

    // The sweep evicts a pod whose ReplicaSet was pruned only once its Deployment is whole again.
    if world.with(|world| !world.is_idle() || !world.cluster.pruned_pods.is_empty()) {
        world.with(World::remove_obstacles);
        wait_until(world, Rule::NeverLost, "a drain does not end although every obstacle was removed", async || {
            unblock_drains(&callers).await;
            world.with(|world| world.is_idle())
        })
        .await;
    }

    release(&callers, drains(world, |_| true)).await;
    // A node that a later drain had borrowed may have come back only after its first drain was told to release it.
    let holds_node = |stored: &StoredDrain| {
        let mut nodes = stored.replayed.indexes().map(|index| stored.replayed.node(index));
        nodes.any(|node| node.phase.awaits_release() && node.is_held())
    };
    release(&callers, drains(world, holds_node)).await;
    world.with(World::check_end);
}

/// Waits until nothing changes any more, and until each wait that looks routine has ended or has become overdue.
async fn come_to_rest(world: &SharedWorld) {
    let is_at_rest = |world: &World| {
        let is_quiet = world.observed.last_commit.max(world.cluster.changed_at) + QUIET_PERIOD <= world.now();
        is_quiet || (world.is_idle() && world.uncordoned_done_node().is_none())
    };
    wait_until(world, Rule::NoBusyLoop, "the drains or the cluster never stop changing", async || {
        world.with(|world| is_at_rest(world))
    })
    .await;
    world.with(World::check_at_rest);
    if world.with(|world| world.has_routine_wait()) {
        wait_until(
            world,
            Rule::NoSilentWait,
            "a node waits for ever, and its blockers call that routine",
            async || world.with(|world| is_at_rest(world) && !world.has_routine_wait()),
        )
        .await;
        world.with(World::check_at_rest);
    }
}

/// Lets nobody act until the first node has run into the default timeout.
async fn run_into_timeouts(world: &SharedWorld) {
    let end = world.now() + LONGEST_WAIT_FOR_TIMEOUTS;
    let goes_on = |world: &mut World| {
        world.awaits_default_timeout() && !world.observed.reached.contains("the default timeout") && world.now() < end
    };
    while world.with(goes_on) {
        sleep(Duration::from_secs(10)).await;
    }
}

async fn release(callers: &Callers, ids: Vec<DrainId>) {
    let world = &callers.world;
    for id in ids {
        callers.append_command(id, Command::Release).await;
    }
    wait_until(world, Rule::OwnMarksOnly, "a release does not end", async || world.with(|world| world.is_idle())).await;
    for _ in 0..QUIET_PERIOD.as_secs() {
        if world.with(|world| world.leftover().is_some()) {
            sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Requests drains, sends commands and changes the cluster, all with the faults switched on.
async fn run_with_faults(callers: &Callers, difficulty: Difficulty) {
    let (world, mut tasks) = (&callers.world, JoinSet::new());
    let turns = world.with(|world| {
        let faults = Faults::random(&mut world.rng);
        world.trace(|| format!("{difficulty:?}, {faults:?}"));
        world.observed.longest_lag = faults.longest_lag();
        world.faults = faults;
        world.rng.between(3, 16)
    });
    if difficulty == Difficulty::Any && world.with(|world| world.rng.chance(0.3)) {
        tasks.spawn(external_changes::change_deployment_in_mid_move(world.clone()));
        tasks.spawn(callers.clone().switch_force_off());
    }
    for turn in 0..turns {
        let choice = world.with(|world| match difficulty {
            _ if turn == 0 => 0,
            Difficulty::Easy(_) => world.rng.between(10, 20),
            Difficulty::Any => world.rng.between(0, 11),
        });
        match choice {
            0..=2 => {
                let request = world.with(|world| match difficulty {
                    Difficulty::Easy(mode) => scenario::easy_request(&mut world.rng, &world.cluster, mode),
                    Difficulty::Any => scenario::request(&mut world.rng, &world.cluster),
                });
                tasks.spawn(callers.clone().request_drain(format!("key-{turn}"), request));
            }
            3..=6 => {
                tasks.spawn(callers.clone().send_random_command());
            }
            7..=9 => {
                tasks.spawn(external_changes::make_random_change(world.clone()));
            }
            10 => world.with(World::inject_outage_or_sigterm),
            _ => {}
        }
        world.sleep_between(0, 2_500).await;
    }
    let outages_end = world.with(|world| world.faults.store_down_until.max(world.faults.cluster_down_until));
    sleep(outages_end.duration_since(world.now()).try_into().unwrap_or_default()).await;
    world.with(|world| {
        world.trace(|| "the faults stop");
        world.faults = Faults::default();
        world.observed.last_commit = world.now();
    });
    tasks.join_all().await;
    // A replica may still be frozen or down. Start the quiet period only after its lease has expired.
    world.with(|world| {
        let last_freeze_ends = world.processes.iter().map(|process| process.frozen_until).max().unwrap_or_default();
        world.observed.last_commit = last_freeze_ends.max(world.now()) + Duration::from_secs(5);
    });
}

/// Sends every command that a blocker's remedy could ask for.
async fn unblock_drains(callers: &Callers) {
    let pods = json!({
        "tolerating": "evict", "protected": "evict", "unreplicated": "evict", "job": "evict", "local_storage": "evict",
        "local_volume": "evict",
    });
    // Remove the timeout. Otherwise a drain that hangs would time out, and so pass as ended.
    // Placeholders avoid a retired pool. If that includes the spare node, each node sits out `capacity_timeout`.
    let amendment = json!({"timeout": "0s", "capacity_timeout": "1m", "keep_serving": "50%", "pods": pods});
    let has_timeout = |stored: &StoredDrain| stored.open && stored.view.request.timeout.as_seconds() > 0;
    let waits =
        |stored: &StoredDrain| stored.open && stored.view.status.blockers.iter().any(|blocker| !blocker.routine);
    for id in drains(&callers.world, |stored| has_timeout(stored) || waits(stored)) {
        callers
            .append_command(
                id,
                Command::Amend(serde_json::from_value(amendment.clone()).expect("an amendment"), Role::Admin),
            )
            .await;
    }
    for id in drains(&callers.world, |stored| stored.open && stored.view.status.wish == DesiredState::Pause) {
        callers.append_command(id, Command::Resume(None, Role::Admin)).await;
    }
    for (id, node) in callers.nodes_of_rolling_drains(NodePhase::awaits_release) {
        callers.append_command(id, Command::ReleaseNode(node)).await;
    }
}

fn drains(world: &SharedWorld, filter: impl Fn(&StoredDrain) -> bool) -> Vec<DrainId> {
    world.with(|world| {
        world
            .store
            .drains
            .iter()
            .filter(|(_, stored)| filter(stored))
            .map(|(id, _)| *id)
            .collect()
    })
}

/// Waits until `holds` is true. If that takes too long, reports `otherwise` as a violation of `rule`.
async fn wait_until(world: &SharedWorld, rule: Rule, otherwise: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..LONGEST_PHASE.as_secs() {
        if world.with(|world| world.violation.is_some()) || holds().await {
            return;
        }
        sleep(Duration::from_secs(1)).await;
    }
    world.with(|world| world.report_violation(rule, otherwise.into()));
}
