//! Events as one stream, across any number of connections.

use async_stream::try_stream;
use futures::{Stream, stream};
use reqwest::{Method, Response, header::ACCEPT};
use tokio::time::sleep;

use super::{
    connection::{Client, FIRST_PAUSE},
    error::Error,
};
use crate::wire::{DrainId, EventQuery, EventView};

const EVENT_STREAM: &str = "text/event-stream";

impl Client {
    /// Every event of a drain, with no gap or repeat, until the drain has ended.
    pub fn events(&self, id: DrainId) -> impl Stream<Item = Result<EventView, Error>> {
        try_stream! {
            let mut after = 0;
            let call = move || self.call(Method::GET, &format!("drains/{id}/events")).header(ACCEPT, EVENT_STREAM);
            loop {
                let response = self.retry(|| self.send(call().header("Last-Event-ID", after))).await?;
                for await events in batches(response) {
                    for event in events? {
                        after = event.seq;
                        yield event;
                    }
                }
                // A stream also ends without an error when the server shuts down, so check that the drain has ended.
                let drain = self.drain(id, None).await?.status;
                if drain.state.has_ended() && drain.version <= after {
                    break;
                }
                sleep(FIRST_PAUSE).await;
            }
        }
    }

    /// The events of all drains that match, past and future, in the batches in which they arrive.
    pub fn live_feed(&self, mut query: EventQuery) -> impl Stream<Item = Result<Vec<EventView>, Error>> {
        try_stream! {
            loop {
                let call = || self.call(Method::GET, "events").header(ACCEPT, EVENT_STREAM).query(&query);
                let response = self.retry(|| self.send(call())).await?;
                for await events in batches(response) {
                    let events = events?;
                    query.after = events.last().map(|event| event.position.to_string()).or(query.after);
                    yield events;
                }
                sleep(FIRST_PAUSE).await;
            }
        }
    }
}

/// Ends when the connection does, for whatever reason.
fn batches(response: Response) -> impl Stream<Item = serde_json::Result<Vec<EventView>>> {
    stream::unfold((response, Frames::default()), |(mut response, mut frames)| async move {
        let chunk = response.chunk().await.ok()??;
        let events = frames.feed(&chunk).iter().map(|data| serde_json::from_slice(data)).collect();
        Some((events, (response, frames)))
    })
}

/// Puts server-sent events together from chunks that may end anywhere.
#[derive(Default)]
struct Frames {
    line: Vec<u8>,
    data: Vec<u8>,
}

impl Frames {
    /// The data of each event that `chunk` completes.
    fn feed(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if !self.line.ends_with(b"\n") {
                break;
            }
            if let Some(data) = self.line.strip_prefix(b"data:") {
                self.data.extend(data);
            } else if self.line.trim_ascii().is_empty() && !self.data.is_empty() {
                complete.push(std::mem::take(&mut self.data));
            }
            self.line.clear();
        }
        complete
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::Frames;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_split_into_chunks_gives_the_same_frames(
            stream in "(data:|id:|[:é1 \r]|\n|\n\n){0,30}",
            sizes in vec(1..8_usize, 200),
        ) {
            let (mut frames, mut rest, mut found) = (Frames::default(), stream.as_bytes(), Vec::new());
            for size in sizes {
                let (chunk, later) = rest.split_at(size.min(rest.len()));
                found.extend(frames.feed(chunk));
                rest = later;
            }
            prop_assert_eq!(found, Frames::default().feed(stream.as_bytes()));
        }
    }

    #[test]
    fn only_whole_events_come_out_wherever_the_chunks_end() {
        let stream = "retry: 1000\n\nid: 1\ndata: \"é\"\n\n:\n\nid: 2\r\ndata: 2\r\n\r\nid: 3\ndata: 3\n".as_bytes();
        for size in 1..=stream.len() {
            let mut frames = Frames::default();
            let events: Vec<_> = stream.chunks(size).flat_map(|chunk| frames.feed(chunk)).collect();
            let events: Vec<_> = events.iter().map(|data| data.trim_ascii()).collect();
            assert_eq!(events, ["\"é\"".as_bytes(), b"2"]);
        }
    }
}
