//! The thread that empties the queue into the store, and what it does when the store will not take it.
//!
//! While the store makes progress, we wait for our turn, and a full queue slows the relay. Once the
//! store is stuck, we hold what fits and count the rest as lost, so that the relay never waits for it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::naming;
use super::queue::{BLOCK_BYTES, Load, Queue};
use super::transcript::{Lines, Transcript};
use crate::base::error::Error;
use crate::base::time::{self, Micros};
use crate::project::settings::{self, Settings};
use crate::protocol::framing::MAX_MESSAGE_BYTES;
use crate::secrets::Masker;
use crate::store::{self, Header, Trouble, Writer};
use crate::transport::process::Launch;

/// How long traffic gathers. It is also about what a SIGKILL can cost.
const TICK: Duration = Duration::from_millis(25);
/// SQLite reports some locks at once, without waiting for them.
const RETRY: Duration = Duration::from_millis(1);
const TICKS_BEFORE_SLEEP: u32 = 80;
/// Others wait for the lock while we hold it.
const MAX_TRANSACTION_BYTES: u64 = 4 << 20;

/// What to record, and where.
pub struct Job {
    pub launch: Launch,
    pub name: Option<String>,
    pub store: Option<PathBuf>,
    pub masks: bool,
}

pub struct Recorder {
    pub(super) queue: Arc<Queue>,
    started_at: Micros,
    ending: Arc<OnceLock<(Micros, i32)>>,
    thread: Option<JoinHandle<()>>,
}

impl Recorder {
    /// Takes traffic from now on. It is stored once [`Self::start`] has been called.
    pub fn new() -> Self {
        Self { queue: Arc::default(), started_at: time::now(), ending: Arc::default(), thread: None }
    }

    pub fn start(&mut self, job: Job) {
        let (queue, ending, started_at) = (self.queue.clone(), self.ending.clone(), self.started_at);
        self.thread = Some(thread::spawn(move || {
            let queue = CloseOnDrop(&queue);
            // The server starts sooner if we stay out of its way at first.
            queue.0.pause(TICK);
            match Scribe::new(queue.0, &job, started_at) {
                Ok(scribe) => scribe.run(&ending),
                Err(error) => warn(&error),
            }
        }));
    }

    /// Stores all that is left, and the end of the session.
    pub fn finish(self, exit_code: i32) {
        _ = self.ending.set((time::now(), exit_code));
        self.queue.close();
        self.thread.map(JoinHandle::join);
    }
}

/// However the recorder's thread ends, the relay must not wait for it.
struct CloseOnDrop<'a>(&'a Queue);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn warn(error: &Error) {
    let warning =
        format!("mcpreel: warning: traffic goes on, but is not being stored: {} ({})\n", error.message, error.help);
    _ = std::io::stderr().write_all(warning.as_bytes());
}

struct Scribe<'a> {
    queue: &'a Queue,
    writer: Writer,
    transcript: Transcript,
    blocks_at_once: usize,
    /// Without the user's rules we cannot know what to mask, so we only count.
    keeps_bodies: bool,
    /// The store lacks the newest state of the header.
    is_behind: bool,
    has_warned: bool,
}

impl<'a> Scribe<'a> {
    fn new(queue: &'a Queue, job: &Job, started_at: Micros) -> Result<Self, Error> {
        let path = store::location(job.store.as_deref())?;
        let loaded = Settings::load().inspect_err(warn);
        let keeps_bodies = loaded.is_ok();
        let settings = loaded.unwrap_or_default();

        let masks = job.masks && !job.name.as_ref().is_some_and(|name| settings.mask.excepts_server(name));
        let mut masker = masks.then(|| Masker::keyed(settings.mask, settings::mask_key));
        let (mut command, mut secret_names) = (job.launch.words(), Vec::new());
        if let Some(masker) = &mut masker {
            secret_names = masker.know_environment(job.launch.environment());
            command = masker.mask_command(&command);
        }
        command.truncate(if keeps_bodies { usize::MAX } else { 1 });
        let header = Header {
            name: job.name.clone().unwrap_or_else(|| naming::from_command(&command)),
            command,
            secret_names,
            cwd: std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(),
            started_at,
            utc_offset: time::local(started_at).offset().seconds(),
            last_at: started_at,
            ..Header::default()
        };
        // Without a readable cap, trimming to the default could remove what the user meant to keep.
        let cap = if keeps_bodies { settings.max_size.0 } else { u64::MAX / 2 };
        let transcript =
            Transcript::new(header, job.name.is_none(), masker, (cap / 4).min(MAX_MESSAGE_BYTES as u64) as usize);
        let blocks_at_once = ((cap / 16).min(MAX_TRANSACTION_BYTES) as usize).div_ceil(BLOCK_BYTES);
        Ok(Self {
            queue,
            writer: Writer::new(&path, cap),
            transcript,
            blocks_at_once,
            keeps_bodies,
            is_behind: true,
            has_warned: !keeps_bodies,
        })
    }

    fn run(mut self, ending: &OnceLock<(Micros, i32)>) {
        let mut idle_ticks = 0;
        while !self.queue.is_closed() {
            if self.is_behind || self.queue.load() > Load::Empty {
                idle_ticks = 0;
                match self.write(None) {
                    Ok(()) if self.queue.load() >= Load::Backlog => continue,
                    Ok(()) => {}
                    Err(Trouble::Busy) => {
                        thread::sleep(RETRY);
                        continue;
                    }
                    Err(Trouble::Stuck(error)) => self.shed(&error, Load::Heavy),
                }
            } else if idle_ticks == TICKS_BEFORE_SLEEP {
                self.queue.sleep();
            } else {
                idle_ticks += 1;
            }
            self.queue.pause(TICK);
        }
        self.finish(ending.get().copied().unwrap_or_default());
    }

    fn finish(mut self, ending: (Micros, i32)) {
        loop {
            match self.write(Some(ending)) {
                Ok(()) if self.transcript.header.ended_at.is_some() => return self.writer.close(),
                Ok(()) => {}
                Err(Trouble::Busy) => thread::sleep(RETRY),
                Err(Trouble::Stuck(error)) => {
                    self.shed(&error, Load::Light);
                    let last_lines = self.end(ending);
                    self.count_as_lost(&last_lines);
                    return self.writer.leave_note(&self.transcript.header);
                }
            }
        }
    }

    fn end(&mut self, (at, exit_code): (Micros, i32)) -> Lines<'static> {
        (self.transcript.header.ended_at, self.transcript.header.exit_code) = (Some(at), Some(exit_code));
        self.transcript.last_lines(at)
    }

    /// One transaction. With an `ending`, it also ends the session once the queue is empty.
    fn write(&mut self, ending: Option<(Micros, i32)>) -> Result<(), Trouble> {
        self.writer.begin()?;
        let Header { last_seq: first_seq, lost, .. } = self.transcript.header;
        let outcome = self.fill_transaction(ending).and_then(|()| self.writer.commit());
        self.is_behind = outcome.is_err();
        outcome.map_err(|error| {
            self.transcript.header.lost = lost + self.transcript.header.last_seq - first_seq;
            Trouble::Stuck(error)
        })
    }

    fn fill_transaction(&mut self, ending: Option<(Micros, i32)>) -> Result<(), Error> {
        for block in std::iter::from_fn(|| self.queue.pop()).take(self.blocks_at_once) {
            let lines = self.transcript.lines(block.chunks());
            let appended = self.append(&lines);
            self.queue.recycle(block);
            appended?;
        }
        let last_lines = ending.filter(|_| self.queue.load() == Load::Empty).map(|ending| self.end(ending));
        self.append(&last_lines.unwrap_or_default())
    }

    fn append(&mut self, lines: &Lines<'_>) -> Result<(), Error> {
        if !self.keeps_bodies {
            self.count_as_lost(lines);
            return self.writer.append(&self.transcript.header, &[], &[]);
        }
        let entries = self.transcript.entries(lines);
        self.writer.append(&self.transcript.header, &entries.rows, &entries.outcomes)
    }

    /// Gives up the oldest traffic while the load is `too_much` or more.
    fn shed(&mut self, error: &Error, too_much: Load) {
        if !std::mem::replace(&mut self.has_warned, true) {
            warn(error);
        }
        while self.queue.load() >= too_much
            && let Some(block) = self.queue.pop()
        {
            let lines = self.transcript.lines(block.chunks());
            self.count_as_lost(&lines);
            self.queue.recycle(block);
        }
        self.is_behind = true;
        self.writer.leave_note(&self.transcript.header);
    }

    /// Lost messages are still read, so that those after them pair correctly.
    fn count_as_lost(&mut self, lines: &Lines<'_>) {
        self.transcript.header.lost += self.transcript.entries(lines).rows.len() as u64;
    }
}
