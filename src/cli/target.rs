//! The flags that name a server, and those that say which of its tools may be called.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::output;
use crate::base::error::{Error, Result};
use crate::base::time;
use crate::project::consent::Consent;
use crate::project::{Entry, Project, Target, split_command};
use crate::protocol::revision;
use crate::transport::process::Launch;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct TargetArgs {
    /// The server's command, as one text
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["command", "server"])]
    stdio: Option<String>,
    /// A target of mcpreel.yaml
    #[arg(long, alias = "target", value_name = "NAME", conflicts_with = "command")]
    pub server: Option<String>,
    /// The project file [default: the nearest mcpreel.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    pub launch: LaunchArgs,
    /// The protocol revision to speak, such as 2025-11-25 [default: as recorded, or else the server's newest]
    #[arg(long, value_name = "REVISION", value_parser = revision::parse)]
    protocol: Option<String>,
    /// The server's command
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct LaunchArgs {
    /// A variable for the server. NAME alone passes on your own
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// The folder to start the server in
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// How long to wait for each answer, such as 5s [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = time::parse_timeout)]
    timeout: Option<Duration>,
}

fn variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("a variable needs a name".to_owned()),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => std::env::var(text)
            .map(|value| (text.to_owned(), value))
            .map_err(|_| format!("the variable {text} is not set")),
    }
}

impl LaunchArgs {
    pub fn target(&self) -> Target {
        Target {
            launch: Launch { command: Vec::new(), env: self.env.clone(), cwd: self.cwd.clone() },
            timeout: self.timeout,
            revision: None,
        }
    }
}

impl TargetArgs {
    pub fn project(&self) -> Result<Project> {
        Project::find(self.config.as_deref())
    }

    pub fn has_command(&self) -> bool {
        self.stdio.is_some() || !self.command.is_empty()
    }

    pub fn names_server(&self) -> bool {
        self.has_command() || self.server.is_some()
    }

    /// What the flags alone say.
    pub fn given(&self) -> Result<Target> {
        let mut target = Target { revision: self.protocol.clone(), ..self.launch.target() };
        target.launch.command = match &self.stdio {
            Some(line) => split_command(line)?.into_iter().map(Into::into).collect(),
            None => self.command.clone(),
        };
        Ok(target)
    }

    /// The flags, on top of the project's entry unless they name a command of their own.
    pub fn resolve(&self, project: &Project, entry: &Entry) -> Result<Target> {
        let given = self.given()?;
        let fallback = if given.is_named() {
            Target { timeout: entry.timeout(), ..Target::default() }
        } else {
            entry.target(project, &given.launch.env)?
        };
        let missing = || Error::usage("no server is named", "give its command after `--`, or name it in mcpreel.yaml");
        Some(given.or(fallback)).filter(Target::is_named).ok_or_else(missing)
    }

    /// The entries that a command works on: the one that is named, or all that have a snapshot.
    pub fn entries(&self, project: &Project, has_file: bool) -> Result<Vec<Entry>> {
        match project.targets_with_snapshots() {
            names if names.is_empty() || has_file || self.names_server() => {
                Ok(vec![project.entry(self.server.as_deref())?])
            }
            names => names.into_iter().map(|name| project.entry(Some(name))).collect(),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which tools get called (unasked, only those marked read-only)")]
pub struct ConsentArgs {
    /// Allow this tool
    #[arg(long, value_name = "NAME")]
    allow_tool: Vec<String>,
    /// Never call this tool, whatever else allows it
    #[arg(long, value_name = "NAME")]
    deny_tool: Vec<String>,
    /// Allow the tools that are not marked, which may be destructive too
    #[arg(long)]
    allow_unsafe: bool,
    /// Allow the tools that are marked destructive
    #[arg(long)]
    allow_destructive: bool,
    /// Do not ask before calling what is allowed
    #[arg(long, short)]
    yes: bool,
}

impl From<ConsentArgs> for Consent {
    fn from(args: ConsentArgs) -> Self {
        Self {
            allow: args.allow_tool,
            deny: args.deny_tool,
            unmarked: args.allow_unsafe,
            destructive: args.allow_destructive,
            yes: args.yes,
            ask: Some(output::confirm),
        }
    }
}
