//! Reads a process's memory and CPU time, and prints the figures.

use std::{fmt::Display, fs, time::Duration};

use anyhow::{Context, Result};

pub fn row(what: impl Display, figure: impl Display) {
    println!("| {what} | {figure} |");
}

pub fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort_unstable();
    let at = |percent: usize| {
        let rank = (times.len() * percent).div_ceil(100).saturating_sub(1);
        times.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    };
    format!("p50 {:.2} ms, p99 {:.2} ms, longest {:.1} ms, of {}", at(50), at(99), at(100), times.len())
}

/// A process's resident memory, in megabytes.
pub struct Memory {
    pub now: f64,
    pub peak: f64,
}

impl Memory {
    pub fn of(process: u32) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status")).context("memory is read from /proc")?;
        let field = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB"));
            anyhow::Ok(value.with_context(|| format!("/proc shows no {name}"))?.parse::<f64>()? * 1024.0 / 1e6)
        };
        Ok(Self { now: field("VmRSS:")?, peak: field("VmHWM:")? })
    }
}

/// The processor time that a process has used, in the kernel's ticks.
pub fn cpu_ticks(process: u32) -> Result<u64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, fields) = stat.rsplit_once(')').context("/proc shows no process name")?;
    fields.split_whitespace().skip(11).take(2).map(|field| Ok(field.parse::<u64>()?)).sum()
}
