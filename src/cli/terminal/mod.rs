//! All output: lines, tables, JSON and progress bars.

pub mod output;
pub mod screen;

pub use screen::Screen;
