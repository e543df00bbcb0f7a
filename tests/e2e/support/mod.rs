//! What the tests share. A test file imports from here, and never from another test file.

mod api;
mod apps;
mod browser;
mod cli;
#[path = "../../common/mod.rs"]
mod common;
mod faults;
mod nodes;
mod server;
mod stage;
mod values;

pub use api::*;
pub use apps::*;
pub use browser::*;
pub use cli::*;
pub use common::*;
pub use faults::*;
pub use nodes::*;
pub use server::*;
pub use stage::*;
pub use values::*;
