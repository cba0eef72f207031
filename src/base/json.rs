//! JSON values compared by meaning, and paths into them.

use std::fmt;

use serde_json::{Number, Value};

/// Equality that ignores key order and number spelling, and still tells 2^53 from 2^53 + 1.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => same_number(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

pub fn same_number(a: &Number, b: &Number) -> bool {
    a == b || decimal(a).is_some_and(|a| Some(a) == decimal(b))
}

/// A number as its signed significant digits and a power of ten.
fn decimal(number: &Number) -> Option<(String, i64)> {
    let text = number.as_str();
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches('-'));
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some((String::new(), 0));
    }
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let exponent = exponent.parse::<i64>().ok()?.checked_add(zeros as i64 - fraction.len() as i64)?;
    Some((format!("{}{significant}", if text.starts_with('-') { "-" } else { "" }), exponent))
}

/// Calls `change` on every string in a value, keys included.
pub fn map_strings(value: &Value, change: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(members) => {
            Value::Object(members.iter().map(|(key, member)| (change(key), map_strings(member, change))).collect())
        }
        other => other.clone(),
    }
}

/// The items of an array, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One step into a JSON value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// A place in a JSON value, shown as `content[0].text`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JsonPath(pub Vec<Segment>);

impl JsonPath {
    pub fn key(&self, key: &str) -> Self {
        self.with(Segment::Key(key.to_owned()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.with(Segment::Index(index))
    }

    fn with(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// The innermost key, looking past array indexes.
    pub fn last_key(&self) -> Option<&str> {
        self.0.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c));
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !plain(key) => write!(f, "[{}]", Value::from(key.as_str()))?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same_text(a: &str, b: &str) -> bool {
        same(&serde_json::from_str(a).unwrap(), &serde_json::from_str(b).unwrap())
    }

    #[test]
    fn spelling_and_key_order_do_not_matter() {
        assert!(same_text(r#"{"a":1.10,"b":[100,0,-0.5]}"#, r#"{"b":[1e2,-0.0,-5E-1],"a":1.1}"#));
    }

    #[test]
    fn close_numbers_differ() {
        assert!(!same_text("9007199254740993", "9007199254740992"));
        assert!(!same_text("10", "1"));
        assert!(!same_text("-1", "1"));
    }

    #[test]
    fn odd_keys_are_quoted_in_paths() {
        assert_eq!(JsonPath::default().key("a").index(0).key("b.c").key("d").to_string(), r#"a[0]["b.c"].d"#);
    }
}
