//! What a path says before the router has matched it.

use crate::wire::DrainId;

/// The drain that a path is about, if any.
pub fn drain_in(path: &str) -> Option<Result<DrainId, uuid::Error>> {
    Some(path.strip_prefix("/v1/drains/")?.split('/').next()?.parse())
}
