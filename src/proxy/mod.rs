//! The relays and bridges, and the recorder that listens in on them.
//!
//! ```text
//! stdio · reverse · bridge ──chunks──▶ queue ──▶ lines ──▶ transcript ──rows──▶ store
//!                                                  ▲ exchanges, for HTTP
//! ```
//!
//! A relay only copies bytes. Splitting, masking, parsing and SQLite happen on the scribe's
//! thread, in batches, and a failing store never stops traffic.

pub mod bridge;
mod exchanges;
#[cfg_attr(unix, path = "host/unix.rs")]
#[cfg_attr(windows, path = "host/windows.rs")]
mod host;
mod lines;
mod naming;
mod queue;
mod recorder;
mod reverse;
mod scribe;
mod stdio;
mod transcript;

pub use host::exit_like;
pub use naming::of as name_of;
pub use recorder::{Job, Recorder};
pub use reverse::Reverse;
pub use stdio::relay;
