//! How bytes reach a server.

pub mod process;
pub mod stdio;
