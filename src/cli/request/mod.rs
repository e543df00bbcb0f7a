//! A drain request from flags and from a file.

mod file;
mod flags;
mod kubectl;
mod limits;

pub use flags::RequestFlags;
pub use limits::LimitFlags;
