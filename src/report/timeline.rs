//! Incidents over time, in columns of a day, a week or several weeks.

use chrono::{Datelike, Local, NaiveDate, TimeDelta};

use super::{Entry, Tally};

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
    pub fn new(entries: &[Entry]) -> Option<Self> {
        let day = |entry: &Entry| entry.ts.utc().with_timezone(&Local).date_naive();
        let (first, last_day) = (
            entries.iter().map(day).min()?,
            entries.iter().map(day).max()?,
        );
        let (days, first_day, unit) = match (last_day - first).num_days() {
            ..MAX_COLUMNS => (
                1,
                first.min(last_day - TimeDelta::days(MIN_COLUMNS - 1)),
                "day".to_owned(),
            ),
            span => {
                let (weeks, monday) = (
                    span / 7 / MAX_COLUMNS + 1,
                    first - TimeDelta::days(first.weekday().num_days_from_monday().into()),
                );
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
        let index = |day: NaiveDate| (day - first_day).num_days() / days;
        let starts = (0..=index(last_day)).map(|index| first_day + TimeDelta::days(index * days));
        let mut columns: Vec<Column> = starts
            .map(|start| Column {
                start,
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
            first_day,
            last_day,
        })
    }
}
