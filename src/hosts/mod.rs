//! The applications that start servers, and their config files: finding, reading and editing them.
//!
//! An edit changes only the bytes of its entry, and the entry alone says how to undo it.

mod backup;
mod binary;
mod catalogue;
mod config;
mod edit;
mod launch;
mod remote;
mod search;
mod syntax;
mod wrapper;

pub use backup::write;
pub use binary::lasting_path;
pub use catalogue::{HOSTS, Host};
pub use config::{Config, Entry};
pub use edit::{Direction, Plan, Recorder, plan};
pub use search::{Choice, Found, find};
