//! Turns the chunks of one session into rows: split, masked, read and paired. No I/O.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::base::time::Micros;
use crate::protocol::envelope::{Envelope, Kind, Raw, batch_members};
use crate::protocol::framing::{Cut, Line, LineSplitter};
use crate::protocol::pairing::{Outcome, Pairing, Place, Status};
use crate::protocol::{Sender, listing};
use crate::secrets::Masker;
use crate::store::{Activity, Header, Row, flag};

const MAX_STDERR_LINE_BYTES: usize = 64 << 10;
/// Bounds what is exempt from trimming, when a client never gets past listing.
const MAX_OPENING_REQUESTS: usize = 32;
const MAX_LABEL_BYTES: usize = 100;

pub struct Transcript {
    /// By sender.
    splitters: [LineSplitter; 3],
    masker: Option<Masker>,
    pairing: Pairing,
    opening_requests: HashSet<u64>,
    /// The header's name is a guess, which the server's own name replaces.
    name_is_guessed: bool,
    pub header: Header,
}

/// Whole, masked lines.
#[derive(Default)]
pub struct Lines<'a> {
    texts: Vec<Cow<'a, str>>,
    origins: Vec<Origin>,
}

struct Origin {
    sender: Sender,
    at: Micros,
    flags: u8,
    /// The length on the wire, and the last bytes.
    cut: Option<Box<(u64, String)>>,
}

/// What a batch of lines adds to the store.
pub struct Entries<'a> {
    pub rows: Vec<Row<'a>>,
    /// For requests of earlier batches.
    pub outcomes: Vec<Outcome>,
}

impl<'a> Lines<'a> {
    fn add(&mut self, sender: Sender, at: Micros, line: Line<'a>) {
        if line.bytes.trim_ascii_start().is_empty() {
            return;
        }
        let bytes = if line.cut.is_some() { without_last_word(line.bytes.into_owned()).into() } else { line.bytes };
        let decoded = match bytes {
            Cow::Borrowed(bytes) => std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| Cow::Borrowed(bytes)),
            Cow::Owned(bytes) => String::from_utf8(bytes).map(Cow::Owned).map_err(|error| error.into_bytes().into()),
        };
        let flags = if decoded.is_ok() { 0 } else { flag::NOT_UTF8 };
        let cut = line.cut.map(|cut| {
            let Cut { whole_bytes, tail } = *cut;
            Box::new((whole_bytes, String::from_utf8_lossy(&tail).into_owned()))
        });
        self.texts.push(decoded.unwrap_or_else(|bytes| String::from_utf8_lossy(&bytes).into_owned().into()));
        self.origins.push(Origin { sender, at, flags, cut });
    }
}

/// A cut may fall within a character, or within a secret that could then not be recognised.
fn without_last_word(mut bytes: Vec<u8>) -> Vec<u8> {
    let word = bytes.iter().rev().take(4096).take_while(|byte| !b" \",".contains(byte)).count();
    let end = (0..=bytes.len() - word).rev().find(|end| bytes.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80));
    bytes.truncate(end.unwrap_or(0));
    bytes
}

impl Transcript {
    pub fn new(header: Header, name_is_guessed: bool, masker: Option<Masker>, max_message_bytes: usize) -> Self {
        let splitters = [max_message_bytes, max_message_bytes, MAX_STDERR_LINE_BYTES].map(LineSplitter::new);
        Self {
            splitters,
            masker,
            pairing: Pairing::default(),
            opening_requests: HashSet::new(),
            name_is_guessed,
            header,
        }
    }

    pub fn lines<'a>(&mut self, chunks: impl Iterator<Item = (Sender, Micros, &'a [u8])>) -> Lines<'a> {
        let mut lines = Lines::default();
        for (sender, at, chunk) in chunks {
            self.splitters[sender as usize].feed(chunk, |line| lines.add(sender, at, line));
        }
        self.masked(lines)
    }

    /// The lines that never got their newline.
    pub fn last_lines(&mut self, at: Micros) -> Lines<'static> {
        let mut lines = Lines::default();
        for sender in [Sender::Client, Sender::Server, Sender::Stderr] {
            self.splitters[sender as usize].finish().into_iter().for_each(|line| lines.add(sender, at, line));
        }
        self.masked(lines)
    }

    fn masked<'a>(&mut self, mut lines: Lines<'a>) -> Lines<'a> {
        if let Some(masker) = &mut self.masker {
            masker.mask_all(&mut lines.texts);
        }
        lines
    }

    pub fn entries<'a>(&mut self, lines: &'a Lines<'_>) -> Entries<'a> {
        let mut entries = Entries { rows: Vec::with_capacity(lines.texts.len()), outcomes: Vec::new() };
        for (text, origin) in lines.texts.iter().zip(&lines.origins) {
            if origin.sender == Sender::Stderr {
                self.enter(&mut entries, origin, text, &Envelope::default(), 0);
            } else if let Some(cut) = &origin.cut {
                self.enter(&mut entries, origin, text, &Envelope::read_cut(text, &cut.1), 0);
            } else if let Some(members) = batch_members(text) {
                members.into_iter().for_each(|member| {
                    self.enter(&mut entries, origin, member, &Envelope::read(member), flag::IN_BATCH)
                });
            } else {
                self.enter(&mut entries, origin, text, &Envelope::read(text), 0);
            }
        }
        entries
    }

    fn enter<'a>(
        &mut self,
        entries: &mut Entries<'a>,
        origin: &Origin,
        body: &'a str,
        message: &Envelope<'a>,
        mut flags: u8,
    ) {
        let Origin { sender, at, .. } = *origin;
        let seq = self.header.last_seq + 1;
        (self.header.last_seq, self.header.last_at) = (seq, at);
        let kind = if sender == Sender::Stderr { Kind::Stderr } else { message.kind() };
        let link = self.pairing.observe(sender, Place { seq, at }, message);

        if sender == Sender::Client && matches!(kind, Kind::Request | Kind::Notification) {
            self.note_client(seq, kind, message);
            self.header.calls += u64::from(kind == Kind::Request && !link.is_retry);
        } else if sender == Sender::Server
            && message.has_result
            && (self.header.server.is_none() || message.fields.server_info.is_some())
        {
            self.note_server(message);
        }
        if seq < 1 << 16
            && self.opening_requests.contains(&link.parent.filter(|_| kind == Kind::Response).unwrap_or(seq))
        {
            flags |= flag::OPENING;
        }
        for outcome in link.outcomes.into_iter().flatten() {
            self.header.errors += u64::from(outcome.status == Status::Error && !outcome.is_retry);
            let first_seq = seq - entries.rows.len() as u64;
            match outcome.request.checked_sub(first_seq).map(|index| &mut entries.rows[index as usize]) {
                Some(row) => {
                    (row.status, row.response, row.duration) =
                        (Some(outcome.status), outcome.response, Some(outcome.duration))
                }
                None => entries.outcomes.push(outcome),
            }
        }
        entries.rows.push(Row {
            seq,
            at,
            sender,
            kind,
            flags: flags | origin.flags | if link.is_retry { flag::RETRY } else { 0 },
            parent: link.parent,
            cut_from: origin.cut.as_ref().map(|cut| cut.0),
            method: message.method.clone(),
            name: message.subject(),
            status: link.status,
            response: None,
            duration: None,
            body,
        });
    }

    fn note_client(&mut self, seq: u64, kind: Kind, message: &Envelope<'_>) {
        if self.header.activity == Activity::Work && self.header.protocol.is_some() {
            return;
        }
        let method = message.method();
        let activity = match method {
            "server/discover" => Activity::Probe,
            _ if listing::is_opening(method) || method == "ping" => Activity::Opening,
            _ if kind == Kind::Request => Activity::Work,
            _ => Activity::Silent,
        };
        self.header.activity = self.header.activity.max(activity);
        // A session of 2026-07-28 may start right away with its work.
        let is_first = self.opening_requests.is_empty();
        if (is_first || listing::is_opening(method))
            && self.opening_requests.len() < MAX_OPENING_REQUESTS
            && (is_first || self.header.activity < Activity::Work)
        {
            self.opening_requests.insert(seq);
        }
        let meta = message.fields.meta();
        if let Some(client) = message.fields.client_info.or(meta.meta_client_info) {
            self.header.client = label(client).map(|(_, label)| label);
        }
        // A probe may be refused, and `initialize` may be answered with another revision.
        if let Some(revision) = meta.meta_protocol_version.filter(|_| activity != Activity::Probe) {
            self.header.protocol = revision.text().map(|revision| shortened(&revision));
        }
    }

    fn note_server(&mut self, message: &Envelope<'_>) {
        let fields = &message.fields;
        if let Some(revision) = fields.protocol_version.and_then(Raw::text) {
            self.header.protocol = Some(shortened(&revision));
        }
        if let Some((name, label)) = fields.server_info.or_else(|| fields.meta().meta_server_info).and_then(label) {
            self.header.server = Some(label);
            if self.name_is_guessed {
                self.header.name = name;
            }
        }
    }
}

/// The name in a `clientInfo` or `serverInfo`, and that name with its version.
fn label(info: Raw<'_>) -> Option<(String, String)> {
    let fields = info.fields();
    let name = shortened(&fields.name?.text().filter(|name| !name.is_empty())?);
    let label = format!("{name} {}", shortened(&fields.version.and_then(Raw::text).unwrap_or_default()));
    Some((name, label.trim_end().to_owned()))
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_LABEL_BYTES)].to_owned()
}
