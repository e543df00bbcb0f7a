//! Child processes and temporary folders that never outlive the program.

mod cleanup_shell;
mod folder;
mod process;

pub use folder::Folder;
pub use process::Process;
