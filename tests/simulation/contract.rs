//! The same cases through each port, against memory and against the real thing, so that the simulation stays honest.

/// Makes two tests of each case.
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
mod stages;
mod store;
