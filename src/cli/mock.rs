use std::path::PathBuf;
use std::time::Duration;

use super::Context;
use crate::base::error::{Error, Exit, Result};
use crate::base::time;
use crate::protocol::revision::{self, Era};
use crate::recording::mock::{self, Behaviour, Mock};
use crate::recording::{Source, find_files};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpreel mock recordings/weather.yaml\n  mcpreel mock recordings --delay search=2s --fail create_note"
)]
pub struct Args {
    /// Recordings, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take as long to answer as the recorded server did
    #[arg(long)]
    timing: bool,
    /// Answer this tool late, as in search=2s
    #[arg(long, value_name = "TOOL=DURATION", value_parser = delay)]
    delay: Vec<(String, Duration)>,
    /// Answer this tool with a JSON-RPC error
    #[arg(long, value_name = "TOOL")]
    fail: Vec<String>,
    /// Exit without an answer when this tool is called
    #[arg(long, value_name = "TOOL")]
    disconnect: Vec<String>,
    /// Serve only the era of this revision [default: both]
    #[arg(long, value_name = "REVISION", value_parser = revision::parse)]
    protocol: Option<String>,
}

fn delay(text: &str) -> Result<(String, Duration), String> {
    let (tool, duration) = text.rsplit_once('=').ok_or("write it as TOOL=DURATION, as in search=2s")?;
    Ok((tool.to_owned(), time::parse_timeout(duration)?))
}

pub fn run(args: Args, _: &mut Context) -> Result<Exit> {
    let sources: Vec<Source> = find_files(&args.files)?.iter().map(|file| Source::load(file)).collect::<Result<_>>()?;
    let behaviour = Behaviour {
        recorded_timing: args.timing,
        delays: args.delay.into_iter().collect(),
        errors: args.fail,
        disconnects: args.disconnect,
        only: args.protocol.as_deref().map(Era::of),
    };
    match mock::serve(Mock::new(&sources, behaviour)?) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(Exit::Done),
        served => served.map_err(|cause| {
            Error::usage(
                format!("cannot talk to the client: {cause}"),
                "have a client start this command as its server",
            )
        }),
    }
}
