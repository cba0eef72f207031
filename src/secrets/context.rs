//! Secrets that are given away by what stands before them: `"password": "…"`, `API_KEY=…`,
//! `?token=…`, `Cookie: …` and `https://user:…@host`.

use std::ops::Range;

use super::Found;
use super::custom::Rules;
use super::names::{self, Suspicion};
use super::quoting::{self, Quoted};

const LONGEST_KEY: usize = 64;

pub fn find(text: &str, rules: &Rules, found: &mut Vec<Found>) {
    let bytes = text.as_bytes();
    let mut resume = 0;
    for at in memchr::memchr2_iter(b':', b'=', bytes) {
        if at < resume {
            continue;
        }
        let before = found.len();
        if bytes[at..].starts_with(b"://") {
            found.extend(url_password(text, at + 3));
        } else if let Some(key) = key_before(text, at, rules) {
            values_after(text, at, &key, found);
        }
        resume = found[before..].last().map_or(resume, |last| last.span.end);
    }
}

struct Key<'a> {
    name: &'a str,
    suspicion: Suspicion,
    quoted: bool,
}

fn key_before<'a>(text: &'a str, separator: usize, rules: &Rules) -> Option<Key<'a>> {
    let bytes = text.as_bytes();
    let mut end = separator;
    while end > 0 && matches!(bytes[end - 1], b'"' | b'\'' | b'\\' | b' ') {
        end -= 1;
    }
    let is_pair = bytes[..end].ends_with(b"alue");
    if !is_pair && !rules.has_keys() && !names::may_be_secret(*bytes[..end].last_chunk()?) {
        return None;
    }
    let mut name = name_ending_at(text, end);
    if is_pair {
        name = name_of_pair(text, end - name.len()).unwrap_or(name);
    }
    let in_query = || {
        // Go writes `&` as an escape, which the name has swallowed.
        let name = name.strip_prefix("0026").unwrap_or(name);
        let is_parameter = bytes[separator] == b'='
            && ["?", "&", "&amp;", "\\u0026"].iter().any(|mark| bytes[..end - name.len()].ends_with(mark.as_bytes()));
        names::judge_parameter(name).filter(|_| is_parameter)
    };
    let suspicion = if rules.has_key(name) { Suspicion::Certain } else { names::judge_key(name).or_else(in_query)? };
    Some(Key { name, suspicion, quoted: bytes[end..separator].iter().any(|byte| *byte != b' ') })
}

fn name_ending_at(text: &str, end: usize) -> &str {
    let bytes = text.as_bytes();
    let length = bytes[..end]
        .iter()
        .rev()
        .take(LONGEST_KEY)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
        .count();
    let start = end - length + usize::from(length > 1 && quoting::is_escaped(bytes, end - length));
    text.get(start..end).unwrap_or_default().trim_start_matches('-')
}

/// For the `value` of `{"name": "API_KEY", "value": "…"}`, the name that goes with it.
fn name_of_pair(text: &str, value_key: usize) -> Option<&str> {
    let mut before = text.get(..value_key)?.trim_end_matches(['"', '\\', ' ']);
    before = before.strip_suffix("\\n").unwrap_or(before).trim_end_matches('\\');
    let end = before.strip_suffix(',')?.strip_suffix('"')?.trim_end_matches('\\').len();
    let name = name_ending_at(text, end);
    let its_key = text[..end - name.len()].trim_end_matches(['"', '\\', ' ', ':']);
    ["name", "Name", "key", "Key"].iter().any(|key| its_key.ends_with(key)).then_some(name)
}

fn values_after(text: &str, separator: usize, key: &Key<'_>, found: &mut Vec<Found>) {
    let bytes = text.as_bytes();
    let start = separator + 1 + bytes[separator + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'>')).count();
    if let Some(string) = quoting::quoted_at(bytes, start) {
        // In `"Enter password:", "next"` the quote closes a string; it does not open a value.
        let closes = || bytes.get(string.content.start).is_none_or(|byte| b",:}] \t\r\\".contains(byte));
        if key.quoted || !closes() {
            found.extend(quoted_value(text, &string, key, false));
        }
    } else if key.quoted && bytes.get(start) == Some(&b'[') {
        let mut at = start + 1;
        while let Some(string) = quoting::quoted_at(bytes, skip_layout(bytes, at)) {
            found.extend(quoted_value(text, &string, key, true));
            at = string.end;
        }
    } else {
        found.extend(bare_value(text, start, bytes[separator] == b'=' && start == separator + 1, key));
    }
}

/// Skips commas, spaces and escaped line breaks.
fn skip_layout(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let slashes = bytes[at..].iter().take_while(|byte| **byte == b'\\').count();
        match bytes.get(at + slashes) {
            Some(b',' | b' ' | b'\n' | b'\r' | b'\t') if slashes == 0 => at += 1,
            Some(b'n' | b'r' | b't') if slashes > 0 => at += slashes + 1,
            _ => return at,
        }
    }
}

fn quoted_value(text: &str, string: &Quoted, key: &Key<'_>, in_list: bool) -> Option<Found> {
    let span = after_scheme(text, string.content.clone());
    let value = quoting::unescape(&text[span.clone()], string.layers);
    let is_secret = match key.suspicion {
        // A list may hold the names of properties, as `dependentRequired` does.
        _ if in_list => names::is_distinctive(&value) && names::mixes_letters_and_digits(&value),
        Suspicion::Certain => !names::is_placeholder(&value) && !names::is_common(&value),
        Suspicion::Possible => false,
        Suspicion::Likely => names::is_distinctive(&value) && !reads_as_words(&value),
    };
    is_secret.then(|| Found { span, name: key.name.to_owned().into(), value })
}

/// `identifier` and `Needs a signed-in user` are words; `correct-horse-battery` is not.
fn reads_as_words(value: &str) -> bool {
    let letters = |word: &str| word.len() < 14 && word.trim_end_matches([',', '.']).chars().all(char::is_alphabetic);
    let words = value.split(' ').count();
    value.split(' ').filter(|word| letters(word)).count() * 2 > words && !value.contains('=')
}

fn bare_value(text: &str, start: usize, assigned: bool, key: &Key<'_>) -> Option<Found> {
    let bytes = text.as_bytes();
    let start = after_scheme(text, start..text.len()).start;
    let is_cookie = names::fold(key.name).ends_with("cookie") && !key.quoted;
    let stops: &[u8] = if is_cookie { b"\"\\\n\r" } else { b"\"'\\ \t\n\r&,;<>{}[]()`" };
    let length = bytes[start..].iter().take_while(|byte| !stops.contains(byte)).count();
    let value = text[start..start + length].trim_end_matches('.');
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_secret = match key.suspicion {
        _ if is_cookie => value.contains('='),
        Suspicion::Certain if key.quoted => is_number && value.len() >= 4,
        // Code, such as `token=self.token`, and counts, such as `tokens=20000000`, hold no secret.
        _ if value.starts_with(['$', '=', '/']) || text[start + length..].starts_with(['(', '[']) => {
            names::looks_random(value) && value.starts_with('/')
        }
        Suspicion::Possible => names::looks_random(value) && !value.contains('.'),
        Suspicion::Likely if is_number => false,
        Suspicion::Certain if assigned => {
            !names::is_common(value) && !value.ends_with(key.name) && !names::is_placeholder(value)
        }
        Suspicion::Likely if assigned => {
            names::is_distinctive(value) && !reads_as_words(value) && !value.ends_with(key.name)
        }
        _ => names::is_distinctive(value) && (names::mixes_letters_and_digits(value) || names::looks_random(value)),
    };
    is_secret.then(|| Found {
        span: start..start + value.len(),
        name: key.name.to_owned().into(),
        value: value.to_owned(),
    })
}

/// Leaves the `Bearer ` of a header outside the secret, so that a token has one mask wherever it stands.
fn after_scheme(text: &str, span: Range<usize>) -> Range<usize> {
    let has =
        |scheme: &&str| text[span.clone()].get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    span.start + ["Bearer ", "Basic ", "Token "].into_iter().find(has).map_or(0, str::len)..span.end
}

fn url_password(text: &str, start: usize) -> Option<Found> {
    let length = text.as_bytes()[start..].iter().take_while(|byte| !b"/?#\"\\<> \t\r\n".contains(byte)).count();
    let (user_info, _) = text[start..start + length].rsplit_once('@')?;
    // A token may stand alone, in the place of the user's name.
    let value = user_info
        .split_once(':')
        .map(|(_, password)| password)
        .or(names::looks_random(user_info).then_some(user_info))?;
    let end = start + user_info.len();
    let plain = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
    (!names::is_placeholder(value)).then(|| Found {
        span: end - value.len()..end,
        name: "password".into(),
        value: plain.into_owned(),
    })
}
