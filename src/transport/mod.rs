//! The ways to a server: a child process, or HTTP. Either is lines out, and lines in.

pub mod http;
pub mod oauth;
mod outbox;
pub mod process;
pub mod stdio;
mod wire;

pub use outbox::{Outgoing, Unsent};
pub use wire::{Arrival, Arrivals, Wire};
