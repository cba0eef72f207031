//! The ways to a server: a child process, or HTTP. Either is lines out, and lines in.

pub mod http;
pub mod oauth;
pub mod process;
pub mod stdio;
mod wire;

pub use wire::{Arrival, Arrivals, Outgoing, Wire};
