//! Measures the delay to many readers of one drain's event stream, with and without readers that have stopped reading.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ebbtide_sandbox::Server;
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    time::{interval, sleep, timeout},
};

use crate::{
    environment::{Environment, Replica},
    figures::{Memory, cpu_ticks, percentiles, row},
    simulated_drain::NODES_AT_ONCE,
};

const COMMITS: usize = 200;
const PACE: Duration = Duration::from_millis(50);
/// The history of this many nodes is larger than a socket's buffers, so a reader that stops really blocks its stream.
const HISTORY_NODES: usize = 200;

pub async fn run(streams: usize, stalled: usize) -> Result<()> {
    let environment = Environment::start().await?;
    environment.finish(&mut environment.begin(HISTORY_NODES, NODES_AT_ONCE).await?).await?;
    let replica = environment.serve()?;

    // Measure the stalled readers first, because memory that the other readers have freed would hide their cost. The
    // first stalled reader is not counted, because it allocates what all readers share.
    let mut stuck = vec![stall(&replica).await?];
    let before = memory_at_rest(&replica).await?;
    for _ in 0..stalled {
        stuck.push(stall(&replica).await?);
    }
    let each = (memory_at_rest(&replica).await? - before) / stalled as f64;
    row(format!("The server's memory for a stalled reader, over {stalled}"), format!("{each:.2} MB"));
    follow(&environment, &replica, streams, stuck.len()).await?;
    drop(stuck);
    memory_at_rest(&replica).await?;
    follow(&environment, &replica, streams, 0).await
}

/// Follows the same part of a new drain each time, so that the runs can be compared.
async fn follow(environment: &Environment, replica: &Replica, streams: usize, stalled: usize) -> Result<()> {
    let mut simulated = environment.begin(50, 10).await?;
    if let Some(opening) = simulated.batch(1300)? {
        environment.commit(opening).await?;
    }
    let from = simulated.drain().version;
    let path = format!("/v1/drains/{}/events?after={from}", simulated.id);
    let batches = (0..COMMITS)
        .map(|_| simulated.batch(1)?.context("the drain is too short"))
        .collect::<Result<Vec<_>>>()?;
    let last = simulated.drain().version;
    let open = async |_| replica.get(&path).header("Accept", "text/event-stream").send().await?.error_for_status();
    let opened: Vec<_> = stream::iter(0..streams).map(open).buffer_unordered(16).try_collect().await?;
    let readers: Vec<_> = opened.into_iter().map(|response| tokio::spawn(read(response, from, last))).collect();
    let (mut pace, mut commits) = (interval(PACE), Vec::new());
    for batch in batches {
        pace.tick().await;
        commits.push((batch.after.version, Instant::now()));
        environment.commit(batch).await?;
    }
    let memory = Memory::of(replica.process)?.now;
    let mut times = Vec::new();
    for reader in readers {
        let arrivals = timeout(Duration::from_secs(60), reader)
            .await
            .context("a stream stopped sending events")???;
        times.extend(commits.iter().map(|(seq, began)| arrivals[(seq - from - 1) as usize] - *began));
    }
    let load = format!("{} events in {COMMITS} commits {PACE:?} apart", last - from);
    row(
        format!("{streams} streams and {stalled} stalled ones, {load}: from a commit's start to the client"),
        format!("{}; the server has {memory:.0} MB", percentiles(times)),
    );
    environment.finish(&mut simulated).await
}

/// When each event after `from` arrived, up to `last`.
async fn read(mut response: Response, from: u64, last: u64) -> Result<Vec<Instant>> {
    let (mut arrivals, mut unread) = (Vec::new(), String::new());
    while from + (arrivals.len() as u64) < last {
        unread += str::from_utf8(&response.chunk().await?.context("a stream ended early")?)?;
        let whole = unread.rfind("\n\n").map_or(0, |end| end + 2);
        for id in unread[..whole].lines().filter_map(|line| line.strip_prefix("id: ")) {
            arrivals.push(Instant::now());
            ensure!(id.parse::<u64>()? == from + arrivals.len() as u64, "event {id} is out of order");
        }
        unread.drain(..whole);
    }
    Ok(arrivals)
}

/// Requests the whole history, reads the HTTP status, and then stops reading.
async fn stall(replica: &Replica) -> Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(4096)?;
    let mut socket = socket.connect(replica.server.port().address()).await?;
    let headers = format!("Host: localhost\r\nAccept: text/event-stream\r\nAuthorization: Bearer {}", Server::TOKEN);
    socket
        .write_all(format!("GET /v1/events HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
        .await?;
    let mut status = [0; 12];
    socket.read_exact(&mut status).await?;
    ensure!(&status == b"HTTP/1.1 200", "a stream was refused");
    Ok(socket)
}

/// Waits until the server is idle, and returns its memory.
async fn memory_at_rest(replica: &Replica) -> Result<f64> {
    loop {
        let before = cpu_ticks(replica.process)?;
        sleep(Duration::from_secs(1)).await;
        if cpu_ticks(replica.process)? - before <= 2 {
            return Ok(Memory::of(replica.process)?.now);
        }
    }
}
