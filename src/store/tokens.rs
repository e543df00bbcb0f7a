//! Named API tokens. Only a secret's digest is stored.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::query_as;

use super::{
    codec::texts,
    paging::{RowSize, Slice, Window},
    postgres::Postgres,
    signals::REVOCATIONS,
};
use crate::{
    domain::names::{Actor, ClusterName, Name},
    engine::ports::StoreError,
    wire::{Open, Role, TokenView},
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

/// A checked query of [`TokenRow`]s. The row's columns go between the two pieces of SQL.
macro_rules! query_tokens {
    ($before:literal, $after:literal, $($arguments:tt)*) => {
        query_as!(
            TokenRow,
            $before
                + r#" name, role, clusters, created_by, created_at AS "created_at: _", expires_at AS "expires_at: _",
                      revoked_by, revoked_at AS "revoked_at: _" "#
                + $after,
            $($arguments)*
        )
    };
}

impl RowSize for TokenRow {
    fn bytes(&self) -> usize {
        self.clusters.iter().flatten().map(String::len).sum()
    }
}

impl TokenRow {
    fn into_view(self) -> TokenView {
        TokenView {
            role: self.role.parse().map_or_else(|_| Open::Unknown(self.role.as_str().into()), Open::Known),
            name: self.name.into(),
            clusters: self.clusters.map(|names| names.into_iter().map(Into::into).collect()),
            created_by: self.created_by.into(),
            created_at: self.created_at.to_jiff(),
            expires_at: self.expires_at.map(|time| time.to_jiff()),
            revoked_by: self.revoked_by.map(Into::into),
            revoked_at: self.revoked_at.map(|time| time.to_jiff()),
            unknown: Default::default(),
        }
    }
}

impl Postgres {
    /// `None` if the name has been used before.
    pub async fn add_token(&self, token: NewToken<'_>) -> Result<Option<TokenView>, StoreError> {
        let clusters = token.clusters.map(texts);
        let row = query_tokens!(
            "INSERT INTO tokens (name, digest, role, clusters, created_by, expires_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (name) DO NOTHING RETURNING",
            "",
            &**token.name,
            token.digest.as_slice(),
            token.role.to_string(),
            clusters.as_deref(),
            &**token.created_by,
            token.expires_at.map(ToSqlx::to_sqlx) as Option<jiff_sqlx::Timestamp>,
        );
        Ok(row.fetch_optional(&self.readers).await?.map(TokenRow::into_view))
    }

    /// The token with this digest, unless it has expired or been revoked.
    pub async fn valid_token(&self, digest: Digest) -> Result<Option<TokenView>, StoreError> {
        let row = query_tokens!(
            "SELECT",
            "FROM tokens WHERE digest = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())",
            digest.as_slice(),
        );
        Ok(row.fetch_optional(&self.readers).await?.map(TokenRow::into_view))
    }

    pub async fn tokens(&self, window: &Window<String>) -> Result<Slice<String, TokenView>, StoreError> {
        let rows = query_tokens!(
            "SELECT",
            "FROM tokens WHERE name > $1 ORDER BY name LIMIT $2",
            window.after.as_deref().unwrap_or_default(),
            window.rows(),
        );
        window.read(&self.readers, rows, |row| Ok((row.name.clone(), row.into_view()))).await
    }

    pub async fn revoke_token(&self, name: &Name, by: &Actor) -> Result<Option<TokenView>, StoreError> {
        let row = query_tokens!(
            "WITH revoked AS (
                 UPDATE tokens SET revoked_at = coalesce(revoked_at, now()), revoked_by = coalesce(revoked_by, $2)
                 WHERE name = $1 RETURNING *, pg_notify($3, '')::text
             )
             SELECT",
            "FROM revoked",
            &**name,
            &**by,
            REVOCATIONS,
        );
        Ok(row.fetch_optional(&self.readers).await?.map(TokenRow::into_view))
    }
}
