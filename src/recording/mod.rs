//! Recordings: the file and its patterns, and the three things done with one.
//!
//! ```text
//! store ─▶ script ─▶ learn ─▶ file ─▶ player ─▶ judge ─▶ report      save, test
//!                      ▲                 │
//!                      └─ observations ──┘
//!                              file ─▶ mock
//! ```
//!
//! `source`, `stage`, `player`, `replay`, `suite`, `save` and `mock::serve` do the I/O. The rest is pure.

mod address;
pub mod configured;
mod expect;
mod file;
mod judge;
mod learn;
pub mod mock;
mod observation;
pub mod pattern;
mod player;
mod replay;
pub mod save;
pub mod scenario;
mod script;
mod source;
mod stage;
mod step;
pub mod suite;
mod supplied;
mod update;

pub use observation::{plain_params, plain_reply};
pub use source::{Source, find_files};
