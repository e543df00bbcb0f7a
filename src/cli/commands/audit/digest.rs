//! The digest of the history. `docs/audit.md` defines it: checkpoints are kept for years, so it must never change.

use std::{collections::HashMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::wire::{DrainEventType, DrainId, EventView};

const ALGORITHM: &str = "sha256:";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub position: u64,
    pub digest: String,
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.position, self.digest)
    }
}

impl FromStr for Checkpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = serde_json::from_str::<Self>(text)
            .map_or_else(|_| text.to_lowercase(), |checkpoint| checkpoint.to_string());
        let parse = || {
            let (position, digest) = text.trim().split_once(|letter: char| letter.is_whitespace() || letter == ':')?;
            let digest: [u8; 32] = hex::decode(digest.trim().trim_start_matches(ALGORITHM)).ok()?.try_into().ok()?;
            Some(Self { position: position.parse().ok()?, digest: format!("{ALGORITHM}{}", hex::encode(digest)) })
        };
        parse().ok_or_else(|| "a checkpoint is a position, then sha256: and 64 hexadecimal digits".into())
    }
}

/// The digest of the events that have been added so far.
#[derive(Default)]
pub struct HistoryDigest {
    hash: Sha256,
    position: u64,
    reasons: HashMap<DrainId, Option<String>>,
    /// The position of the first event whose `reason` is not the one in its drain's request.
    pub misquoted: Option<u64>,
}

impl HistoryDigest {
    pub fn add(&mut self, event: &EventView) {
        let mut fields = json!({
            "position": event.position, "drain": event.drain, "seq": event.seq, "type": event.kind,
            "time": event.time, "actor": event.actor, "requester": event.requester, "cluster": event.cluster,
            "node": event.node, "pod": event.pod, "data": event.data,
        });
        fields.sort_all_objects();
        self.hash.update(format!("{fields}\n"));
        self.position = event.position;
        // Read from the JSON that was hashed, so that the check also covers an event that this release cannot parse.
        if event.kind == DrainEventType::DrainRequested.to_string() {
            self.reasons.insert(event.drain, event.data["request"]["reason"].as_str().map(Into::into));
        }
        if self.reasons.get(&event.drain).is_some_and(|requested| *requested != event.reason) {
            self.misquoted.get_or_insert(event.position);
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            position: self.position,
            digest: format!("{ALGORITHM}{}", hex::encode(self.hash.clone().finalize())),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_checkpoint_reads_back_only_if_it_is_whole(position: u64, digest in "sha256:[0-9a-f]{64}") {
            let checkpoint = Checkpoint { position, digest };
            let text = checkpoint.to_string();
            for form in [format!(" {text}\r\n"), text.to_uppercase(), format!("{:#}", json!(checkpoint))] {
                prop_assert_eq!(&form.parse::<Checkpoint>().unwrap(), &checkpoint);
            }
            prop_assert!(text[..text.len() - 2].parse::<Checkpoint>().is_err());
        }

        #[test]
        fn any_text_gives_an_error_or_a_checkpoint_that_reads_back(
            text in "[-+]?[0-9]{0,22}[ :](sha256:)?[0-9a-fA-F]{63,65}.?|.{0,80}",
        ) {
            if let Ok(checkpoint) = text.parse::<Checkpoint>() {
                prop_assert_eq!(checkpoint.to_string().parse(), Ok(checkpoint));
            }
        }
    }
}
