//! Describes the machine, and reads a process's use of CPU and memory from Linux's `/proc`.

use std::{env, fs, thread, time::Duration};

use anyhow::{Context, Result};
use ebbtide_sandbox::tools;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub fn describe() -> Result<String> {
    let processor = field("cpuinfo", "model name").unwrap_or_else(|_| env::consts::ARCH.to_owned());
    let mut parts = vec![format!("{} cores of {processor}", thread::available_parallelism()?)];
    parts.extend(megabytes("meminfo", "MemTotal").map(|total| format!("{:.0} GB", total / 1000.0)));
    parts.push(tools::run(tools::command("kube-apiserver")?.arg("--version"))?);
    parts.push(tools::run(tools::command("postgres")?.arg("--version"))?);
    let load = read("loadavg").unwrap_or_default();
    parts.extend(load.split_whitespace().next().map(|load| format!("load {load} at the start")));
    Ok(format!("Hardware: {}.", parts.join(", ")))
}

/// The user and system time of all threads of the process, without its children.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let stat = read(&format!("{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("a process has a name")?;
    after_name
        .split_whitespace()
        .skip(11)
        .take(2)
        .map(|ticks| Ok(TICK * ticks.parse::<u32>()?))
        .sum()
}

pub fn resident_megabytes(process: u32) -> Result<f64> {
    megabytes(&format!("{process}/status"), "VmRSS")
}

pub fn peak_megabytes(process: u32) -> Result<f64> {
    megabytes(&format!("{process}/status"), "VmHWM")
}

fn megabytes(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = read(file)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("/proc/{file} has no {name}"))?.1.trim().to_owned())
}

fn read(file: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{file}")).with_context(|| format!("cannot read /proc/{file}, which needs Linux"))
}
