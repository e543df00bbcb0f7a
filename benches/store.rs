//! Commits of the planner's own events, with their projections, one after another; and their replay.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ebbtide::{domain::drain::Drain, engine::ports::Store};

use crate::{
    drive::{Drive, WIDE},
    figures::row,
    site::Site,
};

/// Each batch size is timed for this long, or to the drain's end.
const TIMED: Duration = Duration::from_secs(5);

pub async fn run(nodes: usize) -> Result<()> {
    let site = Site::start().await?;
    for least in [1000, 100, 1] {
        let mut drive = site.begin(nodes, WIDE).await?;
        let (mut events, mut commits, mut spent) = (0, 0, Duration::ZERO);
        while spent < TIMED
            && let Some(batch) = drive.batch(least)?
        {
            (events, commits) = (events + batch.events.len(), commits + 1);
            let began = Instant::now();
            site.commit(batch).await?;
            spent += began.elapsed();
        }
        row(format!("Durable appends, {} events in a commit on average", events / commits), rate(events as u64, spent));
        site.finish(&mut drive).await?;
        if least == 1 {
            replay(&site, &drive).await?;
        }
    }
    Ok(())
}

async fn replay(site: &Site, drive: &Drive) -> Result<()> {
    let (began, mut drain, mut seq) = (Instant::now(), None, 0);
    loop {
        let events = site.store.events_after(drive.id, seq).await?;
        let Some(last) = events.last() else { break };
        seq = last.seq;
        drain = Drain::replay(drive.id, drain, &events)?;
    }
    ensure!(seq == drive.drain().version, "the replay ended at event {seq}");
    row("Replay of one drain from Postgres", rate(seq, began.elapsed()));
    Ok(())
}

fn rate(events: u64, spent: Duration) -> String {
    format!("{:.0} events a second, over {events}", events as f64 / spent.as_secs_f64())
}
