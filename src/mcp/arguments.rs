//! A tool call's arguments, read as leniently as ai-r reads them.

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use crate::model::{InvalidArgument, Timestamp, Vocabulary, path};
use crate::query::{Bound, Zone, parse_moment};

pub struct Arguments(Map<String, Value>);

pub fn invalid(name: &str, cause: impl std::fmt::Display) -> anyhow::Error {
    InvalidArgument(format!("{name}: {cause}")).into()
}

impl Arguments {
    /// `ignored` lists the names that are taken, and change nothing.
    pub fn new(mut given: Map<String, Value>, accepted: &[&str], ignored: &str) -> Result<Self> {
        let is_known = |name: &&str| accepted.contains(name) || crate::text::lists(ignored, name);
        let unknown: Vec<&str> = given
            .keys()
            .map(String::as_str)
            .filter(|name| !is_known(name))
            .collect();
        if !unknown.is_empty() {
            bail!(InvalidArgument(format!(
                "unknown arguments: {}; accepted: {}",
                unknown.join(", "),
                accepted.join(", ")
            )));
        }
        given.retain(|_, value| !value.is_null());
        Ok(Self(given))
    }

    /// Converts a value, or the JSON in it if it is a string.
    fn get<T>(
        &self,
        name: &str,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.0.get(name) else {
            return Ok(None);
        };
        let inner = value
            .as_str()
            .and_then(|text| serde_json::from_str::<Value>(text).ok());
        let converted = inner
            .filter(Value::is_array)
            .and_then(|list| convert(&list))
            .or_else(|| convert(value));
        converted
            .map(Some)
            .ok_or_else(|| anyhow!("{name} must be {expected}"))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.get(name, "a string", |value| {
            value.as_str().map(|text| text.trim().to_owned())
        })
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.text(name)?
            .filter(|text| !text.is_empty())
            .ok_or_else(|| invalid(name, "it is required"))
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        let texts = self.get(name, "a string or a list of strings", |value| match value {
            Value::Array(items) => items
                .iter()
                .map(|item| item.as_str().map(str::to_owned))
                .collect(),
            one => Some(
                one.as_str()?
                    .split(',')
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            ),
        })?;
        match texts {
            Some(texts)
                if self.0[name] != ""
                    && (texts.is_empty() || texts.iter().any(|text| text.trim().is_empty())) =>
            {
                Err(invalid(name, "it is an empty list, or has a blank item"))
            }
            texts => Ok(texts.unwrap_or_default()),
        }
    }

    /// Like `texts`, but a comma belongs to the path.
    pub fn paths(&self, name: &str) -> Result<Vec<String>> {
        match self.0.get(name).and_then(Value::as_str) {
            Some(one) if !one.trim_start().starts_with('[') => Ok(vec![self.required(name)?]),
            _ => self.texts(name),
        }
    }

    pub fn absolute_paths(&self, name: &str) -> Result<Vec<String>> {
        let paths = self.paths(name)?;
        match paths
            .iter()
            .find(|given| !path::is_absolute(given) || given.starts_with('~'))
        {
            Some(relative) => Err(invalid(name, format!("{relative:?} is not absolute"))),
            None => Ok(paths.iter().map(|given| path::normalize(given)).collect()),
        }
    }

    /// Blank is the same as absent.
    pub fn choice<T: Vocabulary>(&self, name: &str) -> Result<Option<T>> {
        let text = self.text(name)?.filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|error| invalid(name, error)))
            .transpose()
    }

    pub fn choices<T: Vocabulary>(&self, name: &str) -> Result<Vec<T>> {
        self.texts(name)?
            .iter()
            .map(|text| text.parse().map_err(|error| invalid(name, error)))
            .collect()
    }

    pub fn time(&self, name: &str, bound: Bound) -> Result<Option<Timestamp>> {
        let parse = |text: String| {
            parse_moment(&text, bound, Zone::Utc)
                .map_err(|forms| invalid(name, format!("{text:?}: {forms}")))
        };
        self.text(name)?
            .filter(|text| !text.is_empty())
            .map(parse)
            .transpose()
    }

    pub fn number(&self, name: &str, default: u64) -> Result<u64> {
        let number = self.get(name, "an integer", |value| {
            value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok())
                .filter(|number| number.fract() == 0.0)
        })?;
        match number {
            Some(negative) if negative < 0.0 => Err(invalid(
                name,
                format!("{negative} is negative; expected 0 or more"),
            )),
            number => Ok(number.map_or(default, |number| number as u64)),
        }
    }

    pub fn is(&self, name: &str, word: &str) -> bool {
        self.0
            .get(name)
            .and_then(Value::as_str)
            .is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        let flag = self.get(name, "a boolean", |value| {
            match value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_lowercase)
                .trim()
            {
                "true" | "yes" | "on" | "1" => Some(true),
                "false" | "no" | "off" | "0" => Some(false),
                _ => None,
            }
        })?;
        Ok(flag.unwrap_or(default))
    }
}
