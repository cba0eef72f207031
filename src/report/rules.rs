//! The catalogue of rules. `mcpreel explain` and `docs/rules.md` are made from it.

use crate::protocol::named_enum;

named_enum! {
    /// How much a finding matters, from most to least.
    pub enum Level {
        /// Fails the run.
        Error = "error",
        /// Fails the run under `--strict`.
        Warning = "warning",
        /// Never fails the run.
        Info = "info",
    }
}

macro_rules! rules {
    ($($command:literal { $($variant:ident $id:literal $level:ident $meaning:literal $fix:expr;)+ })+) => {
        named_enum! {
            /// A kind of finding, with a stable id.
            #[non_exhaustive]
            pub enum Rule { $($(#[doc = $meaning] $variant = $id,)+)+ }
        }

        impl Rule {
            pub(crate) const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            /// The command that reports it, its default level, what it means, and what to do.
            fn entry(self) -> (&'static str, Level, &'static str, &'static str) {
                match self { $($(Self::$variant => ($command, Level::$level, $meaning, $fix),)+)+ }
            }
        }
    };
}

const KEEP_OR_ACCEPT: &str = "keep what callers rely on, or accept the break with `--accept REASON`";
const UPDATE: &str = "correct the server, or if the change is intended, run `mcpreel test --update`";
const NOTHING: &str = "nothing; existing callers are not affected";
const REVIEW: &str = "check that the change is intended";

rules! {
    "diff" {
        ToolRemoved "tool-removed" Error "A tool is gone, or was renamed." KEEP_OR_ACCEPT;
        PromptRemoved "prompt-removed" Error "A prompt is gone, or was renamed." KEEP_OR_ACCEPT;
        ResourceRemoved "resource-removed" Error "A resource is gone, or has a new URI." KEEP_OR_ACCEPT;
        TemplateRemoved "template-removed" Error "A resource template is gone, or has a new URI template." KEEP_OR_ACCEPT;
        CapabilityRemoved "capability-removed" Error "A top-level capability is no longer declared." KEEP_OR_ACCEPT;
        EraRemoved "era-removed" Error "The server no longer answers clients of one protocol era." KEEP_OR_ACCEPT;
        InputRequired "input-required" Error "Arguments that lack a property were valid, and no longer are."
            "make it optional with a default, or accept the break with `--accept REASON`";
        InputRemoved "input-removed" Error "A property that was declared is now rejected."
            "go on accepting it, even if it is ignored, or accept the break with `--accept REASON`";
        InputNarrowed "input-narrowed" Error "An input schema rejects a value that it used to accept." KEEP_OR_ACCEPT;
        OutputOptional "output-optional" Error "A field that every result had may now be missing." KEEP_OR_ACCEPT;
        OutputRemoved "output-removed" Error "A field of the result is no longer declared, so it may hold anything." KEEP_OR_ACCEPT;
        OutputWidened "output-widened" Error "An output schema allows a value that it used to rule out." KEEP_OR_ACCEPT;
        OutputSchemaRemoved "output-schema-removed" Error "A tool no longer promises a structured result." KEEP_OR_ACCEPT;
        SchemaUndecided "schema-undecided" Error "A schema changed, and it could not be shown to be compatible."
            "compare the two schemas yourself, then accept the change with `--accept REASON`";
        TaskSupportNarrowed "task-support-narrowed" Error "A tool can now be called only as a task." KEEP_OR_ACCEPT;
        PromptArgumentRequired "prompt-argument-required" Error "A prompt requires an argument that callers could leave out."
            "make it optional, or accept the break with `--accept REASON`";
        TokenBudgetExceeded "token-budget-exceeded" Error "The definitions cost a model more estimated tokens, or grew by more, than the budget allows."
            "shorten the definitions, or raise the budget";
        SnapshotOutdated "snapshot-outdated" Error "`snapshot --check` found that the file is not what the server now offers."
            "run `mcpreel snapshot` again and commit the file";
        DescriptionChanged "description-changed" Warning "A description changed. Models read these, and may act differently." "read the new text as a model would";
        InstructionsChanged "instructions-changed" Warning "The server's instructions changed. Models read these." "read the new text as a model would";
        DefaultChanged "default-changed" Warning "A default changed, so the same call may now do something else." REVIEW;
        FormatChanged "format-changed" Warning "An input gained a `format`, or an output lost one. Some validators enforce formats."
            "check that callers already keep to the format";
        HintWeakened "hint-weakened" Warning "A tool is now marked as less safe, so hosts may ask before calling it." REVIEW;
        ArgumentUndeclared "argument-undeclared" Warning "An argument is no longer declared, but is still accepted. It may now be ignored."
            "check that callers who still send it get what they expect";
        ObjectClosed "object-closed" Warning "An object now rejects keys that were never declared." "check with `--traffic` that no caller sends such keys";
        IntegerBounded "integer-bounded" Warning "An integer only gained the bounds ±(2^53−1), as some schema libraries add." "nothing, unless callers send larger numbers";
        SubcapabilityRemoved "subcapability-removed" Warning "A part of a capability, such as `listChanged`, is gone." REVIEW;
        MediaTypeChanged "media-type-changed" Warning "A resource has another `mimeType`." REVIEW;
        DuplicateName "duplicate-name" Warning "Several items of a list have the same name. Only the first is compared." "give each its own name";
        AcceptanceStale "acceptance-stale" Warning "An accepted break no longer occurs." "remove its entry from `accepted` in mcpreel.yaml";
        Added "added" Info "Something is new: an item, a capability, an era, an optional argument or an output field." NOTHING;
        InputWidened "input-widened" Info "An input schema accepts more." NOTHING;
        OutputNarrowed "output-narrowed" Info "An output schema promises more." NOTHING;
        FieldChanged "field-changed" Info "A title, an icon, an annotation or a field that mcpreel does not know has changed." NOTHING;
    }
    "test" {
        ResultChanged "result-changed" Error "A result differs from the recorded one." UPDATE;
        ErrorChanged "error-changed" Error "A JSON-RPC error came in place of a result, or the reverse, or has another code." UPDATE;
        QuestionChanged "question-changed" Error "The server asked the client something else than it did in the recording." UPDATE;
        ExpectationFailed "expectation-failed" Error "A condition under `expect` does not hold." "correct the server, or the condition";
        NoAnswer "no-answer" Error "The server did not answer a step in time, or died." "look at the server's stderr; if it is just slow, raise --timeout";
        ServerUnreachable "server-unreachable" Error "The server did not start, or did not answer the opening. The exit code is 4." "start the command by itself to see why";
        SignInNeeded "sign-in-needed" Error "A remote server wants a sign-in, or refuses the one that it got. The exit code is 3." "run `mcpreel login`, or give a key with --header";
        CannotRun "cannot-run" Error "A tool is not allowed, a variable is unset, or the setup failed. No tool was called, and the exit code is 2." "supply what is missing";
        Interrupted "interrupted" Error "The run was stopped before its end." "run it again";
        ErrorReworded "error-reworded" Warning "A JSON-RPC error has the same code, but another message or other data." "run `mcpreel test --update` to take the new wording";
        OutcomeUpdated "outcome-updated" Warning "`--update` wrote a failure in place of a success, or the reverse." "check that the file should now expect this";
        StepBlocked "step-blocked" Warning "A step did not run, since it needs something from an earlier step that failed." "correct the earlier step first";
    }
    "doctor" {
        ConfigRejected "config-rejected" Error "A host's config cannot be read, or has something that makes the host drop every server."
            "remove it: save the file as plain UTF-8 JSON, and reach a URL through a command";
        WrapperMissing "wrapper-missing" Error "An entry starts mcpreel from a place where it no longer is." "run `mcpreel wrap` on it again, or `mcpreel unwrap`";
        CommandMissing "command-missing" Error "A server's command cannot be found." "install it, or give its absolute path";
        StoreUnwritable "store-unwritable" Error "The recorder cannot write to its store." "check the file's permissions and the free space";
        SettingsUnreadable "settings-unreadable" Error "The settings cannot be read, so the recorder stores no bodies." "correct ~/.mcpreel/config.yaml";
        ServerFailed "server-failed" Error "A server's last session ended with an error." "correct what its stderr says";
        ShortPath "short-path" Warning "A command is on the shell's PATH, but likely not on that of a desktop app." "give its absolute path";
        NotRestarted "not-restarted" Warning "A server is wrapped, but its host has not started it since." "quit the host fully, and start it again";
        NothingWrapped "nothing-wrapped" Warning "No server goes through the recorder." "run `mcpreel wrap`";
        MessagesLost "messages-lost" Warning "The store was locked, full or unwritable during a server's last session." "free some space, or close the program that holds the store";
    }
}

impl Rule {
    pub(crate) fn command(self) -> &'static str {
        self.entry().0
    }

    /// Its level, unless `mcpreel.yaml` sets another.
    pub fn level(self) -> Level {
        self.entry().1
    }

    /// When it is reported.
    pub fn meaning(self) -> &'static str {
        self.entry().2
    }

    pub(crate) fn fix(self) -> &'static str {
        self.entry().3
    }

    /// `docs/rules.md`
    pub(crate) fn page() -> String {
        let intro = "# Rules\n\n`mcpreel explain RULE` prints one of these. To change a level, see [the project file](project-file.md).";
        Self::ALL.chunk_by(|a, b| a.command() == b.command()).fold(intro.to_owned(), |page, rules| {
            let rows = rules.iter().map(|rule| {
                format!("\n| `{}` | {} | {} | {} |", rule.name(), rule.level().name(), rule.meaning(), rule.fix())
            });
            let heading = format!(
                "\n\n## `{}`\n\n| Rule | Level | Meaning | What to do |\n|---|---|---|---|",
                rules[0].command()
            );
            page + &heading + &rows.collect::<String>()
        })
    }
}
