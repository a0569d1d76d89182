//! One self-contained HTML page. Its totals and charts are plain HTML, and a script lists the incidents.

mod entry;
mod opening;
mod rates;
mod timeline;

use std::collections::HashMap;
use std::io;

use anyhow::Result;
use askama::Template;
use entry::Entry;
use opening::Opening;
use rates::{Comparison, RatePanel};
use timeline::Timeline;

use crate::model::{Severity, Timestamp};
use crate::query::{Counts, Depth, Dimension, Filter, Projects, Query, Recurrence};

/// Small enough that 10,000 incidents still load at once.
const DEPTH: Depth = Depth {
    messages: 3,
    text_bytes: 500,
};
const MAX_BARS: usize = 8;

#[derive(Template)]
#[template(path = "report.html")]
pub struct Report {
    made: String,
    filters: Vec<String>,
    is_masked: bool,
    /// What could not be read, and why.
    gaps: Vec<String>,
    opening: Opening,
    comparison: Option<Comparison>,
    rates: Vec<RatePanel>,
    all: Tally,
    confirmed: usize,
    timeline: Option<Timeline>,
    breakdowns: Vec<Breakdown>,
    recurring: Vec<Recurrence>,
    /// JSON without `<`, so that no text can end its element.
    entries: String,
}

#[derive(Debug, Default, Clone, Copy)]
struct Tally {
    critical: u32,
    serious: u32,
    routine: u32,
}

struct Breakdown {
    title: &'static str,
    bars: Vec<Bar>,
    left_out: usize,
}

struct Bar {
    label: String,
    whole_label: String,
    tally: Tally,
    /// Of the longest bar.
    percent: u32,
}

impl Tally {
    fn add(&mut self, severity: Severity) {
        *match severity {
            Severity::Critical => &mut self.critical,
            Severity::Serious => &mut self.serious,
            Severity::Routine => &mut self.routine,
        } += 1;
    }

    fn total(&self) -> u32 {
        self.critical + self.serious + self.routine
    }

    fn percent_of(&self, most: u32) -> u32 {
        (f64::from(self.total()) * 100.0 / f64::from(most.max(1))).ceil() as u32
    }

    fn parts(&self) -> Vec<(Severity, u32)> {
        let parts = [
            (Severity::Critical, self.critical),
            (Severity::Serious, self.serious),
            (Severity::Routine, self.routine),
        ];
        parts.into_iter().filter(|(_, count)| *count > 0).collect()
    }
}

impl Report {
    /// `review_filter` is the filter as `air review` would take it.
    pub fn new(
        query: &Query<'_>,
        filter: &Filter,
        review_filter: &Filter,
        is_masked: bool,
    ) -> Result<Self> {
        let projects = query.projects()?;
        let completeness = query.completeness(filter)?;
        let ranks: HashMap<_, _> = query
            .review_rows(review_filter)?
            .into_iter()
            .zip(0..)
            .collect();
        let mut entries = Vec::new();
        for detail in query.details(filter, DEPTH)? {
            let detail = detail?;
            let rank = ranks.get(&detail.incident.row).copied();
            entries.push(Entry::new(detail, &projects, rank));
        }
        let timeline = Timeline::new(&entries, filter);
        let mut all = Tally::default();
        entries.iter().for_each(|entry| all.add(entry.severity));
        entries.sort_by_key(Entry::rank);
        let mut rates = Vec::new();
        for (title, by) in [
            ("Rate by agent", Dimension::Agent),
            ("Rate by model", Dimension::Model),
        ] {
            rates.push(RatePanel::new(query, filter, &projects, title, by)?);
        }
        rates.retain(|panel| !panel.rows.is_empty());
        let causes = completeness
            .gaps
            .iter()
            .filter(|gap| gap.path.is_some())
            .take(MAX_BARS);
        let gaps = completeness
            .caveats()
            .into_iter()
            .chain(causes.map(|gap| gap.sentence()));
        let mut breakdowns = Vec::new();
        for (title, by) in [
            ("By rule", Dimension::Rule),
            ("By project", Dimension::Project),
            ("By machine", Dimension::Machine),
        ] {
            let breakdown = Breakdown::new(query, filter, &projects, title, by)?;
            if breakdown.bars.len() > usize::from(by == Dimension::Machine) {
                breakdowns.push(breakdown);
            }
        }
        Ok(Self {
            made: Timestamp::now().local(),
            filters: tags(query, filter),
            is_masked,
            gaps: gaps
                .map(|sentence| crate::text::visible(&sentence))
                .collect(),
            opening: Opening::new(query, review_filter, &projects)?,
            comparison: Comparison::new(query, filter)?,
            rates,
            all,
            confirmed: entries.iter().filter(|entry| entry.is_confirmed()).count(),
            timeline,
            breakdowns,
            recurring: query
                .recurring(filter, &projects)?
                .into_iter()
                .filter(|again| again.confirmed > 0)
                .collect(),
            entries: crate::text::escape_controls(serde_json::to_string(&entries)?)
                .replace('<', "\\u003c"),
        })
    }

    pub fn count(&self) -> u32 {
        self.all.total()
    }

    pub fn write(&self, out: &mut dyn io::Write) -> io::Result<()> {
        self.write_into(out)
    }
}

/// The filter's conditions, with its times as local as all others on the page.
fn tags(query: &Query<'_>, filter: &Filter) -> Vec<String> {
    let times = [("since", filter.since), ("until", filter.until)];
    let times = times
        .into_iter()
        .filter_map(|(name, time)| Some((name, vec![time?.local()])));
    let others = Filter {
        since: None,
        until: None,
        ..filter.clone()
    }
    .conditions();
    let tag =
        |(name, values): (&str, Vec<String>)| query.mask(&format!("{name}: {}", values.join(", ")));
    times.chain(others).map(tag).collect()
}

impl Breakdown {
    fn new(
        query: &Query<'_>,
        filter: &Filter,
        projects: &Projects,
        title: &'static str,
        by: Dimension,
    ) -> Result<Self> {
        let groups = query.groups(filter, by, projects)?;
        let most = groups.first().map_or(0, |group| group.counts.count);
        let bars = groups.iter().take(MAX_BARS).map(|group| {
            let whole_label = crate::text::visible(group.key.as_deref().unwrap_or("(unknown)"));
            let Counts {
                count,
                critical,
                serious,
                ..
            } = group.counts;
            let tally = Tally {
                critical,
                serious,
                routine: count - critical - serious,
            };
            Bar {
                label: crate::text::visible(group.name.as_deref().unwrap_or("(unknown)")),
                whole_label,
                tally,
                percent: tally.percent_of(most),
            }
        });
        Ok(Self {
            title,
            bars: bars.collect(),
            left_out: groups.len().saturating_sub(MAX_BARS),
        })
    }
}
