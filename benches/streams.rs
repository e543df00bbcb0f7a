//! Many readers of one drain's event stream: alone, and then beside readers that have stopped reading.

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
    drive::WIDE,
    figures::{Memory, row, spread, ticks},
    site::{Replica, Site},
};

const COMMITS: usize = 200;
const PACE: Duration = Duration::from_millis(50);
/// Their drain's history is larger than a socket's buffers, so a stalled reader does stall its stream.
const HISTORY_NODES: usize = 200;

pub async fn run(streams: usize, stalled: usize) -> Result<()> {
    let site = Site::start().await?;
    site.finish(&mut site.begin(HISTORY_NODES, WIDE).await?).await?;
    let replica = site.serve()?;

    // Before the crowd, whose freed memory would hide the cost. The first reader pays for what all of them share.
    let mut stuck = vec![stall(&replica).await?];
    let before = memory_at_rest(&replica).await?;
    for _ in 0..stalled {
        stuck.push(stall(&replica).await?);
    }
    let each = (memory_at_rest(&replica).await? - before) / stalled as f64;
    row(format!("The server's memory for a stalled reader, over {stalled}"), format!("{each:.2} MB"));
    follow(&site, &replica, streams, stuck.len()).await?;
    drop(stuck);
    memory_at_rest(&replica).await?;
    follow(&site, &replica, streams, 0).await
}

/// Follows the same stretch of a new drain each time, so that the runs can be compared.
async fn follow(site: &Site, replica: &Replica, streams: usize, stalled: usize) -> Result<()> {
    let mut drive = site.begin(50, 10).await?;
    if let Some(opening) = drive.batch(1300)? {
        site.commit(opening).await?;
    }
    let from = drive.drain().version;
    let path = format!("/v1/drains/{}/events?after={from}", drive.id);
    let batches = (0..COMMITS)
        .map(|_| drive.batch(1)?.context("the drain is too short"))
        .collect::<Result<Vec<_>>>()?;
    let last = drive.drain().version;
    let open = async |_| replica.get(&path).header("Accept", "text/event-stream").send().await?.error_for_status();
    let opened: Vec<_> = stream::iter(0..streams).map(open).buffer_unordered(16).try_collect().await?;
    let readers: Vec<_> = opened.into_iter().map(|response| tokio::spawn(read(response, from, last))).collect();
    let (mut pace, mut commits) = (interval(PACE), Vec::new());
    for batch in batches {
        pace.tick().await;
        commits.push((batch.after.version, Instant::now()));
        site.commit(batch).await?;
    }
    let memory = Memory::of(replica.process)?.now;
    let mut times = Vec::new();
    for reader in readers {
        let arrivals = timeout(Duration::from_secs(60), reader).await.context("a stream fell silent")???;
        times.extend(commits.iter().map(|(seq, began)| arrivals[(seq - from - 1) as usize] - *began));
    }
    let load = format!("{} events in {COMMITS} commits {PACE:?} apart", last - from);
    row(
        format!("{streams} streams and {stalled} stalled ones, {load}: from a commit's start to the client"),
        format!("{}; the server has {memory:.0} MB", spread(times)),
    );
    site.finish(&mut drive).await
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

/// Asks for all history, and reads only the status.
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

/// The server's memory, once it has nothing more to do.
async fn memory_at_rest(replica: &Replica) -> Result<f64> {
    loop {
        let before = ticks(replica.process)?;
        sleep(Duration::from_secs(1)).await;
        if ticks(replica.process)? - before <= 2 {
            return Ok(Memory::of(replica.process)?.now);
        }
    }
}
