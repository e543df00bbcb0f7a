//! Lists a kind, then follows it.
//!
//! kube's own watcher does not say when a broken watch is whole again, and no decision may be made until it is.

use std::{collections::HashSet, pin::pin, time::Duration};

use async_stream::{stream, try_stream};
use futures::{Stream, StreamExt};
use kube::{
    Api, Client,
    api::{ListParams, WatchEvent, WatchParams},
};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::warn;

use super::{
    READ_TIMEOUT, answer,
    convert::{Trim, message, uid},
};
use crate::{
    domain::cluster::{Change, Kind, Object},
    engine::ports::ClusterError,
};

const PAGE_SIZE: u32 = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(25);
/// The server ends each watch after this long, so one that runs on has lost its connection.
const WATCH_SECONDS: u32 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct Page {
    pub objects: Vec<Object>,
    version: String,
}

/// A consistent list, a page at a time, so that few whole objects are in memory at once.
pub fn pages<K: Trim>(client: Client, fields: Option<String>) -> impl Stream<Item = Result<Page, ClusterError>> {
    try_stream! {
        let api = Api::<K>::all(client);
        let mut params = ListParams { field_selector: fields, limit: Some(PAGE_SIZE), ..ListParams::default() };
        loop {
            let list = answer::within(PAGE_TIMEOUT, api.list(&params)).await?;
            params.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            let version = list.metadata.resource_version.unwrap_or_default();
            yield Page { objects: list.items.into_iter().map(Trim::trim).collect(), version };
            if params.continue_token.is_none() {
                break;
            }
        }
    }
}

pub fn follow<K: Trim>(client: Client, kind: Kind) -> impl Stream<Item = Change> {
    stream! {
        let mut pause = FIRST_PAUSE;
        // Where to resume. Without it, the kind is listed again.
        let mut version = None;
        loop {
            let began = Instant::now();
            let mut changes = pin!(session::<K>(client.clone(), kind, &mut version));
            while let Some(change) = changes.next().await {
                match change {
                    Ok(change) => yield change,
                    Err(ClusterError(cause)) => {
                        if pause == FIRST_PAUSE {
                            warn!(?kind, cause, "a watch broke");
                        }
                        yield Change::Broken(kind, cause);
                    }
                }
            }
            if began.elapsed() > READ_TIMEOUT {
                pause = FIRST_PAUSE;
            } else {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}

/// One watch from its start to its end, after a list if there is no version to resume from.
fn session<K: Trim>(
    client: Client,
    kind: Kind,
    version: &mut Option<String>,
) -> impl Stream<Item = Result<Change, ClusterError>> {
    try_stream! {
        if version.is_none() {
            let (mut present, mut listed_at) = (HashSet::new(), None);
            for await page in pages::<K>(client.clone(), None) {
                let page = page?;
                listed_at = Some(page.version);
                for object in page.objects {
                    present.insert(object.uid().clone());
                    yield Change::Put(kind, object);
                }
            }
            yield Change::Listed(kind, present);
            *version = listed_at;
        }
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS.into()) + READ_TIMEOUT;
        let (api, params) = (Api::<K>::all(client), WatchParams::default().timeout(WATCH_SECONDS));
        // It is put back only once the watch is open: a version that the server refuses must not be tried for good.
        let from = version.take().unwrap_or_default();
        let events = answer::within(READ_TIMEOUT, api.watch(&params, &from)).await?;
        let mut events = pin!(events);
        *version = Some(from);
        yield Change::Watching(kind);
        let silent = |_| ClusterError("the API server has fallen silent".into());
        while let Some(event) = timeout_at(deadline, events.next()).await.map_err(silent)? {
            match event.map_err(|error| ClusterError(answer::describe(&error)))? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    version.clone_from(&object.meta().resource_version);
                    yield Change::Put(kind, object.trim());
                }
                WatchEvent::Deleted(object) => {
                    version.clone_from(&object.meta().resource_version);
                    yield Change::Removed(kind, uid(object.meta()));
                }
                WatchEvent::Bookmark(bookmark) => *version = Some(bookmark.metadata.resource_version),
                WatchEvent::Error(status) => {
                    *version = None;
                    Err(ClusterError(message(&status.message)))?;
                }
            }
        }
    }
}
