//! The command line.

mod access;
mod audit;
mod check;
mod drain;
mod exec;
mod mishaps;
mod requests;
mod steering;
