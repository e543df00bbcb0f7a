//! The tests that run the simulation, for one seed or for a range of seeds.

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    panic::catch_unwind,
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use crate::{
    rules::{Rule, SITUATIONS},
    run::{Report, run},
    supervisor::panic_message,
};

const DEFAULT_SEEDS: Range<u64> = 0..1_000;
const MOST_FAILURES: usize = 30;

#[test]
fn every_promise_holds_whatever_goes_wrong() {
    if let Ok(seed) = std::env::var("SEED") {
        let report = run(seed.trim().parse().expect("SEED is a number"), true);
        println!("{}", report.trace.join("\n"));
        return assert_eq!(report.violation, None);
    }
    let seeds = std::env::var("SEEDS").map_or(DEFAULT_SEEDS, |text| range(&text).expect("SEEDS reads like 0..5000"));
    let Summary { runs, failures, reached } = run_seeds(&seeds);
    println!("{runs} seeds ran, and reached {reached:#?}");
    let lines: Vec<String> = failures
        .iter()
        .map(|(seed, (rule, how))| format!("SEED={seed} {rule:?}: {how}"))
        .collect();
    assert!(lines.is_empty(), "these seeds fail:\n{}", lines.join("\n"));
    if seeds == DEFAULT_SEEDS {
        let missed: Vec<_> = SITUATIONS.iter().filter(|situation| !reached.contains_key(*situation)).collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

#[test]
fn a_seed_always_gives_the_same_trace() {
    for seed in 0..20 {
        let trace = run(seed, true).trace;
        assert!(
            trace == thread::spawn(move || run(seed, true).trace).join().unwrap(),
            "seed {seed} gave two different traces"
        );
        assert!(trace != run(seed + 1, true).trace);
    }
}

#[derive(Default)]
struct Summary {
    runs: u64,
    failures: BTreeMap<u64, (Rule, String)>,
    /// In how many runs each situation arose.
    reached: BTreeMap<&'static str, u64>,
}

fn run_seeds(seeds: &Range<u64>) -> Summary {
    let (next, summary) = (AtomicU64::new(seeds.start), Mutex::new(Summary::default()));
    // With the traces in files, `diff -r` shows whether a change to the planner has changed its behaviour.
    let traces = std::env::var_os("TRACES").map(PathBuf::from);
    if let Some(folder) = &traces {
        fs::create_dir_all(folder).expect("TRACES names a folder");
    }
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end)
        {
            let report = catch_unwind(|| run(seed, traces.is_some())).unwrap_or_else(|panic| Report {
                violation: Some((Rule::NoPanic, panic_message(&panic))),
                ..Report::default()
            });
            if let Some(folder) = &traces {
                fs::write(folder.join(seed.to_string()), report.trace.join("\n")).expect("the trace can be written");
            }
            let mut summary = summary.lock().unwrap();
            summary.runs += 1;
            summary.failures.extend(report.violation.map(|violation| (seed, violation)));
            for situation in report.reached {
                *summary.reached.entry(situation).or_default() += 1;
            }
            if summary.runs % 10_000 == 0 {
                println!("{} seeds ran, {} failed", summary.runs, summary.failures.len());
            }
            if summary.failures.len() >= MOST_FAILURES {
                return;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    summary.into_inner().unwrap()
}

fn range(text: &str) -> Option<Range<u64>> {
    let (start, end) = text.split_once("..")?;
    Some(start.trim().parse().ok()?..end.trim().parse().ok()?).filter(|seeds| !seeds.is_empty())
}
