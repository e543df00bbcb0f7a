//! Reads a list a part at a time, bounded by count and by size.

use futures::TryStreamExt;
use sqlx::{
    PgPool, Postgres,
    postgres::{PgArguments, PgRow},
    query::Map,
};

use crate::engine::ports::StoreError;

/// A slice ends with the item that takes it to this size. One drain, or the event of its request, can be megabytes.
const MOST_BYTES: usize = 4 << 20;

/// Up to `limit` items whose key comes after `after`.
#[derive(Clone, Debug)]
pub struct Window<K> {
    pub after: Option<K>,
    pub limit: u32,
}

/// Items with their keys. A slice that is shorter than its window may not be the last slice.
pub struct Slice<K, V> {
    pub items: Vec<(K, V)>,
    pub has_more: bool,
}

impl<K, V> Slice<K, V> {
    /// The key to continue after, unless the list ends here.
    pub fn next(&self) -> Option<&K> {
        if self.has_more { self.items.last().map(|(key, _)| key) } else { None }
    }
}

/// A row of a list that is read in slices.
pub(super) trait RowSize {
    /// The size of the columns that can be large.
    fn bytes(&self) -> usize;
}

impl<K> Window<K> {
    /// The query's `LIMIT`: one extra row shows whether the list continues.
    pub(super) fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub(super) async fn read<R: RowSize + Send + Unpin, V>(
        &self,
        pool: &PgPool,
        query: Map<'_, Postgres, impl FnMut(PgRow) -> sqlx::Result<R> + Send, PgArguments>,
        item: impl Fn(R) -> Result<(K, V), StoreError>,
    ) -> Result<Slice<K, V>, StoreError> {
        let mut db = pool.acquire().await?;
        let mut rows = query.fetch(&mut *db);
        let mut slice = Slice { items: Vec::new(), has_more: false };
        let mut bytes = 0;
        while let Some(row) = rows.try_next().await? {
            slice.has_more = bytes >= MOST_BYTES || slice.items.len() == self.limit as usize;
            if bytes >= MOST_BYTES {
                // Only closing the connection stops Postgres from sending the rest, which may be gigabytes.
                drop(rows);
                db.close_on_drop();
                break;
            }
            if !slice.has_more {
                bytes += row.bytes();
                slice.items.push(item(row)?);
            }
        }
        Ok(slice)
    }
}
