//! The real binary, driven as users and hosts drive it. One test binary keeps linking cheap.

mod support;

mod city;
mod diffing;
mod gating;
mod hosts;
#[cfg(unix)]
mod lifetime;
mod masking;
mod mocking;
#[cfg(unix)]
mod relay;
mod replaying;
mod reports;
mod saving;
mod snapshots;
mod storage;
#[cfg(unix)]
mod terminal;
mod viewing;
