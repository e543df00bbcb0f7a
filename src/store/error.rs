//! Sorts the errors of Postgres by whether a retry can help.

use sqlx::error::DatabaseError;

use crate::engine::ports::StoreError;

/// The classes of SQLSTATE that a retry cannot fix: bad data, a constraint, a missing right or table, a limit, a trigger.
const PERMANENT_FAULTS: [&str; 5] = ["22", "23", "42", "54", "P0"];
/// The same while connecting: a wrong role or password, no such database, no right to use the database.
const LOGIN_FAULTS: [&str; 3] = ["28", "3D", "42"];
const QUERY_CANCELED: &str = "57014";

/// The error of a failed attempt to connect to `address`.
pub fn connection_error(address: &str, error: &sqlx::Error) -> StoreError {
    match error.as_database_error() {
        Some(cause) if is_of(&LOGIN_FAULTS, cause) => StoreError::Refused(format!("{address}: {}", cause.message())),
        Some(cause) => StoreError::Unavailable(format!("{address}: {}", cause.message())),
        None => StoreError::Unavailable(format!("{address}: {error}")),
    }
}

fn is_of(classes: &[&str], error: &dyn DatabaseError) -> bool {
    error.code().is_some_and(|state| classes.iter().any(|class| state.starts_with(class)))
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(cause) if is_of(&PERMANENT_FAULTS, &**cause) => Self::Refused(cause.message().into()),
            sqlx::Error::Database(cause) if cause.code().as_deref() == Some(QUERY_CANCELED) => Self::TooSlow,
            sqlx::Error::RowNotFound => Self::Refused("a row that Ebbtide keeps has been deleted".into()),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Unreadable(error.to_string()),
            sqlx::Error::PoolTimedOut => Self::Unavailable("no connection was free, or could be made, in time".into()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
