//! The real binary, driven as users and hosts drive it. One test binary keeps linking cheap.

mod support;

#[cfg(unix)]
mod lifetime;
mod masking;
#[cfg(unix)]
mod relay;
mod storage;
mod viewing;
