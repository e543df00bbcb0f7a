//! The CPU and memory that Ebbtide needs to drain a whole large cluster, compared with the API server's CPU.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use ebbtide_sandbox::{App, Cluster, Server, TestNamespace, text, tools, wait};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    harness::{LONGEST_RUN, interruptible_sleep, requests_since, start_server, wait_until_done},
    machine::{cpu_time, peak_megabytes, resident_megabytes},
    report::{header, milliseconds, percentile, row, seconds},
};

const PODS_PER_NODE: u32 = 30;
const APP: &str = "load";
const THREADS: usize = 16;
/// The number of nodes that a server drains at once by default.
const NODES_AT_ONCE: u32 = 50;
/// Up to this size, plans, `ebbtide status` and the idle server are measured too.
const SMALL: u16 = 100;
const IDLE_TIME: Duration = Duration::from_secs(10);

const STAND_INS: &str = "\
The API server and etcd are real. So that they fit on a small machine, pods are created already bound, and a ConfigMap
stands in for their controller: they have no budgets and no replacements, the scheduler has no work, and the controller
manager is stopped. The API server thus does less per pod than in a real drain. CPU is counted from the request to the
drain's end, and leaves out Postgres and etcd. Peak memory is that of the server's whole life.";

type Figures = Vec<(&'static str, String)>;

pub fn run(program: &Path, sizes: &[u16]) -> Result<()> {
    println!("\n{STAND_INS}");
    let costs = sizes.iter().map(|&nodes| measure(program, nodes)).collect::<Result<Vec<_>>>()?;
    if let ([few, .., many], [first, .., last]) = (sizes, costs.as_slice()) {
        println!(
            "\nEbbtide's CPU per pod at {many} nodes is {:.2} times that at {few}.",
            last.div_duration_f64(*first)
        );
    }
    Ok(())
}

/// Prints the figures of one size, and returns Ebbtide's CPU time per pod.
fn measure(program: &Path, nodes: u16) -> Result<Duration> {
    let pods = u32::from(nodes) * PODS_PER_NODE;
    let namespace = TestNamespace::new(&Cluster::start()?, "scale");
    populate(&namespace, nodes)?;
    let (mut server, account) = start_server(program, namespace.cluster())?;
    let (ebbtide, api_server) = (server.id(), namespace.cluster().api_server_id().context("no API server")?);
    let request = json!({"selector": "pool=old", "max_parallel": NODES_AT_ONCE});
    let mut figures = Figures::new();
    if nodes <= SMALL {
        figures.extend(idle(ebbtide)?);
        let plan = || Ok(server.api().post("/v1/plans", &request).ok());
        figures.push(("A plan for all nodes", time(5, plan)?));
    }

    eprintln!("Draining {nodes} nodes, {NODES_AT_ONCE} at a time");
    let (own_before, api_before) = (cpu_time(ebbtide)?, cpu_time(api_server)?);
    let (began, since) = (Instant::now(), Timestamp::now());
    let drain = server.drain(&request);
    wait_until_done(&drain)?;
    let (took, own, api) = (began.elapsed(), cpu_time(ebbtide)? - own_before, cpu_time(api_server)? - api_before);
    figures.extend([
        ("The drain", seconds(took)),
        ("Pods gone", drain.read()["progress"]["pods"]["gone"].to_string()),
        ("Ebbtide's CPU per pod", milliseconds(own / pods)),
        ("The API server's CPU per pod", milliseconds(api / pods)),
        ("Ebbtide's CPU over the API server's", format!("{:.2}", own.div_duration_f64(api))),
        ("Requests per pod", format!("{:.2}", requests_since(&account, since).len() as f64 / f64::from(pods))),
        ("Peak memory", format!("{:.0} MB", peak_megabytes(ebbtide)?)),
    ]);
    figures.extend(planning_steps(&server)?);
    if nodes <= SMALL {
        let status = || tools::run(&mut server.cli(&["status", drain.id()]));
        figures.push(("`ebbtide status` of the ended drain", time(21, status)?));
    }

    header(&[&format!("{nodes} nodes, {pods} pods"), "Measured"]);
    for (what, figure) in &figures {
        row(&[what, figure]);
    }
    Ok(own / pods)
}

fn populate(namespace: &TestNamespace, count: u16) -> Result<()> {
    eprintln!("Adding {count} nodes");
    namespace.add_node("spare");
    let labels = json!({"metadata": {"labels": {"pool": "old"}}});
    let numbers: Vec<_> = (0..count).collect();
    let nodes = in_parallel(&numbers, |number| namespace.add_node_with(&format!("old-{number}"), labels.clone()));
    let owner: Value = namespace
        .api()
        .post(&namespace.path("configmaps"), &json!({"metadata": {"name": APP}}))
        .ok();
    namespace.cluster().freeze_controllers();

    let (began, mut pods) = (Instant::now(), 0);
    for batch in nodes.chunks(4 * THREADS) {
        in_parallel(batch, |node| {
            for number in 0..PODS_PER_NODE {
                let pod = App::pod(&format!("{}-{number}", node.name()));
                namespace.create(&pod.label("app", APP).controlled_by(&owner).on(node));
            }
        });
        pods += batch.len() * PODS_PER_NODE as usize;
        wait::try_for("the pods run", LONGEST_RUN, || Ok((namespace.serving(APP) >= pods).then_some(())))?;
        eprintln!("  {pods} pods run after {}", seconds(began.elapsed()));
    }
    Ok(())
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(THREADS));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>())).collect();
        threads
            .into_iter()
            .flat_map(|done| done.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)))
            .collect()
    })
}

fn idle(ebbtide: u32) -> Result<Figures> {
    eprintln!("Observing the idle server");
    // Wait until the server's first lists are done, because the server is not idle during them.
    interruptible_sleep(IDLE_TIME / 2)?;
    let (began, before) = (Instant::now(), cpu_time(ebbtide)?);
    interruptible_sleep(IDLE_TIME)?;
    let share = (cpu_time(ebbtide)? - before).div_duration_f64(began.elapsed());
    Ok(vec![
        ("Idle memory", format!("{:.0} MB", resident_megabytes(ebbtide)?)),
        ("Idle CPU", format!("{:.1}% of a core", share * 100.0)),
    ])
}

fn time<T>(runs: usize, work: impl Fn() -> Result<T>) -> Result<String> {
    let once = |_| {
        let began = Instant::now();
        work().map(|_| began.elapsed())
    };
    let times = (0..runs).map(once).collect::<Result<Vec<_>>>()?;
    let [median, longest] = [50, 100].map(|percent| milliseconds(percentile(&times, percent)));
    Ok(format!("{median} (median of {runs}; longest {longest})"))
}

/// From the server's own histogram, so each figure is the upper bound of a bucket.
fn planning_steps(server: &Server) -> Result<Figures> {
    let metrics = text(&server.api().get("/metrics").ok());
    let bucket = |line: &str| -> Option<(f64, u64)> {
        let (_, rest) = line.strip_prefix("ebbtide_planning_step_duration_seconds_bucket")?.split_once("le=\"")?;
        Some((rest.split_once('"')?.0.parse().ok()?, rest.rsplit_once(' ')?.1.parse().ok()?))
    };
    let buckets: Vec<_> = metrics.lines().filter_map(bucket).collect();
    let &(_, steps) = buckets.last().context("the metrics have no planning steps")?;
    let bound = |percent: u64| {
        let first = buckets.iter().find(|(_, count)| count * 100 >= steps * percent);
        format!("at most {} ms", first.map_or(f64::INFINITY, |(bound, _)| bound * 1000.0))
    };
    Ok(vec![
        ("Planning steps", steps.to_string()),
        ("A planning step, p50", bound(50)),
        ("A planning step, p99", bound(99)),
        ("The longest planning step", bound(100)),
    ])
}
