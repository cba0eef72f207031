mod base;
pub mod cli;
mod client;
mod project;
mod protocol;
mod proxy;
mod secrets;
mod store;
mod transport;
mod view;

#[cfg(test)]
mod generators;
#[cfg(test)]
use generators::{any_json, seeded};
