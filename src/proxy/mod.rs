//! The relay, and the recorder that listens in on it.
//!
//! ```text
//! relay ──chunks──▶ queue ──blocks──▶ transcript ──rows──▶ store
//! ```
//!
//! The relay only copies bytes. Splitting, masking, parsing and SQLite happen on the recorder's
//! thread, in batches, and a failing store never stops traffic.

#[cfg_attr(unix, path = "host/unix.rs")]
#[cfg_attr(windows, path = "host/windows.rs")]
mod host;
mod naming;
mod queue;
mod recorder;
mod stdio;
mod transcript;

pub use host::exit_like;
pub use recorder::{Job, Recorder};
pub use stdio::relay;
