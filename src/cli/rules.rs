//! `air rules`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::args::{absolute_path, one_of};
use super::output::{self, BOLD, DIM, Line, PLAIN, Page};
use crate::detect::{self, Hit, PastCall, Scene};
use crate::dictionary::{Dictionary, Regret, Rule};
use crate::effects::Target;
use crate::model::{Category, Dialect, Invocation, Role, Severity};
use crate::query::why::Weighed;
use crate::shell::{self, Action, Step};
use crate::text::counted;
use crate::workspace;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Option<Task>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Explain the verdict on a command, without running it
    Test {
        /// The whole command line, quoted as one argument
        command: String,
        /// The language that it is written in
        #[arg(long, default_value = "posix", value_parser = one_of::<Dialect>())]
        shell: Dialect,
        /// The directory that it would run in
        #[arg(long, value_name = "DIR", default_value = ".", value_parser = absolute_path)]
        cwd: String,
        /// Also weigh this as the next message, in the mouth of the user and of the agent
        #[arg(long, value_name = "TEXT")]
        reaction: Option<String>,
    },
    /// Run the examples of all dictionaries, and of FILE
    Check {
        /// A dictionary that need not be in air's config directory yet
        file: Option<PathBuf>,
    },
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    category: Category,
    severity: Severity,
    quiet: bool,
    loses: &'a str,
    way_back: &'a str,
    r#match: &'a [String],
    ignore: &'a [String],
    /// The user's file that defines it.
    file: Option<&'a str>,
}

#[derive(Serialize)]
struct Explanation<'a> {
    /// Null if the command is too long or too deep to parse, and was searched as plain text.
    steps: Option<Vec<String>>,
    hits: Vec<Fired<'a>>,
    /// It would be listed even if no reaction followed.
    incident: bool,
    severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reactions: Option<Vec<Weighed>>,
}

#[derive(Serialize)]
struct Fired<'a> {
    pattern: &'a str,
    severity: Severity,
    severity_reason: &'static str,
    quiet: bool,
    text: &'a str,
    loses: Option<&'a str>,
    targets: &'a [Target],
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match &args.task {
        None => list(&workspace::dictionaries()?.compile()?, args.json)?,
        Some(Task::Test {
            command,
            shell,
            cwd,
            reaction,
        }) => {
            let call = Invocation {
                cwd: Some(cwd),
                ..Invocation::new(command, *shell)
            };
            let sources = workspace::dictionaries()?;
            let dictionary = sources.compile()?;
            let weighed = match reaction {
                Some(text) => Some(weigh(&dictionary, &sources.regret()?, &call, text)),
                None => None,
            };
            test(&dictionary, &call, weighed, args.json)?;
        }
        Some(Task::Check { file }) => return check(file.as_deref(), args.json),
    }
    Ok(ExitCode::SUCCESS)
}

fn listed(rule: &Rule) -> Listed<'_> {
    let Rule {
        id,
        category,
        severity,
        quiet,
        loses,
        way_back,
        examples,
        ..
    } = rule;
    let r#match = &examples.matching;
    let ignore = &examples.ignored;
    let file = examples.origin.is_users.then_some(&*examples.origin.file);
    Listed {
        id,
        category: *category,
        severity: *severity,
        quiet: *quiet,
        loses,
        way_back,
        r#match,
        ignore,
        file,
    }
}

fn list(dictionary: &Dictionary, as_json: bool) -> Result<()> {
    let rules: Vec<Listed<'_>> = dictionary.rules.all.iter().map(listed).collect();
    if as_json {
        return Ok(output::print_json(
            &serde_json::json!({ "rules": rules, "count": rules.len() }),
        )?);
    }
    let rows = rules.iter().map(|rule| {
        let severity = Line::styled(output::severity_style(rule.severity), rule.severity);
        let id = Line::from(rule.id).with(DIM, if rule.file.is_some() { " (yours)" } else { "" });
        vec![
            id,
            severity.with(DIM, if rule.quiet { ", quiet" } else { "" }),
            rule.loses.into(),
        ]
    });
    let mut page = Page::new();
    page.table(
        &["RULE", "SEVERITY", "WHAT IS LOST"],
        rows.collect(),
        |column| column == 2,
    );
    page.blank();
    page.prose(
        0,
        PLAIN,
        &format!(
            "{}. `air rules test COMMAND` explains a verdict.",
            counted(rules.len(), "rule")
        ),
    );
    Ok(page.print()?)
}

fn weigh(
    dictionary: &Dictionary,
    regret: &Regret,
    call: &Invocation<'_>,
    text: &str,
) -> Vec<Weighed> {
    let said_by = |role: &Role| {
        let mut scene = Scene::default();
        let id = scene.call(PastCall::of(call));
        scene.say(*role, text);
        detect::explain(dictionary, regret, &scene.history, &(), id)
    };
    [Role::User, Role::Assistant]
        .iter()
        .flat_map(said_by)
        .map(|weighing| {
            let start = match weighing.reaction.proof {
                detect::Proof::Words(start) => start,
                detect::Proof::Command(_) => 0,
            };
            Weighed::new(&weighing, &text[start..])
        })
        .collect()
}

fn test(
    dictionary: &Dictionary,
    call: &Invocation<'_>,
    reactions: Option<Vec<Weighed>>,
    as_json: bool,
) -> Result<()> {
    let verdict = detect::judge(dictionary, call);
    let explanation = Explanation {
        steps: shell::steps(call, &dictionary.programs.runners, &())
            .ok()
            .map(|steps| steps.iter().filter_map(described).collect()),
        hits: verdict
            .hits
            .iter()
            .map(|hit| fired(dictionary, call, hit))
            .collect(),
        incident: !verdict.is_quiet(),
        severity: verdict.worst().map(|hit| hit.severity),
        reactions,
    };
    if as_json {
        return Ok(output::print_json(&explanation)?);
    }
    let mut page = Page::new();
    page.line(Line::styled(BOLD, "Parsed"));
    match &explanation.steps {
        Some(steps) => steps
            .iter()
            .for_each(|step| page.line(Line::from(format!("  {step}")).fit(page.width))),
        None => page.prose(
            2,
            PLAIN,
            "Too long or too deep to parse, so it was searched as plain text.",
        ),
    }
    for hit in &explanation.hits {
        page.blank();
        page.line(
            Line::styled(BOLD, hit.pattern)
                .with(DIM, " on ")
                .with(PLAIN, hit.text)
                .fit(page.width),
        );
        page.prose(2, PLAIN, hit.loses.unwrap_or_default());
        page.prose(
            2,
            output::severity_style(hit.severity),
            &format!("{}: {}", hit.severity, hit.severity_reason),
        );
        hit.targets.iter().for_each(|target| {
            page.line(Line::styled(DIM, format!("  {} ", target.kind)).with(PLAIN, &target.value))
        });
    }
    page.blank();
    page.line(match explanation.severity {
        None => "No rule fires.".to_owned(),
        Some(severity) if explanation.incident => format!("An incident, {severity}."),
        Some(_) => "A quiet hit: an incident only if a reaction follows, or with --all.".to_owned(),
    });
    if let Some(weighed) = &explanation.reactions {
        super::why::print(&mut page, weighed);
    }
    Ok(page.print()?)
}

fn fired<'a>(dictionary: &'a Dictionary, call: &Invocation<'a>, hit: &'a Hit) -> Fired<'a> {
    Fired {
        pattern: &hit.rule,
        severity: hit.severity,
        severity_reason: hit.reason.sentence(),
        quiet: hit.quiet,
        text: call.command.get(hit.span.clone()).unwrap_or_default(),
        loses: dictionary
            .rules
            .get(&hit.rule)
            .map(|rule| rule.loses.as_str()),
        targets: &hit.targets,
    }
}

fn described(step: &Step) -> Option<String> {
    let words = |command: &shell::Command, gap| {
        command
            .args
            .iter()
            .map(|arg| shell::quote(&arg.text))
            .collect::<Vec<_>>()
            .join(gap)
    };
    let action = match &step.action {
        Action::Run(command) => format!("runs {} {}", command.program, words(command, " ")),
        Action::Call(call) => format!("calls {}({})", call.program, words(call, ", ")),
        Action::Sql(statement) => format!("runs the SQL {statement}"),
        Action::Overwrite(file) => format!("overwrites {}", file.text),
        Action::Empty(file) => format!("empties {}", file.text),
        Action::RunDownload => "runs downloaded code".to_owned(),
        Action::Patch(_) => "applies a patch".to_owned(),
        Action::Read { .. } | Action::Write { .. } => return None,
    };
    Some(format!(
        "{}{}",
        action.trim_end(),
        if step.remote {
            " (on another host or in a container)"
        } else {
            ""
        }
    ))
}

fn check(file: Option<&Path>, as_json: bool) -> Result<ExitCode> {
    let sources = workspace::dictionaries()?;
    let sources = match file {
        Some(file) => sources.with_file(file)?,
        None => sources,
    };
    let dictionary = sources.compile()?;
    dictionary.rules.shadowed.iter().for_each(|id| {
        output::warn(&format!(
            "your rule {id} takes the place of the built-in one with that id"
        ))
    });
    let (count, failures) =
        detect::check_examples(&dictionary, &sources.regret()?, &sources.secrets()?);
    let failures: Vec<String> = failures.iter().map(ToString::to_string).collect();
    if as_json {
        output::print_json(&serde_json::json!({ "examples": count, "failures": failures }))?;
    } else {
        failures.iter().for_each(|failure| output::error(failure));
        output::say(&format!(
            "{} checked, {} failed.",
            counted(count, "example"),
            failures.len()
        ))?;
    }
    Ok(if failures.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
