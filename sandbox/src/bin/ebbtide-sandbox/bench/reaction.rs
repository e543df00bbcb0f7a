//! How soon Ebbtide evicts once a budget allows it, and how many requests it sends until then.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ebbtide_sandbox::{App, Cluster, Lines, Server, ServiceAccount, TestNamespace, text, wait};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    harness::{interruptible_sleep, requests_since, start_server, wait_until_done},
    report::{header, milliseconds, percentile, row, seconds},
};

/// One start time for each StatefulSet. They differ, so that the budgets recover at different moments.
const START_TIMES: [&str; 4] = ["310ms", "370ms", "430ms", "490ms"];
const PODS_PER_NODE: usize = 50;
/// The time to wait for the node's Kubernetes Events, which Ebbtide sends after the steps that they report.
const EVENT_DELAY: Duration = Duration::from_secs(3);

pub fn run(program: &Path, evictions: usize, waiting: Duration) -> Result<()> {
    let cluster = Cluster::start()?;
    let (server, account) = start_server(program, &cluster)?;
    let delays = time_evictions(&TestNamespace::new(&cluster, "moving"), &server, &account, evictions)?;
    header(&["From allowance to eviction request", "p50", "p99", "Longest", "Ahead of the watch"]);
    let [median, tail, longest] = [50, 99, 100].map(|percent| milliseconds(percentile(&delays, percent)));
    let ahead = delays.iter().filter(|delay| delay.is_zero()).count();
    row(&[&format!("{} evictions", delays.len()), &median, &tail, &longest, &ahead.to_string()]);
    println!("\nFrom when the benchmark's own watch shows the allowance until the API server receives the request.");
    println!("A request that is ahead of that watch counts as 0 ms.");

    let requests = count_while_waiting(&TestNamespace::new(&cluster, "waiting"), &server, &account, waiting)?;
    header(&[&format!("Requests in {} of waiting, but for watches", seconds(waiting)), "Count"]);
    for (kind, count) in &requests {
        row(&[kind, &count.to_string()]);
    }
    row(&["All", &requests.values().sum::<usize>().to_string()]);
    println!("\n`locked-0` is healthy under a budget that allows nothing, so it is due one eviction request a minute.");
    Ok(())
}

fn time_evictions(
    namespace: &TestNamespace,
    server: &Server,
    account: &ServiceAccount,
    wanted: usize,
) -> Result<Vec<Duration>> {
    // Add one replica, because the first eviction of each StatefulSet does not wait for an allowance and is not timed.
    let replicas = wanted.div_ceil(START_TIMES.len()) + 1;
    let pods = replicas * START_TIMES.len();
    eprintln!("Moving {pods} pods of {} StatefulSets, one of each at a time", START_TIMES.len());
    let add_pool = |pool: &str| -> Vec<_> {
        let numbers = 0..pods.div_ceil(PODS_PER_NODE);
        numbers
            .map(|number| namespace.add_node(&format!("{pool}-{number}")).name().to_owned())
            .collect()
    };
    let old = add_pool("old");
    for start in START_TIMES {
        let name = format!("set-{start}");
        namespace.run([App::stateful_set(&name, replicas).starts_in(start)]);
        namespace.add_budget(&name, &name, json!({"maxUnavailable": 1}));
    }
    add_pool("new");

    let version = text(&namespace.api().get(&namespace.budgets()).ok()["metadata"]["resourceVersion"]);
    let budgets = namespace
        .api()
        .get(&namespace.budgets())
        .query("watch", "true")
        .query("resourceVersion", &version)
        .lines();
    let drain = server.drain(&json!({"nodes": old, "max_parallel": "100%"}));
    let allowances = watch_allowances(budgets, pods)?;
    wait_until_done(&drain)?;
    let granted = account.evictions().into_iter().filter(|request| request.status == 201);
    let delays =
        granted.filter_map(|request| Some(request.received.duration_since(allowances.get(&request.name).copied()??)));
    let delays: Vec<_> = delays.map(|delay| Duration::try_from(delay).unwrap_or_default()).collect();
    ensure!(delays.len() >= wanted, "only {} evictions followed a new allowance", delays.len());
    Ok(delays)
}

/// For each evicted pod: when the allowance that it used appeared, or `None` if the allowance was there from the start.
///
/// The status that spends an allowance names the pod, so the order of the watch's events is enough to match the two.
fn watch_allowances(mut budgets: Lines, pods: usize) -> Result<HashMap<String, Option<Timestamp>>> {
    let (mut was_spent, mut appeared, mut used) = (HashMap::new(), HashMap::new(), HashMap::new());
    while used.len() < pods {
        let line = budgets.next().context("the watch of the budgets ended")?;
        let now = Timestamp::now();
        let change: Value = serde_json::from_str(&line)?;
        let (budget, status) = (text(&change["object"]["metadata"]["name"]), &change["object"]["status"]);
        for pod in status["disruptedPods"].as_object().into_iter().flat_map(|pods| pods.keys()) {
            used.entry(pod.clone()).or_insert_with(|| appeared.remove(&budget));
        }
        let is_spent = status["disruptionsAllowed"] == 0;
        if was_spent.insert(budget.clone(), is_spent) == Some(true) && !is_spent {
            appeared.insert(budget, now);
        }
    }
    Ok(used)
}

/// Counts the requests of a drain that two budgets block. One has `maxUnavailable: 0`, and the other has an unready pod
/// on another node.
fn count_while_waiting(
    namespace: &TestNamespace,
    server: &Server,
    account: &ServiceAccount,
    time: Duration,
) -> Result<BTreeMap<String, usize>> {
    eprintln!("Observing a blocked drain for {}", seconds(time));
    let node = namespace.add_node("old");
    namespace.run([App::stateful_set("locked", 1), App::stateful_set("short", 2)]);
    let elsewhere = namespace.add_node("new");
    namespace.add_budget("locked", "locked", json!({"maxUnavailable": 0}));
    namespace.create(&App::pod("unready").label("app", "short").on(&elsewhere).never_ready());
    namespace.add_budget("short", "short", json!({"minAvailable": 2}));
    wait::until("the budget counts the unready pod", || {
        namespace.api().get(&namespace.budget_path("short")).ok()["status"]["expectedPods"] == 3
    });

    let drain = server.drain(&json!({"nodes": [node.name()]}));
    wait::until("the drain is blocked", || account.evictions().iter().any(|request| request.name == "locked-0"));
    interruptible_sleep(EVENT_DELAY)?;
    let since = Timestamp::now();
    interruptible_sleep(time)?;
    let mut counts = BTreeMap::new();
    for request in requests_since(account, since) {
        *counts
            .entry(format!("{} {} {}", request.verb, request.resource, request.name))
            .or_default() += 1;
    }
    ensure!(drain.read()["state"] == "running", "the drain did not wait");
    Ok(counts)
}
