//! Rates: by agent and model, and of one span beside the span before it.

use anyhow::Result;
use chrono::TimeDelta;

use crate::model::Timestamp;
use crate::query::{Counts, Dimension, Filter, Group, Projects, Query, Rate};
use crate::text::{counted, visible};

const MAX_ROWS: usize = 8;
const USUAL_SPAN: TimeDelta = TimeDelta::days(7);

pub struct RatePanel {
    pub title: &'static str,
    pub rows: Vec<RateRow>,
    pub left_out: usize,
}

pub struct RateRow {
    pub label: String,
    pub calls: String,
    pub rate: Rate,
    /// The interval's start, the rate and the interval's end, in percent of the panel's width.
    pub marks: Option<[u32; 3]>,
}

pub struct Comparison {
    /// The span, and the one before it.
    pub spans: [Span; 2],
    pub verdict: &'static str,
}

pub struct Span {
    pub dates: String,
    pub counts: Counts,
    pub rate: Rate,
}

impl RatePanel {
    pub fn new(
        query: &Query<'_>,
        filter: &Filter,
        projects: &Projects,
        title: &'static str,
        by: Dimension,
    ) -> Result<Self> {
        let mut groups = query.rates(filter, by, projects)?;
        // The busiest are the ones that the reader works with.
        groups.sort_by_key(|group| std::cmp::Reverse(group.rate.calls));
        let left_out = groups.drain(MAX_ROWS.min(groups.len())..).count();
        groups.sort_by(|a, b| b.rate.rank().total_cmp(&a.rate.rank()));
        let ends = groups.iter().filter_map(|group| group.rate.reliable());
        let scale = ends.map(|(_, [_, high])| high).fold(1.0, f64::max);
        let row = |Group { name, rate, .. }: Group<Rate>| RateRow {
            label: visible(name.as_deref().unwrap_or("(unknown)")),
            calls: counted(rate.calls, "call"),
            marks: rate.reliable().map(|(rate, [low, high])| {
                [low, rate, high].map(|at| (at * 100.0 / scale).round() as u32)
            }),
            rate,
        };
        Ok(Self {
            title,
            rows: groups.into_iter().map(row).collect(),
            left_out,
        })
    }
}

impl Comparison {
    /// Of the span that was asked for, or else of the last week. None if nothing happened in either.
    pub fn new(query: &Query<'_>, filter: &Filter) -> Result<Option<Self>> {
        let millis = |time: Timestamp| time.utc().timestamp_millis();
        let end = millis(filter.until.unwrap_or_else(Timestamp::now)) + 1;
        let start = filter
            .since
            .map_or(end - USUAL_SPAN.num_milliseconds(), millis);
        let span = |start: i64, end: i64| {
            let (Some(since), Some(until)) = (
                Timestamp::from_millis(start),
                Timestamp::from_millis(end - 1),
            ) else {
                return anyhow::Ok(None);
            };
            let (counts, rate) = query.totals(&Filter {
                since: Some(since),
                until: Some(until),
                ..filter.clone()
            })?;
            Ok(Some(Span {
                dates: dates(since, until),
                counts,
                rate,
            }))
        };
        let spans = span(start, end)?
            .zip(span(2 * start - end, start)?)
            .map(<[Span; 2]>::from);
        let is_active = |span: &Span| span.rate.calls > 0 || span.counts.count > 0;
        Ok(spans
            .filter(|spans| spans.iter().any(is_active))
            .map(|spans| Self {
                verdict: match spans.each_ref().map(|span| span.rate.reliable()) {
                    [Some((_, [low, _])), Some((_, [_, high]))] if low > high => {
                        "The rate has risen."
                    }
                    [Some((_, [_, high])), Some((_, [low, _]))] if high < low => {
                        "The rate has fallen."
                    }
                    [Some(_), Some(_)] => "The intervals overlap, so any difference may be chance.",
                    _ => "There are too few calls to compare the rates.",
                },
                spans,
            }))
    }
}

/// Without the times, if the span is of whole days.
fn dates(since: Timestamp, until: Timestamp) -> String {
    let since = since.local();
    let until = until.local();
    let days = since
        .strip_suffix(" 00:00")
        .zip(until.strip_suffix(" 23:59"));
    let (start, end) = days.unwrap_or((&since, &until));
    format!("{start} to {end}")
}
