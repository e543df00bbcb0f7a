//! Compares Ebbtide's history with the API server's audit log and the pods' history, and prints the results.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};
use ebbtide_sandbox::{AuditEntry, Client, Drain, text};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    faults::{Fault, InjectedFault},
    lane::Lane,
    pipeline::Pipeline,
};

/// The fewest pods of each app that must serve at every moment.
const FLOORS: [(&str, usize); 4] = [("web", 5), ("lone", 1), ("db", 2), ("unbudgeted", 2)];

type Counts = Vec<(&'static str, usize)>;

pub struct LaneResults {
    injected_faults: Vec<InjectedFault>,
    work: Counts,
    harm: Counts,
}

impl LaneResults {
    pub fn of(lane: &Lane, api: &Client, pipeline: &Pipeline<'_>, injected_faults: Vec<InjectedFault>) -> Self {
        lane.namespace.wait_until_all_serving();
        let drains = api.list("/v1/drains", 100);
        let histories: Vec<_> = drains.iter().map(|drain| Drain::new(api, drain).events()).collect();
        let in_state = |state: &str| drains.iter().filter(|drain| drain["state"] == state).count();
        let events = || histories.iter().flatten();
        let has_gap = |events: &&Vec<Value>| events.iter().zip(1..).any(|(event, seq)| event["seq"] != seq);

        // For each pod: the spans from a recorded intent to the end of its drain.
        let mut authorised: HashMap<String, Vec<_>> = HashMap::new();
        for (drain, events) in drains.iter().zip(&histories) {
            for intent in events.iter().filter(|event| event["type"] == "eviction_requested") {
                let span = time(&intent["time"])..=time(&drain["ended_at"]);
                authorised.entry(text(&intent["pod"]["uid"])).or_default().push(span);
            }
        }
        let spans =
            |eviction: &AuditEntry| eviction.pod_uid().and_then(|uid| authorised.get(uid)).into_iter().flatten();
        let (evictions, others): (Vec<_>, Vec<_>) =
            lane.account.writes().into_iter().partition(AuditEntry::is_eviction);
        let granted = || evictions.iter().filter(|eviction| eviction.status == 201);
        let is_unrecorded = |eviction: &&AuditEntry| !spans(eviction).any(|span| *span.start() <= eviction.received);
        let is_late = |eviction: &&AuditEntry| !spans(eviction).any(|span| span.contains(&eviction.received));

        let kept = pipeline
            .accepted
            .iter()
            .filter(|id| drains.iter().any(|drain| drain["id"] == **id))
            .count();
        let short = FLOORS.iter().filter(|(app, floor)| lane.namespace.fewest_serving(app) < *floor);
        let short = short.inspect(|(app, _)| eprintln!("{}: too few of {app} served", lane.namespace.name()));
        let work = vec![
            ("drains accepted", pipeline.accepted.len()),
            ("  done", in_state("done")),
            ("  cancelled on purpose", in_state("cancelled")),
            ("events", events().count()),
            ("pods replaced first", events().filter(|event| event["type"] == "detach_requested").count()),
            ("evictions in the audit log", evictions.len()),
            ("  granted", granted().count()),
        ];
        let harm = vec![
            ("drains lost", pipeline.accepted.len() - kept),
            ("drains made twice", drains.len() - kept),
            ("drains failed", in_state("failed")),
            ("histories with a gap", histories.iter().filter(has_gap).count()),
            ("workloads ever below their floor", short.count()),
            ("evictions with no earlier event", evictions.iter().filter(is_unrecorded).count()),
            ("evictions after their drain's end", granted().filter(is_late).count()),
            ("deletions bypassing the Eviction API", others.iter().filter(|write| write.verb == "delete").count()),
            ("pods left detached", pipeline.left_detached),
            ("nodes left marked", pipeline.left_marked),
        ];
        Self { injected_faults, work, harm }
    }
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().expect("a time")
}

/// Prints the sums of all lanes, and fails if any harm was done.
pub fn report(lanes: &[LaneResults], took: Duration) -> Result<()> {
    println!("\nfault       sent   to the leader    failover: median   longest");
    for fault in [Fault::Kill, Fault::Freeze, Fault::Terminate] {
        let injected_faults = || {
            lanes
                .iter()
                .flat_map(|lane| &lane.injected_faults)
                .filter(|injected| injected.fault == fault)
        };
        let mut times: Vec<_> = injected_faults().filter_map(|injected| injected.failover).collect();
        times.sort();
        let show = |time: Option<&Duration>| time.map_or("-".into(), |time| format!("{:.2} s", time.as_secs_f64()));
        let (name, median, longest) = (format!("{fault:?}"), show(times.get(times.len() / 2)), show(times.last()));
        println!("{name:<10}{:>6}{:>16}{median:>20}{longest:>10}", injected_faults().count(), times.len());
    }
    print_sums(lanes.iter().map(|lane| &lane.work));
    let harm = print_sums(lanes.iter().map(|lane| &lane.harm));
    println!("\nIt took {} s.", took.as_secs());
    ensure!(harm == 0, "the soak did harm");
    Ok(())
}

/// Returns the sum of all rows.
fn print_sums<'a>(lanes: impl Iterator<Item = &'a Counts>) -> usize {
    let add = |sums: Counts, lane: Counts| sums.iter().zip(lane).map(|(sum, row)| (sum.0, sum.1 + row.1)).collect();
    let sums = lanes.cloned().reduce(add).unwrap_or_default();
    println!();
    for (name, sum) in &sums {
        println!("{name:<36}{sum:>6}");
    }
    sums.iter().map(|(_, sum)| sum).sum()
}
