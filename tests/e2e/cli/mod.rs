//! The command line.

mod access;
mod audit;
mod drain;
mod exec;
mod mishaps;
mod requests;
mod steering;
