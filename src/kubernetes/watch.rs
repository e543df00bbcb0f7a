//! Lists a kind, and then watches it.
//!
//! kube's own watcher does not say when a broken watch has resumed, and the planner must decide nothing until then.

use std::{
    collections::HashSet,
    mem::{replace, take},
    pin::pin,
    time::Duration,
};

use async_stream::{stream, try_stream};
use futures::{AsyncBufReadExt, FutureExt, Stream, StreamExt};
use kube::core::Status;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::{
    call_result,
    connection::Kubernetes,
    convert::{Resource, message, path},
    read::{READ_TIMEOUT, wanted_fields},
};
use crate::{
    domain::snapshot::{Change, Kind},
    engine::ports::{ClusterError, ListError},
};

/// The server ends each watch after this long, so a watch that lasts longer has lost its connection.
const WATCH_SECONDS: u64 = 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
/// Asking for a missing right then costs the API server no more requests than the watch would.
const FORBIDDEN_RETRY: Duration = Duration::from_secs(WATCH_SECONDS);

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    kind: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub fn follow(cluster: Kubernetes, kind: Kind) -> impl Stream<Item = Change> {
    stream! {
        let mut backoff = FIRST_BACKOFF;
        // Where to resume. Without it, the kind is listed again.
        let mut version = None;
        let mut has_warned_of_right = false;
        loop {
            let began = Instant::now();
            let mut changes = pin!(watch_once(&cluster, kind, &mut version));
            while let Some(change) = changes.next().await {
                match change {
                    Ok(change) => {
                        if matches!(change, Change::Watching(_)) && take(&mut has_warned_of_right) {
                            info!(?kind, "the right to read this kind has been granted");
                        }
                        yield change;
                    }
                    Err(error) if error.switches_off(kind) => {
                        if !replace(&mut has_warned_of_right, true) {
                            warn!(?kind, cause = %error, "drains go on without the rule that needs this kind");
                        }
                        yield Change::Forbidden(kind);
                        sleep(FORBIDDEN_RETRY).await;
                    }
                    Err(error) => {
                        let cause = error.to_string();
                        if backoff == FIRST_BACKOFF {
                            warn!(?kind, cause, "a watch broke");
                        }
                        yield Change::Broken(kind, cause);
                    }
                }
            }
            if began.elapsed() > READ_TIMEOUT {
                backoff = FIRST_BACKOFF;
            } else {
                sleep(backoff).await;
                backoff = (backoff * 2).min(LONGEST_BACKOFF);
            }
        }
    }
}

/// One watch from its start to its end, after a list if there is no version to resume from.
fn watch_once(
    cluster: &Kubernetes,
    kind: Kind,
    version: &mut Option<String>,
) -> impl Stream<Item = Result<Change, ListError>> {
    try_stream! {
        if version.is_none() {
            let mut present = HashSet::new();
            let mut listed_at = None;
            for await page in cluster.pages(kind, wanted_fields(kind)) {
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
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS) + READ_TIMEOUT;
        // The version is put back only when the watch is open. If the server refuses it, the next attempt lists again.
        let from = version.take().unwrap_or_default();
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            ("watch", "true"),
            ("fieldSelector", wanted_fields(kind)),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", &from),
        ];
        let body = call_result::with_timeout(READ_TIMEOUT, cluster.open(path(kind), &query).map(Ok)).await??;
        let mut lines = pin!(body.lines());
        *version = Some(from);
        yield Change::Watching(kind);
        let silent = |_| ClusterError("the API server has stopped answering".into());
        while let Some(line) = timeout_at(deadline, lines.next()).await.map_err(silent)? {
            let line = line.map_err(kube::Error::ReadEvents)?;
            if let Some(change) = read_event(&line, cluster, kind, version)? {
                yield change;
            }
        }
    }
}

/// Reads one line of a watch, and moves `version` past it. After a line that cannot be read, the kind is listed again.
fn read_event(
    line: &str,
    cluster: &Kubernetes,
    kind: Kind,
    version: &mut Option<String>,
) -> Result<Option<Change>, ClusterError> {
    *version = None;
    let event: WatchEvent<'_> = serde_json::from_str(line)?;
    let metadata = || serde_json::from_str::<Resource<IgnoredAny>>(event.object.get()).map(|object| object.metadata);
    let (change, seen_at) = match event.kind {
        EventType::Added | EventType::Modified => cluster
            .object(kind, event.object)
            .map(|(object, version)| (Some(Change::Put(kind, object)), version))?,
        EventType::Deleted => metadata().map(|meta| (Some(Change::Removed(meta.uid)), meta.resource_version))?,
        EventType::Bookmark => (None, metadata()?.resource_version),
        EventType::Error => {
            return Err(ClusterError(message(&serde_json::from_str::<Status>(event.object.get())?.message)));
        }
    };
    *version = Some(seen_at);
    Ok(change)
}
