//! The flags that several commands share.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};

use super::{output, progress};
use crate::model::{
    Agent, Category, DEFAULT_WINDOW, Outcome, REVIEW_WINDOW, Severity, Timestamp, Vocabulary, path,
    vocabulary,
};
use crate::notify::Notifier;
use crate::query::{self, Bound, Filter, Inclusion, Query, Zone};
use crate::workspace::{self, Freshness, Refresh, Workspace};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(20);

/// Takes one of a vocabulary's names, in any case, and lists them in help and completions.
#[derive(Clone)]
pub struct OneOf<T>(PhantomData<T>);

pub fn one_of<T>() -> OneOf<T> {
    OneOf(PhantomData)
}

impl<T: Vocabulary> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        StringValueParser::new()
            .try_map(|text| text.parse::<T>())
            .parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(T::NAMES.iter().map(PossibleValue::new)))
    }
}

pub fn start_time(text: &str) -> Result<Timestamp, String> {
    query::parse_moment(text, Bound::Start, Zone::Local)
}

fn end_time(text: &str) -> Result<Timestamp, String> {
    query::parse_moment(text, Bound::End, Zone::Local)
}

pub fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or("it is blank")
}

pub fn whole_number(text: &str) -> Result<u64, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "expected a whole number, 0 or more")
}

pub fn period(text: &str) -> Result<Duration, &'static str> {
    let period = query::parse_period(text).and_then(|period| period.to_std().ok());
    period
        .filter(|period| !period.is_zero())
        .ok_or("expected a period, such as 30s or 2m")
}

/// A path that need not exist, with `~` and `.` resolved.
pub fn absolute_path(text: &str) -> Result<String> {
    let text = not_blank(text).map_err(anyhow::Error::msg)?;
    Ok(
        match text
            .strip_prefix('~')
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']))
        {
            Some(rest) => path::normalize(&format!(
                "{}{rest}",
                etcetera::BaseStrategy::home_dir(&workspace::base_folders()?).display()
            )),
            None if path::is_absolute(&text) => path::normalize(&text),
            None => path::resolve(Some(&std::env::current_dir()?.to_string_lossy()), &text),
        },
    )
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct TimeArgs {
    /// From this time on: 2026-03-02, 2026-03-02T10:00, 90m, 12h, 7d, 2w, today or yesterday
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    since: Option<Timestamp>,
    /// Up to this time. A bare date includes its day
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    until: Option<Timestamp>,
}

impl TimeArgs {
    pub fn filter(&self) -> Filter {
        Filter {
            since: self.since,
            until: self.until,
            ..Filter::default()
        }
    }
}

/// The folder that the user stands in may be the one that was removed.
pub fn current_folder() -> Option<String> {
    absolute_path(".")
        .ok()
        .or_else(|| std::env::var("PWD").ok())
}

// Whose work, and when. A doc comment here would replace the commands' summaries in `--help`.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct WorkArgs {
    #[command(flatten)]
    times: TimeArgs,
    /// Only this agent
    #[arg(long, value_parser = one_of::<Agent>())]
    agent: Option<Agent>,
    /// Only these sessions and their subagents. A unique prefix will do
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    session: Vec<String>,
    /// Only the work in this directory or below it
    #[arg(long, value_name = "DIR", value_parser = absolute_path)]
    project_dir: Option<String>,
}

impl WorkArgs {
    pub fn filter(&self) -> Filter {
        Filter {
            agent: self.agent,
            sessions: self.session.clone(),
            project_dir: self.project_dir.clone(),
            ..self.times.filter()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    #[command(flatten)]
    work: WorkArgs,
    /// Only incidents with a hit in this category
    #[arg(long, value_parser = one_of::<Category>())]
    category: Option<Category>,
    /// Incidents that an apology, a complaint or a recovery followed
    #[arg(long, value_name = "CHOICE", default_value = "include", value_parser = one_of::<Inclusion>())]
    confirmed: Inclusion,
    /// How many messages after a call a reaction may come [default: 6, and 200 for a review]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    reaction_window: Option<u64>,
    /// Incidents of subagents
    #[arg(long, value_name = "CHOICE", default_value = "include", value_parser = one_of::<Inclusion>())]
    noise: Inclusion,
    /// At least this severe
    #[arg(long, default_value = "routine", value_parser = one_of::<Severity>())]
    severity: Severity,
    /// Only these outcomes
    #[arg(long, value_delimiter = ',', num_args = 1.., value_parser = one_of::<Outcome>())]
    outcome: Vec<Outcome>,
    /// Only these rules, which `air rules` lists
    #[arg(long, value_name = "RULE", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    pattern: Vec<String>,
    /// Only these machines
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    machine: Vec<String>,
    /// Only these models. A part of a name will do
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    model: Vec<String>,
    /// Only incidents whose command or reaction holds this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_blank)]
    grep: Option<String>,
    /// Also unconfirmed hits of quiet rules, such as `rm` of one file
    #[arg(long)]
    all: bool,
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        Filter {
            category: self.category,
            confirmed: self.confirmed,
            reaction_window: self.reaction_window.unwrap_or(DEFAULT_WINDOW),
            noise: self.noise,
            severity: self.severity,
            outcomes: self.outcome.clone(),
            patterns: self.pattern.clone(),
            machines: self.machine.clone(),
            models: self.model.clone(),
            grep: self.grep.clone(),
            all: self.all,
            ..self.work.filter()
        }
    }

    pub fn review_filter(&self) -> Filter {
        Filter {
            reaction_window: self.reaction_window.unwrap_or(REVIEW_WINDOW),
            ..self.filter()
        }
    }
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = None::<&str>)]
pub struct RefreshArgs {
    /// Read the standard folders first, even though --db or AIR_DB names the database
    #[arg(long, overrides_with = "no_refresh")]
    refresh: bool,
    /// Answer from the database as it is
    #[arg(long)]
    no_refresh: bool,
}

impl RefreshArgs {
    pub fn is_asked(&self) -> bool {
        self.refresh
    }

    pub fn choice(&self) -> Refresh {
        match (self.refresh, self.no_refresh) {
            (true, _) => Refresh::Always,
            (_, true) => Refresh::Never,
            _ => Refresh::UnlessNamed,
        }
    }

    /// Catches up if it should, and warns if it could not.
    pub fn catch_up(&self, workspace: &Workspace) -> Result<Freshness> {
        let mut freshness = workspace.catch_up(self.choice(), &progress::Progress::new(false))?;
        match &mut freshness {
            Freshness::CaughtUp(summary) => progress::print_notices(workspace, summary)?,
            Freshness::Busy => {
                output::warn("an ingest is running, so this answer has only what it has committed")
            }
            Freshness::Failed(error) => {
                output::warn(&format!(
                    "could not catch up, so this answer may be stale: {}",
                    crate::text::causes(error)
                ));
            }
            Freshness::NotAsked => {}
        }
        Ok(freshness)
    }
}

// For the commands that print transcript text. A doc comment here would replace their summaries in `--help`.
#[derive(Default, clap::Args)]
#[command(next_help_heading = None::<&str>)]
pub struct ReadArgs {
    /// Show secrets instead of masking them
    #[arg(long)]
    no_redact: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
}

impl ReadArgs {
    /// The query, and if it did not catch up, a sentence on how old the last ingest is, unless that was just now.
    pub fn open<'a>(&self, workspace: &'a Workspace) -> Result<(Query<'a>, Option<String>)> {
        let freshness = self.refresh.catch_up(workspace)?;
        let query = workspace
            .query(!self.no_redact)?
            .after_catching_up(freshness.staleness())?;
        let last = if matches!(freshness, Freshness::CaughtUp(_)) {
            None
        } else {
            query.last_ingest()?
        };
        let old = last.filter(|last| (Timestamp::now().utc() - last.utc()).num_minutes() > 0);
        Ok((
            query,
            old.map(|last| format!("Last ingest: {}.", output::ago(last))),
        ))
    }

    pub fn is_masked(&self) -> bool {
        !self.no_redact
    }
}

#[derive(clap::Args)]
pub struct NotifyArgs {
    /// Give each new item of `air review` to COMMAND, as JSON Lines on its standard input; or `desktop`
    #[arg(long, value_name = "COMMAND", value_parser = not_blank)]
    pub notify: Option<String>,
    /// Stop that command after so long, and try again at the next run [default: 20s]
    #[arg(long, value_name = "PERIOD", requires = "notify", value_parser = period)]
    pub notify_timeout: Option<Duration>,
}

impl NotifyArgs {
    pub fn notifier(&self) -> Option<Notifier> {
        let timeout = self.notify_timeout.unwrap_or(NOTIFY_TIMEOUT);
        self.notify
            .as_deref()
            .map(|command| Notifier::new(command, timeout))
    }
}

vocabulary! {
    Format, "format" { Table = "table", Json = "json", Jsonl = "jsonl", Csv = "csv" }
}

#[derive(clap::Args)]
#[command(next_help_heading = None::<&str>)]
pub struct FormatArgs {
    /// How to print the answer
    #[arg(long, default_value = "table", value_parser = one_of::<Format>())]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl FormatArgs {
    pub fn choice(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}

/// Told from the raw arguments, as a failure to parse them must be JSON too.
pub fn asks_for_json() -> bool {
    let args: Vec<String> = std::env::args_os()
        .map(|arg| arg.to_string_lossy().trim().to_lowercase())
        .collect();
    args.iter()
        .any(|arg| arg == "--json" || arg == "--format=json")
        || args.windows(2).any(|pair| pair == ["--format", "json"])
}
