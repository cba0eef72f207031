use std::ffi::OsString;

use super::Context;
use crate::base::error::{Error, Exit, Result};
use crate::proxy::{self, Job};
use crate::transport::process::Launch;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpreel record --name memory -- npx -y @modelcontextprotocol/server-memory")]
pub struct Args {
    /// What to call the server's sessions [default: the name that it gives itself]
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// Store secrets as they are
    #[arg(long)]
    no_mask: bool,
    /// The server and its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args, context: &mut Context) -> Result<Exit> {
    if args.command.is_empty() {
        return Err(Error::usage(
            "there is no server command to record",
            "put it after two dashes: mcpreel record -- node server.js",
        ));
    }
    let launch = Launch { command: args.command, ..Launch::default() };
    proxy::exit_like(proxy::relay(Job { launch, name: args.name, store: context.db.take(), masks: !args.no_mask })?)
}
