//! Times as people type them.

use chrono::{
    DateTime, Days, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc,
};

use crate::model::Timestamp;

/// The zone of a time that names none.
#[derive(Debug, Clone, Copy)]
pub enum Zone {
    Local,
    Utc,
}

/// Which end of a day a bare date stands for.
#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Start,
    End,
}

const FORMS: &str = "expected ISO 8601 (2026-03-02, 2026-03-02T10:00, 2026-03-02T10:00:00Z), \
    a time ago (90m, 12h, 7d, 2w), today or yesterday";

pub fn parse_moment(text: &str, bound: Bound, zone: Zone) -> Result<Timestamp, String> {
    let text = text.trim().to_ascii_uppercase();
    let time = match zone {
        Zone::Local => moment(&text, bound, &Local::now()),
        Zone::Utc => moment(&text, bound, &Utc::now()),
    };
    time.and_then(|time| Timestamp::from_millis(time.timestamp_millis()))
        .ok_or_else(|| FORMS.to_owned())
}

/// A number and one of `s`, `m`, `h`, `d` and `w`.
pub fn parse_period(text: &str) -> Option<TimeDelta> {
    let text = text.trim().to_ascii_lowercase();
    let units = [
        ("s", 1),
        ("m", 60),
        ("h", 3600),
        ("d", 86_400),
        ("w", 604_800),
    ];
    let (count, unit) = units
        .iter()
        .find_map(|(suffix, seconds)| Some((text.strip_suffix(suffix)?, seconds)))?;
    TimeDelta::try_seconds(i64::from(count.trim().parse::<u32>().ok()?) * unit)
}

fn moment<Z: TimeZone>(text: &str, bound: Bound, now: &DateTime<Z>) -> Option<DateTime<Utc>> {
    if let Some(period) = parse_period(text) {
        return now.to_utc().checked_sub_signed(period);
    }
    // A time that the clocks skipped stands for the one an hour later.
    let in_zone = |time: NaiveDateTime| {
        let known = |time| now.timezone().from_local_datetime(&time).earliest();
        known(time)
            .or_else(|| known(time.checked_add_signed(TimeDelta::hours(1))?))
            .map(|time| time.to_utc())
    };
    let day = match text {
        "NOW" => return Some(now.to_utc()),
        "TODAY" => Some(now.date_naive()),
        "YESTERDAY" => now.date_naive().pred_opt(),
        _ if text.len() < 8 => None,
        _ => ["%Y-%m-%d", "%Y%m%d"]
            .iter()
            .find_map(|form| NaiveDate::parse_from_str(text, form).ok()),
    };
    if let Some(day) = day {
        return match bound {
            Bound::Start => in_zone(day.and_time(NaiveTime::MIN)),
            Bound::End => in_zone(day.checked_add_days(Days::new(1))?.and_time(NaiveTime::MIN))
                .map(|midnight| midnight - TimeDelta::milliseconds(1)),
        };
    }
    let text = text.replacen(' ', "T", usize::from(!text.contains('T')));
    [
        "%Y-%m-%dT%H:%M:%S%.f",
        "%Y-%m-%dT%H:%M",
        "%Y%m%dT%H%M%S%.f",
        "%Y%m%dT%H%M",
    ]
    .iter()
    .find_map(|form| {
        let with_offset = DateTime::parse_from_str(&text, &format!("{form}%#z"))
            .ok()
            .map(|time| time.to_utc());
        with_offset.or_else(|| in_zone(NaiveDateTime::parse_from_str(&text, form).ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_in_the_given_zone() {
        let now = DateTime::parse_from_rfc3339("2026-03-02T01:00:00+03:00").unwrap();
        let read = |text: &str, bound| {
            moment(text, bound, &now).map(|time| time.format("%m-%d %H:%M:%S").to_string())
        };
        for (text, bound, expected) in [
            ("90M", Bound::Start, "03-01 20:30:00"),
            ("TODAY", Bound::Start, "03-01 21:00:00"),
            ("YESTERDAY", Bound::End, "03-01 20:59:59"),
            ("20260302", Bound::End, "03-02 20:59:59"),
            ("2026-03-02 10:00", Bound::End, "03-02 07:00:00"),
            ("2026-03-02T10:00Z", Bound::Start, "03-02 10:00:00"),
            (
                "2026-03-02T10:00:01.5-02:00",
                Bound::Start,
                "03-02 12:00:01",
            ),
        ] {
            assert_eq!(read(text, bound).as_deref(), Some(expected), "{text}");
        }
        for text in ["2026-03", "-7D", "SOON", "2026-02-30", "99999999999W", ""] {
            assert_eq!(read(text, Bound::Start), None, "{text}");
        }
    }
}
