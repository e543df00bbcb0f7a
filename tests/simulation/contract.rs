//! Runs the same cases against the in-memory ports and the real ports, to show that the simulation behaves like them.

/// Makes two tests of each case: one in memory, and one against the real API server or Postgres.
macro_rules! on_both {
    ($memory:ident, $real:ident: $($case:ident,)*) => {
        mod in_memory {
            $(#[tokio::test(start_paused = true)]
            async fn $case() {
                super::$case(&super::$memory::new()).await;
            })*
        }

        mod for_real {
            $(#[tokio::test]
            async fn $case() {
                super::$case(&super::$real::new().await).await;
            })*
        }
    };
}

mod cluster;
mod fixtures;
mod pods;
mod store;
