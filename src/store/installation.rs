//! What the database says about itself: which installation it is, and where it runs.

use std::net::IpAddr;

use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgPool, query_scalar};
use uuid::Builder;

use crate::{domain::names::InstallationId, engine::ports::StoreError};

/// Derived from the microsecond at which the schema was first created. Every backup has that time, also a backup from
/// release 0.1.0. Never change the derivation: the marks in clusters would then belong to another installation.
pub async fn id(db: &mut PgConnection) -> Result<InstallationId, StoreError> {
    // The compiler cannot check this query, because no migration creates the table.
    let query = query_scalar(
        "SELECT (extract(epoch FROM installed_on) * 1000000)::bigint FROM _sqlx_migrations WHERE version = 1",
    );
    Ok(derive(query.fetch_one(db).await?))
}

fn derive(microsecond: i64) -> InstallationId {
    let digest = Sha256::digest(microsecond.to_be_bytes());
    InstallationId(Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid())
}

/// The server's own view, so it is the pod's address also behind a Service or a pooler in another pod.
pub async fn address(pool: &PgPool) -> Result<Option<IpAddr>, StoreError> {
    let host = query_scalar!("SELECT host(inet_server_addr())").fetch_one(pool).await?;
    Ok(host.and_then(|host| host.parse::<IpAddr>().ok()).map(|address| address.to_canonical()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_derives_the_same_id() {
        assert_eq!(derive(1_800_000_000_000_000).0.to_string(), "c7d7cc3a-84c7-8625-a028-86ba243dc41d");
    }
}
