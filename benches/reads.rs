//! Requests at a steady rate to a server with a long history.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use reqwest::StatusCode;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    drive::WIDE,
    figures::{row, spread},
    objects::{Sort, scatter},
    site::{Replica, Site},
};

const NODES: usize = 100;
const TIMED_SECONDS: u32 = 5;
const CONNECTIONS: usize = 64;
const EMPTY_PAGE: &[u8] = br#"{"items":[]"#;

pub async fn run(events: u64, rate: u32) -> Result<()> {
    let site = Site::start().await?;
    let mut original = site.begin(NODES, WIDE).await?;
    site.finish(&mut original).await?;
    let length = original.drain().version;
    let (began, copies) = (Instant::now(), events.div_ceil(length).max(2) - 1);
    site.database
        .query(&format!("SET bench.copies = {copies}; {}", include_str!("copies.sql")))?;
    site.database.query("VACUUM ANALYZE")?;
    site.database.query("CHECKPOINT")?;
    eprintln!("filled in {:.0?}", began.elapsed());

    // The status of a drain in full swing holds its blockers, and is far larger than that of one that is done.
    let mut running = site.begin(NODES, WIDE).await?;
    if let Some(batch) = running.batch(length as usize / 4)? {
        site.commit(batch).await?;
    }
    let stored = site.store.last_position().await?;
    let sample = site.database.query(
        "SELECT drain, pod FROM generate_series(1, 5000) AS n, last_position AS l, events AS e
         WHERE e.position = 1 + n * 2654435761 % l.position AND pod IS NOT NULL AND drain IN (SELECT id FROM drains WHERE NOT open)",
    )?;
    let sample: Vec<_> = sample.lines().filter_map(|line| line.split_once('|')).collect();
    let any = |number: usize, below: u64| (scatter(Sort::Pod, number) >> 20) % below;
    let pick = |number: usize| sample[number % sample.len()];
    let (replica, slow) = (site.serve()?, rate.div_ceil(20));
    let measure = async |what: &str, rate: u32, path: &dyn Fn(usize) -> String| {
        row(format!("{stored} events stored: {what}, {rate} requests a second"), load(&replica, rate, path).await?);
        anyhow::Ok(())
    };
    measure("a running drain's status", rate, &|_| format!("/v1/drains/{}", running.id)).await?;
    measure("an ended drain's status", rate, &|it| format!("/v1/drains/{}", pick(it).0)).await?;
    let of_drain = |it| format!("/v1/drains/{}/events?after={}", pick(it).0, any(it, length - 100));
    measure("100 of a drain's events", slow, &of_drain).await?;
    measure("100 of all events", slow, &|it| format!("/v1/events?after={}", any(it, stored - 100))).await?;
    measure("a pod's history", slow, &|it| format!("/v1/events?pod={}", pick(it).1)).await
}

/// Times each answer from when its request was due, so that a queue counts. A server that falls behind is not asked
/// for the rest, and the figure says so.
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
    // Opens connections, to the server and from it to Postgres.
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
    Ok(format!("{}, at {size} bytes each; {missed} not served", spread(times)))
}
