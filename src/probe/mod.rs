//! Putting questions to a live server: one call, a check of its conduct, fuzzing and load.
//!
//! `conduct` and the choice of arguments are pure. The rest talks to the server through a `Rig`.

pub mod bench;
pub mod calling;
pub mod check;
pub mod conduct;
pub mod fuzz;
mod rig;
mod witness;

pub use rig::Job;
pub use witness::Witness;
