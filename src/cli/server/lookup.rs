//! From what somebody typed to the drain or the pod that is meant.

use uuid::Uuid;

use crate::{
    cli::{
        exit::{Exit, Failure},
        input::names::pod_name,
    },
    client::Client,
    wire::{DrainId, DrainQuery, PodQuery, PodRef, PodState, PodView},
};

const SHORT_ID: usize = 8;
const SHORTEST_PART: usize = 4;

/// The end of an id. Its start is a timestamp, which all drains of the same minute share.
pub fn short(id: DrainId) -> String {
    let mut text = id.to_string();
    text.split_off(text.len() - SHORT_ID)
}

pub async fn drain(client: &Client, typed: &str) -> Result<DrainId, Failure> {
    if let Ok(id) = typed.parse() {
        return Ok(id);
    }
    let part = typed.trim().to_lowercase();
    if part.len() < SHORTEST_PART || !part.chars().all(|letter| letter.is_ascii_hexdigit() || letter == '-') {
        let cause =
            format!("{typed:?} is not a drain's id, or {SHORTEST_PART} or more of its first or last characters");
        return Err(Failure::usage(cause).and("`ebbtide list --node NODE` finds a node's drains."));
    }
    let filter = DrainQuery { id_part: Some(part.clone()), ..DrainQuery::default() };
    let ids = client.drains(filter, usize::MAX).await?.into_iter().map(|drain| drain.status.id);
    let fits = |id: String| id.starts_with(&part) || id.ends_with(&part);
    match ids.filter(|id| fits(id.to_string())).collect::<Vec<_>>()[..] {
        [id] => Ok(id),
        [] => Err(Failure::new(Exit::Refused, format!("no drain's id starts or ends with {part}"))),
        [one, other, ..] => Err(Failure::usage(format!("{part} fits several drains, such as {one} and {other}"))),
    }
}

pub async fn drain_or_newest(client: &Client, typed: Option<&str>) -> Result<DrainId, Failure> {
    if let Some(typed) = typed {
        return drain(client, typed).await;
    }
    let newest = client.drains(DrainQuery::default(), 1).await?.pop();
    newest
        .map(|drain| drain.status.id)
        .ok_or_else(|| Failure::new(Exit::Refused, "there is no drain yet"))
}

pub async fn pod(client: &Client, drain: DrainId, typed: &str) -> Result<PodRef, Failure> {
    let (namespace, name) = pod_name(typed);
    // The server searches `namespace/name`, which has no UID in it.
    let search = Uuid::try_parse(name)
        .is_err()
        .then(|| format!("{}/{name}", namespace.unwrap_or_default()));
    let mut pods = client.pods(drain, PodQuery { search, ..PodQuery::default() }).await?;
    pods.retain(|PodView { pod, .. }| {
        (*pod.uid == *name || *pod.name == *name) && namespace.is_none_or(|namespace| *pod.namespace == *namespace)
    });
    // A StatefulSet's pod may have come back under the same name.
    if pods.iter().any(|pod| pod.state != PodState::Gone) {
        pods.retain(|pod| pod.state != PodState::Gone);
    }
    match pods.as_slice() {
        [only] => Ok(only.pod.clone()),
        [] => Err(Failure::new(Exit::Refused, format!("drain {drain} has no pod {typed}"))),
        several => {
            let failure = Failure::usage(format!("{typed} fits several pods; give one's UID"));
            Err(several
                .iter()
                .map(|view| format!("  {} {}", view.pod.uid, view.pod))
                .fold(failure, Failure::and))
        }
    }
}
