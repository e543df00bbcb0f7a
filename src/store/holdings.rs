//! The nodes that accepted drains have taken out of service, or are about to.

use serde::Deserialize;
use sqlx::{PgExecutor, PgPool, query, query_scalar};

use crate::{
    domain::{
        names::{ClusterName, DrainId},
        request::DrainRequest,
        rules::empty_cluster::{Holding, out_at_once},
    },
    engine::ports::{Position, StoreError},
    wire::{DesiredState, Lenient},
};

/// The part of a drain's status that matters here.
#[derive(Deserialize)]
struct Status {
    wish: DesiredState,
}

pub async fn position(pool: &PgPool) -> Result<Position, StoreError> {
    Ok(Position(query_scalar!("SELECT position FROM last_position").fetch_one(pool).await?))
}

pub async fn read(db: impl PgExecutor<'_>, cluster: &ClusterName, since: Position) -> Result<Vec<Holding>, StoreError> {
    // The upper bound changes nothing, but makes a generic plan use the index of the events.
    let rows = query!(
        r#"SELECT id, status::text AS "status!", request::text AS "request!",
                  ARRAY(SELECT uid FROM drain_nodes WHERE drain = d.id AND held ORDER BY slot) AS "held!",
                  (SELECT count(*) FROM drain_nodes WHERE drain = d.id) AS "nodes!"
           FROM drains d
           WHERE cluster = $1 AND id = ANY (ARRAY(
               SELECT id FROM drains WHERE cluster = $1 AND open AND active
               UNION
               SELECT drain FROM events WHERE position > $2 AND position <= (SELECT position FROM last_position)))
           ORDER BY id DESC"#,
        &**cluster,
        since.0,
    );
    let mut holdings = Vec::new();
    // A drain that cannot be read must not stop all requests. It counts with all its nodes.
    for row in rows.fetch_all(db).await? {
        if serde_json::from_str(&row.status).is_ok_and(|Status { wish }| wish == DesiredState::Cancel) {
            continue;
        }
        let nodes = usize::try_from(row.nodes).unwrap_or(usize::MAX);
        let request = serde_json::from_str::<Lenient<DrainRequest>>(&row.request).ok();
        holdings.push(Holding {
            drain: DrainId(row.id),
            nodes: row.held.into_iter().map(Into::into).collect(),
            out_at_once: request
                .as_ref()
                .and_then(Lenient::exact)
                .map_or(nodes, |request| out_at_once(request, nodes)),
        });
    }
    Ok(holdings)
}
