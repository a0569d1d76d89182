//! Points in time.

use std::fmt;
use std::time::SystemTime;

use chrono::{DateTime, Datelike, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// A time in UTC, to the millisecond. Its text sorts in time order.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn from_millis(millis: i64) -> Option<Self> {
        DateTime::from_timestamp_millis(millis)
            .filter(|time| (0..=9999).contains(&time.year()))
            .map(Self)
    }

    /// Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by size.
    pub fn from_epoch(number: f64) -> Option<Self> {
        let millis = [number * 1e3, number, number / 1e3, number / 1e6]
            .into_iter()
            .find(|millis| *millis < 1e14)?;
        if number > 0.0 {
            Self::from_millis(millis.round() as i64)
        } else {
            None
        }
    }

    /// ISO 8601, in UTC if it has no offset, or a Unix time.
    pub fn parse(text: &str) -> Option<Self> {
        let with_offset = DateTime::parse_from_rfc3339(text)
            .or_else(|_| text.parse())
            .map(|time| time.naive_utc());
        match with_offset.or_else(|_| text.replace(' ', "T").parse::<NaiveDateTime>()) {
            Ok(time) => Self::from_millis(time.and_utc().timestamp_millis()),
            Err(_) => Self::from_epoch(text.parse().ok()?),
        }
    }

    /// None beyond the years that its text can hold.
    pub fn shifted(self, by: chrono::TimeDelta) -> Option<Self> {
        Self::from_millis(self.0.checked_add_signed(by)?.timestamp_millis())
    }

    /// Unix time.
    pub fn millis(self) -> i64 {
        self.0.timestamp_millis()
    }

    pub fn utc(self) -> DateTime<Utc> {
        self.0
    }

    /// To the minute, in the local time zone.
    pub fn local(self) -> String {
        self.0
            .with_timezone(&chrono::Local)
            .format("%Y-%m-%d %H:%M")
            .to_string()
    }

    /// As ai-r writes times: `+00:00`, and six fraction digits or none.
    pub fn with_offset(self) -> String {
        let digits = if self.0.timestamp_subsec_millis() == 0 {
            SecondsFormat::Secs
        } else {
            SecondsFormat::Micros
        };
        self.0.to_rfc3339_opts(digits, false)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let millis = time
            .duration_since(SystemTime::UNIX_EPOCH)
            .map_or(0, |since| since.as_millis());
        i64::try_from(millis)
            .ok()
            .and_then(Self::from_millis)
            .unwrap_or_default()
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        time.0.to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl TryFrom<String> for Timestamp {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not an ISO 8601 time"))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from(*self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_text_seconds_and_milliseconds_alike() {
        for text in [
            "2026-03-02T13:00:01.250+03:00",
            "2026-03-02T10:00:01.25+0000",
            "2026-03-02 10:00:01.25",
            "1772445601.25",
            "1772445601250",
        ] {
            assert_eq!(
                Timestamp::parse(text).unwrap().to_string(),
                "2026-03-02T10:00:01.250Z",
                "{text}"
            );
        }
        assert_eq!(
            [
                Timestamp::parse("soon"),
                Timestamp::parse("0"),
                Timestamp::parse("1e300")
            ],
            [None; 3]
        );
    }
}
