//! What the tests share. A test file imports from here, and never from another test file.

mod api;
mod apps;
mod browser;
mod cli;
mod faults;
mod nodes;
mod server;
mod stage;
mod values;

pub use api::*;
pub use apps::*;
pub use browser::*;
pub use cli::*;
pub use faults::*;
pub use nodes::*;
pub use server::*;
pub use stage::*;
pub use values::*;
