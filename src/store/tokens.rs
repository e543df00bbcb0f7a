//! Named API tokens. Only a secret's digest is stored.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::{FromRow, query, query_as};

use super::{Postgres, Slice, Window, codec::texts, signals::REVOCATIONS};
use crate::{
    domain::{
        access::{Role, TokenView},
        names::{Actor, ClusterName, Name},
    },
    engine::ports::StoreError,
};

pub type Digest = [u8; 32];

pub struct NewToken<'a> {
    pub name: &'a Name,
    pub digest: Digest,
    pub role: Role,
    pub clusters: Option<&'a [ClusterName]>,
    pub created_by: &'a Actor,
    pub expires_at: Option<Timestamp>,
}

#[derive(FromRow)]
struct TokenRow {
    name: String,
    role: String,
    clusters: Option<Vec<String>>,
    created_by: String,
    created_at: jiff_sqlx::Timestamp,
    expires_at: Option<jiff_sqlx::Timestamp>,
    revoked_by: Option<String>,
    revoked_at: Option<jiff_sqlx::Timestamp>,
}

impl TokenRow {
    fn into_view(self) -> Result<TokenView, StoreError> {
        Ok(TokenView {
            role: self
                .role
                .parse()
                .map_err(|_| StoreError::Unreadable(format!("{} is no role", self.role)))?,
            name: self.name.into(),
            clusters: self.clusters.map(|names| names.into_iter().map(Into::into).collect()),
            created_by: self.created_by.into(),
            created_at: self.created_at.to_jiff(),
            expires_at: self.expires_at.map(|time| time.to_jiff()),
            revoked_by: self.revoked_by.map(Into::into),
            revoked_at: self.revoked_at.map(|time| time.to_jiff()),
        })
    }
}

impl Postgres {
    /// None if the name has been used before.
    pub async fn add_token(&self, token: NewToken<'_>) -> Result<Option<TokenView>, StoreError> {
        let row = query_as(
            "INSERT INTO tokens (name, digest, role, clusters, created_by, expires_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (name) DO NOTHING RETURNING *",
        )
        .bind(&**token.name)
        .bind(token.digest)
        .bind(token.role.to_string())
        .bind(token.clusters.map(texts))
        .bind(&**token.created_by)
        .bind(token.expires_at.map(ToSqlx::to_sqlx));
        row.fetch_optional(&self.readers).await?.map(TokenRow::into_view).transpose()
    }

    /// The token with this digest, unless it has expired or been revoked.
    pub async fn valid_token(&self, digest: Digest) -> Result<Option<TokenView>, StoreError> {
        let row = query_as(
            "SELECT * FROM tokens WHERE digest = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())",
        );
        row.bind(digest).fetch_optional(&self.readers).await?.map(TokenRow::into_view).transpose()
    }

    pub async fn tokens(&self, window: &Window<String>) -> Result<Slice<String, TokenView>, StoreError> {
        let rows = query("SELECT * FROM tokens WHERE name > $1 ORDER BY name LIMIT $2")
            .bind(window.after.as_deref().unwrap_or_default())
            .bind(window.rows());
        let item = |row: &_| TokenRow::from_row(row)?.into_view().map(|view| (view.name.to_string(), view));
        window.read(&self.readers, rows, item).await
    }

    pub async fn revoke_token(&self, name: &Name, by: &Actor) -> Result<Option<TokenView>, StoreError> {
        let row = query_as(
            "UPDATE tokens SET revoked_at = coalesce(revoked_at, now()), revoked_by = coalesce(revoked_by, $2)
             WHERE name = $1 RETURNING *, pg_notify($3, '')::text",
        );
        row.bind(&**name)
            .bind(&**by)
            .bind(REVOCATIONS)
            .fetch_optional(&self.readers)
            .await?
            .map(TokenRow::into_view)
            .transpose()
    }
}
