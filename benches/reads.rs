//! Measures reads at a steady rate from a server with a long history.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use reqwest::StatusCode;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    environment::{Environment, Replica},
    figures::{percentiles, row},
    objects::{Category, stable_hash},
    simulated_drain::NODES_AT_ONCE,
};

const NODES: usize = 100;
const TIMED_SECONDS: u32 = 5;
const CONNECTIONS: usize = 64;
const EMPTY_PAGE: &[u8] = br#"{"items":[]"#;

pub async fn run(events: u64, rate: u32) -> Result<()> {
    let environment = Environment::start().await?;
    let mut original = environment.begin(NODES, NODES_AT_ONCE).await?;
    environment.finish(&mut original).await?;
    let length = original.drain().version;
    let (began, copies) = (Instant::now(), events.div_ceil(length).max(2) - 1);
    environment
        .database
        .query(&format!("SET bench.copies = {copies}; {}", include_str!("copies.sql")))?;
    environment.database.query("VACUUM ANALYZE")?;
    environment.database.query("CHECKPOINT")?;
    eprintln!("filled in {:.0?}", began.elapsed());

    // A running drain's status includes its blockers, so it is far larger than an ended drain's status.
    let mut running = environment.begin(NODES, NODES_AT_ONCE).await?;
    if let Some(batch) = running.batch(length as usize / 4)? {
        environment.commit(batch).await?;
    }
    let stored = environment.store.last_position().await?;
    let sample = environment.database.query(
        "SELECT drain, pod FROM generate_series(1, 5000) AS n, last_position AS l, events AS e
         WHERE e.position = 1 + n * 2654435761 % l.position AND pod IS NOT NULL AND drain IN (SELECT id FROM drains WHERE NOT open)",
    )?;
    let sample: Vec<_> = sample.lines().filter_map(|line| line.split_once('|')).collect();
    let any = |number: usize, below: u64| (stable_hash(Category::Pod, number) >> 20) % below;
    let pick = |number: usize| sample[number % sample.len()];
    let (replica, slow) = (environment.serve()?, rate.div_ceil(20));
    let measure = async |what: &str, rate: u32, path: &dyn Fn(usize) -> String| {
        row(format!("{stored} events stored: {what}, {rate} requests a second"), load(&replica, rate, path).await?);
        anyhow::Ok(())
    };
    measure("a running drain's status", rate, &|_| format!("/v1/drains/{}", running.id)).await?;
    measure("an ended drain's status", rate, &|number| format!("/v1/drains/{}", pick(number).0)).await?;
    let of_drain = |number| format!("/v1/drains/{}/events?after={}", pick(number).0, any(number, length - 100));
    measure("100 of a drain's events", slow, &of_drain).await?;
    measure("100 of all events", slow, &|number| format!("/v1/events?after={}", any(number, stored - 100))).await?;
    measure("a pod's history", slow, &|number| format!("/v1/events?pod={}", pick(number).1)).await
}

/// Times each response from when its request was due, so that time in a queue counts. If the server falls behind, the
/// remaining requests are not sent, and the figure counts them as not served.
async fn load(replica: &Replica, rate: u32, path: &dyn Fn(usize) -> String) -> Result<String> {
    let ask = async |number: u32| {
        let path = path(number as usize);
        let response = replica.get(&path).send().await?;
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            return Ok(None);
        }
        let body = response.error_for_status()?.bytes().await?;
        ensure!(!body.starts_with(EMPTY_PAGE), "{path} found nothing");
        Ok(Some(body.len()))
    };
    let wanted = rate * TIMED_SECONDS;
    // Warm up: open the connections to the server, and from the server to Postgres.
    try_join_all((wanted..wanted + 16).map(&ask)).await?;
    let began = Instant::now();
    let due = stream::iter(0..wanted).then(async |number| {
        let due = began + Duration::from_secs(1) * number / rate;
        if due > Instant::now() {
            sleep_until(due).await;
        }
        (number, due)
    });
    let due = due.take_until(sleep(Duration::from_secs(1) * (TIMED_SECONDS + 2)));
    let answers = due.map(async |(number, due)| anyhow::Ok(ask(number).await?.map(|size| (due.elapsed(), size))));
    let answers: Vec<_> = answers.buffer_unordered(CONNECTIONS).try_collect().await?;
    let (times, sizes): (Vec<_>, Vec<_>) = answers.into_iter().flatten().unzip();
    let (size, missed) = (sizes.iter().sum::<usize>() / sizes.len().max(1), wanted as usize - sizes.len());
    Ok(format!("{}, at {size} bytes each; {missed} not served", percentiles(times)))
}
