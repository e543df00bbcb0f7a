//! Compares Ebbtide, with its defaults, to two common kubectl scripts. Each drains the same pool on a new cluster.

use std::{
    collections::BTreeMap,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use ebbtide_sandbox::{AuditEntry, Cluster, Folder, Process, ServiceAccount, Signal, TestNamespace, tools};
use jiff::Timestamp;
use serde_json::json;

use super::{
    harness::{LONGEST_RUN, requests_since, start_server, wait_until_done},
    report::{header, row, seconds},
    shapes::Shape,
};

const LOOP: &str = r#"for node; do kubectl drain --ignore-daemonsets "$node"; done"#;
const ALL_AT_ONCE: &str =
    r#"kubectl cordon "$@"; printf '%s\n' "$@" | xargs -n 1 -P "$#" kubectl drain --ignore-daemonsets"#;

const LEGEND: &str = "\
Time: from the request until the drainer has ended, the old nodes are empty and every workload has all its replicas.
Speed: the faster kubectl script's time over this one. Outage: time with no Ready pod, summed over workloads.
Requests: all in the audit log but watches. Limit: the slowest workload's rounds of starting and stopping,
within its budget (without one: half of a Deployment, one pod of a StatefulSet) and its surge of 25%.";

struct Outcome {
    time: Duration,
    outage: Duration,
    moved: usize,
    requests: Vec<AuditEntry>,
}

pub fn run(program: &Path, chosen: &[Shape]) -> Result<()> {
    let mut results = Vec::new();
    for &shape in if chosen.is_empty() { Shape::value_variants() } else { chosen } {
        let ebbtide = with_ebbtide(shape, program)?;
        results.push((shape, ebbtide, with_kubectl(shape, LOOP)?, with_kubectl(shape, ALL_AT_ONCE)?));
    }
    header(&[
        "Pool",
        "Drainer",
        "Time",
        "Speed",
        "Outage",
        "Pods moved",
        "Requests per move",
        "Limit",
        "Over the limit",
    ]);
    for (shape, ebbtide, in_a_loop, at_once) in &results {
        let pods: u32 = shape.workloads().iter().map(|workload| workload.replicas).sum();
        let pool = format!("{}: {} nodes, {pods} pods", shape.name(), shape.nodes());
        let (faster_script, limit) = (in_a_loop.time.min(at_once.time), shape.limit());
        for (drainer, outcome) in [("Ebbtide", ebbtide), ("kubectl, a loop", in_a_loop), ("kubectl, at once", at_once)]
        {
            row(&[
                &pool,
                drainer,
                &seconds(outcome.time),
                &format!("{:.2}×", faster_script.div_duration_f64(outcome.time)),
                &seconds(outcome.outage),
                &outcome.moved.to_string(),
                &format!("{:.2}", outcome.requests.len() as f64 / outcome.moved as f64),
                &seconds(limit),
                &format!("{:+.1} s", outcome.time.as_secs_f64() - limit.as_secs_f64()),
            ]);
        }
    }
    println!("\n{LEGEND}\n");
    for (shape, ebbtide, ..) in &results {
        println!("Ebbtide's requests in {}: {}.", shape.name(), by_kind(&ebbtide.requests));
    }
    Ok(())
}

fn by_kind(requests: &[AuditEntry]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for AuditEntry { verb, resource, status, .. } in requests {
        let failure = if *status < 300 { String::new() } else { format!(" ({status})") };
        *counts.entry(format!("{verb} {resource}{failure}")).or_default() += 1;
    }
    counts
        .iter()
        .map(|(kind, count)| format!("{count} {kind}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn with_ebbtide(shape: Shape, program: &Path) -> Result<Outcome> {
    eprintln!("{}: Ebbtide", shape.name());
    let pool = Pool::build(shape)?;
    let (server, account) = start_server(program, pool.namespace.cluster())?;
    pool.measure(&account, || wait_until_done(&server.drain(&json!({"nodes": pool.nodes}))))
}

fn with_kubectl(shape: Shape, script: &str) -> Result<Outcome> {
    eprintln!("{}: {script}", shape.name());
    let (pool, home) = (Pool::build(shape)?, Folder::new("kubectl")?);
    let account = ServiceAccount::create(pool.namespace.cluster(), "kubectl");
    account.allow_everything();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", script, "drain"]).args(&pool.nodes).env_clear();
    shell
        .env("PATH", tools::search_path())
        .env("HOME", home.path())
        .env("KUBECONFIG", account.kubeconfig());
    pool.measure(&account, || {
        let mut process = Process::start("kubectl", shell, &home, Signal::SIGKILL)?;
        ensure!(process.wait_for_exit(LONGEST_RUN)?.success(), "{}", process.log_tail());
        Ok(())
    })
}

struct Pool {
    shape: Shape,
    namespace: TestNamespace,
    nodes: Vec<String>,
}

impl Pool {
    fn build(shape: Shape) -> Result<Self> {
        let namespace = TestNamespace::new(&Cluster::start()?, shape.name());
        Ok(Self { shape, nodes: shape.build(&namespace), namespace })
    }

    fn measure(&self, account: &ServiceAccount, drain: impl FnOnce() -> Result<()>) -> Result<Outcome> {
        let (began, since) = (Instant::now(), Timestamp::now());
        drain()?;
        let drained = Instant::now();
        self.namespace.wait_until_all_serving();

        let (namespace, workloads) = (&self.namespace, self.shape.workloads());
        let names = || workloads.iter().map(|workload| &workload.name);
        let pods: Vec<_> = names().flat_map(|name| namespace.pods(name)).collect();
        for pod in pods.iter().filter(|pod| pod.gone.is_none()) {
            ensure!(!self.nodes.iter().any(|node| pod.node.as_ref() == Some(node)), "{} was left behind", pod.name);
        }
        let all_serving = names().filter_map(|name| namespace.serving_since(name)).fold(drained, Instant::max);
        eprintln!("  {}", seconds(all_serving - began));
        Ok(Outcome {
            time: all_serving - began,
            outage: names().map(|name| namespace.outage(name)).sum(),
            moved: pods.iter().filter(|pod| pod.stopping.is_some()).count(),
            requests: requests_since(account, since),
        })
    }
}
