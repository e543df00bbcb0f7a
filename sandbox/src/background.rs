//! The runtime on which all of the sandbox's network traffic runs. It outlives any one test's runtime.

use std::sync::LazyLock;

use tokio::{
    runtime::{Builder, Runtime},
    task::AbortHandle,
};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("sandbox")
        .enable_all()
        .build()
        .expect("a runtime")
});

/// A background task that is aborted when this handle is dropped.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Unlike `Runtime::block_on`, this may be called from an async test.
pub fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    futures::executor::block_on(tokio::task::unconstrained(RUNTIME.spawn(work))).expect("the work does not panic")
}
