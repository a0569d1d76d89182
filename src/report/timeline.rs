//! Incidents over time, in columns of a day, a week or several weeks.

use chrono::{Datelike, Local, NaiveDate, TimeDelta};

use super::{Entry, Tally};
use crate::model::Timestamp;
use crate::query::Filter;

const MAX_COLUMNS: i64 = 60;
const MIN_COLUMNS: i64 = 7;

pub struct Timeline {
    /// What one column spans, as in "a day".
    pub unit: String,
    pub most: u32,
    pub columns: Vec<Column>,
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
}

pub struct Column {
    pub start: NaiveDate,
    pub tally: Tally,
}

impl Timeline {
    /// An end that the filter leaves open is set by the entries, or after a start by today.
    pub fn new(entries: &[Entry], filter: &Filter) -> Option<Self> {
        let date = |time: Timestamp| time.utc().with_timezone(&Local).date_naive();
        let day = |entry: &Entry| date(entry.ts);
        let today = filter.since.map(|_| date(Timestamp::now()));
        let first = filter.since.map(date).or(entries.iter().map(day).min())?;
        let last_day = filter
            .until
            .map(date)
            .or(entries.iter().map(day).max().max(today))?;
        let shortest = if filter.since.is_some() {
            1
        } else {
            MIN_COLUMNS
        };
        if last_day < first {
            return None;
        }
        let (days, first_day, unit) = match (last_day - first).num_days() {
            ..MAX_COLUMNS => (
                1,
                first.min(last_day - TimeDelta::days(shortest - 1)),
                "day".to_owned(),
            ),
            span => {
                let weeks = span / 7 / MAX_COLUMNS + 1;
                let monday = first - TimeDelta::days(first.weekday().num_days_from_monday().into());
                (
                    7 * weeks,
                    monday,
                    if weeks == 1 {
                        "week".to_owned()
                    } else {
                        format!("{weeks} weeks")
                    },
                )
            }
        };
        let shown_start = filter.since.map_or(first_day, date);
        let index = |day: NaiveDate| (day - first_day).num_days() / days;
        let starts = (0..=index(last_day)).map(|index| first_day + TimeDelta::days(index * days));
        let mut columns: Vec<Column> = starts
            .map(|start| Column {
                start: start.max(shown_start),
                tally: Tally::default(),
            })
            .collect();
        entries.iter().for_each(|entry| {
            columns[index(day(entry)) as usize]
                .tally
                .add(entry.severity)
        });
        let most = columns.iter().map(|column| column.tally.total()).max()?;
        Some(Self {
            unit,
            most,
            columns,
            first_day: shown_start,
            last_day,
        })
    }
}
