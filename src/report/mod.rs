//! One model of findings behind every command that judges, and the five ways to show it. No I/O.

mod console;
mod excerpt;
mod junit;
mod markdown;
mod rules;
mod sarif;

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

pub use rules::{Level, Rule};

use crate::base::error::Exit;
use crate::base::json;
use crate::base::text::{count, thousands};
use crate::protocol::named_enum;
use crate::secrets::Masker;

named_enum! {
    /// What a finding is about.
    pub enum Subject {
        /// The server as a whole.
        Server = "server",
        /// One of its capabilities, named by a dotted path.
        Capability = "capability",
        /// A tool, by name.
        Tool = "tool",
        /// A prompt, by name.
        Prompt = "prompt",
        /// A resource, by URI.
        Resource = "resource",
        /// A resource template, by URI template.
        ResourceTemplate = "resourceTemplate",
    }
}

named_enum! {
    /// Which of a tool's two schemas.
    pub enum Side {
        /// Its arguments.
        Input = "input",
        /// Its structured result.
        Output = "output",
    }
}

named_enum! {
    /// The least change of version number that semantic versioning allows.
    pub enum Bump {
        /// Nothing changed.
        None = "none",
        /// Only wording changed.
        Patch = "patch",
        /// Something was added, or callers should take note.
        Minor = "minor",
        /// A caller can now fail.
        Major = "major",
    }
}

/// One thing that a run found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that it falls under.
    pub rule: Rule,
    /// How much it matters.
    pub level: Level,
    /// What happened.
    pub message: String,
    /// What to do.
    pub fix: String,
    /// What sort of thing it is about.
    pub kind: Subject,
    /// That thing's name, URI or dotted path.
    pub name: String,
    /// Where in a result or a definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The recording or snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The step of a recording, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// What that step asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// What was recorded, or what the old inventory said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    /// What stands there now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<Value>,
    /// The schema that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
    /// Whole arguments, or a whole structured result, that prove the break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Value>,
    /// What the change would do to recorded calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Calls>,
    /// Identifies this exact change, whatever its wording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The reason for which the break was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

/// The recorded calls of one tool, prompt or resource.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Calls {
    /// Those that the change would break.
    pub broken: usize,
    /// All of them.
    pub total: usize,
    /// Who made the last broken call, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<String>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Value>,
}

impl Finding {
    pub(crate) fn new(rule: Rule, kind: Subject, name: &str, message: impl Into<String>) -> Self {
        Self {
            rule,
            level: rule.level(),
            message: message.into(),
            fix: rule.fix().to_owned(),
            kind,
            name: name.to_owned(),
            path: None,
            file: None,
            line: None,
            step: None,
            call: None,
            expected: None,
            actual: None,
            side: None,
            witness: None,
            calls: None,
            change: None,
            accepted: None,
        }
    }

    /// Masks all that may have come from a live server.
    pub(crate) fn mask(&mut self, masker: &mut Masker) {
        for value in [&mut self.expected, &mut self.actual].into_iter().flatten() {
            let key = self.path.as_deref().and_then(|path| path.rsplit('.').next()).unwrap_or_default();
            *value = masker.mask_value(key, value);
        }
        for text in
            [&mut self.message, &mut self.name, &mut self.fix].into_iter().chain(&mut self.path).chain(&mut self.call)
        {
            *text = masker.mask_definition(text);
        }
        if let Some(witness) = &mut self.witness {
            *witness = json::map_strings(witness, &mut |text| masker.mask_definition(text));
        }
    }

    /// `step 3: call get-weather city=London`, or `tool get-weather`.
    pub(crate) fn title(&self) -> String {
        match (self.step, &self.call) {
            (Some(step), Some(call)) => format!("step {step}: {call}"),
            _ => format!("{} {}", self.kind.name(), self.name).trim_end().to_owned(),
        }
    }

    fn place(&self) -> Option<String> {
        self.file.as_ref().map(|file| self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }

    /// The labelled evidence below the message, other than what was expected and what came.
    fn evidence(&self) -> Vec<(&'static str, String)> {
        let label = if self.side == Some(Side::Output) { "may now return" } else { "no longer valid" };
        let mut lines = Vec::from_iter(self.witness.iter().map(|witness| (label, witness.to_string())));
        if let Some(Calls { broken, total, last, example }) = &self.calls {
            let last = last.as_ref().map(|last| format!(", last {last}")).unwrap_or_default();
            lines.push((
                "traffic",
                format!("breaks {} of {}{last}", thousands(*broken as u64), count(*total, "recorded call")),
            ));
            lines.extend(example.iter().map(|example| ("such as", example.to_string())));
        }
        lines.extend(self.accepted.iter().map(|reason| ("accepted", reason.clone())));
        lines
    }
}

/// Something that was examined, whether or not anything was found in it.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub file: String,
    pub step: Option<usize>,
    /// As [`Finding::title`] gives it.
    pub title: String,
    pub took: Option<Duration>,
}

/// The figures of a run.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Totals {
    /// Of `test`.
    #[non_exhaustive]
    Test {
        /// Files that were run.
        recordings: usize,
        /// Steps that were compared, or would have been.
        steps: usize,
        /// Steps with no error.
        passed: usize,
        /// Steps with an error.
        failed: usize,
        /// Steps that could not run because an earlier one failed.
        blocked: usize,
        /// Steps that `--update` rewrote.
        updated: usize,
    },
    /// Of `diff`.
    #[non_exhaustive]
    Diff {
        /// The version bump that the change calls for.
        bump: Bump,
        /// What the definitions cost a model, before and after.
        estimated_tokens: Tokens,
    },
    /// Of `snapshot --check`.
    #[non_exhaustive]
    Snapshot {
        /// Files that were checked.
        snapshots: usize,
        /// Files that are out of date.
        outdated: usize,
    },
}

/// Estimates, at 3.5 bytes a token.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tokens {
    /// Before the change.
    pub old: u64,
    /// After it.
    pub new: u64,
}

/// How to show a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal
    #[value(alias = "text")]
    Console,
    /// For scripts
    Json,
    /// For a CI system's test view
    Junit,
    /// For a pull-request comment
    #[value(alias = "md")]
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

/// What a run of `test` or `diff` found.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    /// In the order in which they are shown.
    pub findings: Vec<Finding>,
    /// The figures.
    pub totals: Totals,
    pub(crate) cases: Vec<Case>,
}

impl Report {
    /// Whether there is no finding at level `error`.
    pub fn passed(&self) -> bool {
        self.count(Level::Error) == 0
    }

    /// Panics with the report unless it [passed](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{}", self.render(Format::Console));
    }

    /// The report as text, without colour.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Console => anstream::adapter::strip_str(&self.painted()).to_string(),
            Format::Json => self.json(),
            Format::Junit => junit::render(self),
            Format::Markdown => markdown::render(self),
            Format::Sarif => sarif::render(self),
        }
    }

    pub(crate) fn painted(&self) -> String {
        console::render(self)
    }

    /// The findings alone, for a command that has its own advice.
    pub(crate) fn without_fixes(&self) -> String {
        self.findings.iter().map(console::describe).collect::<Vec<_>>().join("\n")
    }

    /// Trouble in running wins over what was found.
    pub(crate) fn exit(&self, strict: bool) -> Exit {
        let has = |rule| self.findings.iter().any(|finding| finding.rule == rule);
        match () {
            () if has(Rule::Interrupted) => Exit::Interrupted,
            () if has(Rule::CannotRun) => Exit::Usage,
            () if has(Rule::ServerUnreachable) => Exit::Unreachable,
            () if !self.passed() || (strict && self.count(Level::Warning) > 0) => Exit::Failed,
            () => Exit::Done,
        }
    }

    fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    fn command(&self) -> &'static str {
        match self.totals {
            Totals::Test { .. } => "test",
            Totals::Diff { .. } => "diff",
            Totals::Snapshot { .. } => "snapshot",
        }
    }

    /// The outcome in a few words, and the rest of the figures.
    fn verdict(&self) -> (String, Vec<String>) {
        let some = |figures: &[(usize, String)]| {
            figures.iter().filter(|(number, _)| *number > 0).map(|(_, text)| text.clone()).collect::<Vec<_>>()
        };
        let counted = |number, noun| (number, count(number, noun));
        let [errors, warnings, infos] = [Level::Error, Level::Warning, Level::Info].map(|level| self.count(level));
        match self.totals {
            Totals::Test { recordings, steps, passed, failed, blocked, updated } => {
                let outcome = match failed {
                    0 if errors > 0 => format!("{} passed, and {}", count(passed, "step"), count(errors, "error")),
                    0 => format!("{} passed", count(passed, "step")),
                    _ => format!("{failed} of {} failed", count(steps, "step")),
                };
                let others = [
                    (blocked, format!("{blocked} blocked")),
                    (updated, format!("{updated} updated")),
                    counted(warnings.saturating_sub(blocked), "warning"),
                ];
                (outcome, some(&[&others[..], &[counted(recordings, "recording")]].concat()))
            }
            Totals::Snapshot { snapshots, outdated: 0 } => {
                ("up to date".to_owned(), vec![count(snapshots, "snapshot")])
            }
            Totals::Snapshot { outdated, .. } => ("out of date".to_owned(), vec![count(outdated, "snapshot")]),
            Totals::Diff { bump, estimated_tokens: Tokens { old, new } } => {
                let accepted = self.findings.iter().filter(|finding| finding.accepted.is_some()).count();
                let outcome = match errors {
                    0 if self.findings.is_empty() => "no changes".to_owned(),
                    0 if accepted > 0 => count(accepted, "accepted break"),
                    0 => "no breaking changes".to_owned(),
                    _ => count(errors, "breaking change"),
                };
                let mut details = some(&[counted(warnings, "warning"), counted(infos - accepted, "other change")]);
                details.extend((errors > 0 && accepted > 0).then(|| count(accepted, "accepted break")));
                details.extend((bump != Bump::None).then(|| format!("calls for a {} version", bump.name())));
                let growth = if old == new { String::new() } else { format!(" ({:+})", new as i64 - old as i64) };
                details.push(format!("definitions cost an estimated {} tokens{growth}", thousands(new)));
                (outcome, details)
            }
        }
    }

    fn json(&self) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            findings: &'a [Finding],
            summary: Summary<'a>,
        }
        #[derive(Serialize)]
        struct Summary<'a> {
            errors: usize,
            warnings: usize,
            infos: usize,
            #[serde(flatten)]
            totals: &'a Totals,
        }
        let [errors, warnings, infos] = [Level::Error, Level::Warning, Level::Info].map(|level| self.count(level));
        let whole =
            Whole { findings: &self.findings, summary: Summary { errors, warnings, infos, totals: &self.totals } };
        serde_json::to_string_pretty(&whole).expect("a report has only text keys")
    }
}
