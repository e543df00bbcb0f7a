//! Measures how fast the planner's real events are committed with their projections, and how fast they are replayed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ebbtide::{domain::drain::Drain, engine::ports::Store};

use crate::{
    environment::Environment,
    figures::row,
    simulated_drain::{NODES_AT_ONCE, SimulatedDrain},
};

/// Each batch size is timed for this long, or to the drain's end.
const TIMED: Duration = Duration::from_secs(5);

pub async fn run(nodes: usize) -> Result<()> {
    let environment = Environment::start().await?;
    for least in [1000, 100, 1] {
        let mut simulated = environment.begin(nodes, NODES_AT_ONCE).await?;
        let (mut events, mut commits, mut spent) = (0, 0, Duration::ZERO);
        while spent < TIMED
            && let Some(batch) = simulated.batch(least)?
        {
            events += batch.events.len();
            commits += 1;
            let began = Instant::now();
            environment.commit(batch).await?;
            spent += began.elapsed();
        }
        row(format!("Durable appends, {} events in a commit on average", events / commits), rate(events as u64, spent));
        environment.finish(&mut simulated).await?;
        if least == 1 {
            replay(&environment, &simulated).await?;
        }
    }
    Ok(())
}

async fn replay(environment: &Environment, simulated: &SimulatedDrain) -> Result<()> {
    let (began, mut drain, mut seq) = (Instant::now(), None, 0);
    loop {
        let events = environment.store.events_after(simulated.id, seq).await?;
        let Some(last) = events.last() else { break };
        seq = last.seq;
        drain = Drain::replay(simulated.id, drain, &events)?;
    }
    ensure!(seq == simulated.drain().version, "the replay ended at event {seq}");
    row("Replay of one drain from Postgres", rate(seq, began.elapsed()));
    Ok(())
}

fn rate(events: u64, spent: Duration) -> String {
    format!("{:.0} events a second, over {events}", events as f64 / spent.as_secs_f64())
}
