//! Our own MCP client, for both eras. Everything that talks to a server goes through it.
//!
//! A caller sees one kind of call. Whether the server asks its questions by request or by
//! `input_required`, and whether it answers at once or through a task, stays in here.

mod calls;
mod link;
mod opening;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use self::link::Link;
use crate::base::error::{Error, Result};
use crate::base::time;
use crate::protocol::message::{METHOD_NOT_FOUND, Reply};
use crate::protocol::revision::{Era, Greeting, Identity};
use crate::transport::process::Launch;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs work that uses clients, on this thread.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|cause| Error::usage(format!("cannot start: {cause}"), "raise the limit on open files"))?;
    let outcome = runtime.block_on(work);
    // A thread may be blocked on stdin, or on a name that does not resolve.
    runtime.shutdown_background();
    outcome
}

/// Answers what a server asks: sampling, elicitation and roots.
pub trait Responder: Send + Sync {
    fn answer(&self, method: &str, params: &Value) -> Reply;

    /// Hears a notification.
    fn notice(&self, _method: &str, _params: &Value) {}
}

/// Has no user to ask, no model to sample and no roots.
pub struct Unattended;

impl Responder for Unattended {
    fn answer(&self, method: &str, _: &Value) -> Reply {
        match method {
            "roots/list" => Reply::Result(json!({"roots": []})),
            "elicitation/create" => Reply::Result(json!({"action": "decline"})),
            _ => Reply::error(METHOD_NOT_FOUND, format!("mcpreel has no answer to {method}")),
        }
    }
}

#[derive(Clone)]
pub struct Options {
    /// `None` finds the server's era, and takes the newer if it has both.
    pub revision: Option<String>,
    pub identity: Identity,
    pub timeout: Duration,
    pub responder: Arc<dyn Responder>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            revision: None,
            identity: Identity::default(),
            timeout: DEFAULT_TIMEOUT,
            responder: Arc::new(Unattended),
        }
    }
}

/// Why a call has no reply.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("gave no answer within {}", time::brief(.0.as_micros() as i64))]
    Timeout(Duration),
    #[error("{0} before it answered")]
    Gone(String),
    /// The server said something that cannot be followed.
    #[error("{0}")]
    Confusing(String),
    #[error("{}", .0.message)]
    Transport(Error),
}

pub struct Client {
    link: Link,
    options: Options,
    pub revision: String,
    pub greeting: Greeting,
}

impl Client {
    /// Starts a server and gets ready to call it.
    pub async fn connect(launch: &Launch, options: &Options) -> Result<Self> {
        opening::open(launch, options).await
    }

    pub fn era(&self) -> Era {
        Era::of(&self.revision)
    }

    /// Resolves when the server next says that one of its lists has changed, or has said so since the last time.
    pub async fn lists_changed(&self) {
        self.link.lists_changed().await;
    }

    /// The failure as an error that ends a command, with the end of the server's stderr.
    pub async fn explain(&self, method: &str, failure: &Failure) -> Error {
        self.link.explain(method, failure).await
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
