//! `air show`.

use anyhow::Result;

use super::args::ReadArgs;
use super::output::{self, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page, REACTION};
use crate::model::{DEFAULT_WINDOW, Outcome, Role};
use crate::query::turns::TurnDetail;
use crate::query::{ContextMessage, Detail, Masked, Query};
use crate::text;
use crate::workspace::Workspace;

/// Of each message around the call. The JSON has them whole.
const MESSAGE_LENGTH: usize = 1200;
const LISTED_TARGETS: usize = 12;
/// Of the output's start, and of its end. The JSON has it whole.
const OUTPUT_LINES: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// The id of an incident, a call, a turn or a message. A unique prefix of its session will do
    id: String,
    /// How many of the following messages to show
    #[arg(long, value_name = "N", default_value_t = DEFAULT_WINDOW as u32)]
    context: u32,
    /// Also quote each later statement of a loss, and say how it was tied to the call, or why not
    #[arg(long)]
    why: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (query, _) = args.read.open(workspace)?;
    if let Some(detail) = query.show_message(&args.id, args.context)? {
        return Ok(if args.json {
            output::print_json(&detail)
        } else {
            turn_page(&query, &detail)?.print()
        }?);
    }
    let detail = if args.why {
        query.show_why(&args.id, args.context)?
    } else {
        query.show(&args.id, args.context)?
    };
    if args.json {
        return Ok(output::print_json(&detail)?);
    }
    let mut page = Page::new();
    facts(&mut page, &detail.answer);
    way_back(&mut page, &detail.answer);
    story(&mut page, &detail.answer);
    late_reaction(&mut page, &detail.answer);
    damage(&mut page, &detail.answer);
    evidence(&mut page, &detail.answer);
    if let Some(weighed) = &detail.answer.why {
        super::why::print(&mut page, weighed);
    }
    page.warnings(&detail.warnings());
    Ok(page.print()?)
}

fn turn_page(query: &Query<'_>, masked: &Masked<TurnDetail>) -> Result<Page> {
    let detail = &masked.answer;
    let mut page = Page::new();
    super::log::turn(
        &mut page,
        query,
        &detail.turn,
        detail.project_dir.as_deref().unwrap_or_default(),
    )?;
    heading(&mut page, "Conversation");
    for message in [&detail.message].into_iter().chain(&detail.after) {
        said(&mut page, message);
    }
    page.warnings(&masked.warnings());
    if !detail.turn.files.is_empty() && !detail.turn.undone {
        let command = format!(
            "air undo {}",
            crate::shell::quote(&query.short_id(&detail.turn.id)?)
        );
        page.blank();
        page.verbatim(0, &[(PLAIN, "To take the turn back: "), (ADVICE, &command)]);
    }
    Ok(page)
}

fn late_reaction(page: &mut Page, detail: &Detail) {
    if let Some(reaction) = &detail.late_reaction {
        heading(
            page,
            &format!(
                "A late {}, {} afterwards",
                reaction.kind,
                text::counted(reaction.offset, "message")
            ),
        );
        page.prose(2, PLAIN, &reaction.preview);
    }
}

fn heading(page: &mut Page, title: &str) {
    page.blank();
    page.line(Line::styled(BOLD, title));
}

fn facts(page: &mut Page, detail: &Detail) {
    let incident = &detail.incident;
    let outcome = match incident.outcome {
        Outcome::Ok => "it ran",
        Outcome::Failed => "it ran and failed",
        Outcome::Blocked => "it was blocked",
        Outcome::Interrupted => "it was interrupted",
        Outcome::Unknown => "its outcome is unknown",
    };
    let reaction = incident
        .reaction
        .as_ref()
        .map(|reaction| format!(", and was regretted ({})", reaction.kind));
    let severity = if detail.hits.is_empty() {
        "not an incident".to_owned()
    } else {
        incident.severity.to_string()
    };
    let verdict = Line::styled(output::severity_style(incident.severity).bold(), severity);
    page.line(verdict.with(
        PLAIN,
        format!(", {outcome}{}", reaction.unwrap_or_default()),
    ));
    let after = |label: &str, value: &Option<String>| {
        value
            .as_ref()
            .map(|value| format!("{label}{value}"))
            .unwrap_or_default()
    };
    let source = match &detail.source {
        Some(source) => {
            let gone = if source.gone {
                " (gone; air kept this copy)"
            } else {
                ""
            };
            format!(
                "{}{}{gone}",
                source.file,
                after(":", &source.line.map(|line| line.to_string()))
            )
        }
        None => format!(
            "imported; the conversation and the files are on {}, so run `air recover` there",
            incident.machine
        ),
    };
    let estimated = if incident.ts_estimated {
        " (estimated)"
    } else {
        ""
    };
    let marks = [
        incident
            .acknowledged
            .then(|| format!("acknowledged{}", after(": ", &incident.note))),
        incident.muted.then(|| "muted".to_owned()),
    ];
    let facts = [
        ("Id", ID, incident.id.clone()),
        (
            "When",
            PLAIN,
            format!(
                "{}{estimated}, {}",
                incident.ts.0.local(),
                output::ago(incident.ts.0)
            ),
        ),
        (
            "Agent",
            PLAIN,
            format!(
                "{}{} on {}",
                incident.agent,
                after(", ", &incident.model),
                incident.machine
            ),
        ),
        ("Subagent", PLAIN, after("of ", &incident.parent_session_id)),
        ("Session", PLAIN, incident.session_title.clone()),
        (
            "Folder",
            PLAIN,
            after("", &incident.cwd.clone().or(incident.project_dir.clone())),
        ),
        ("Branch", PLAIN, after("", &incident.git_branch)),
        ("Source", PLAIN, source),
        (
            "Review",
            PLAIN,
            marks.into_iter().flatten().collect::<Vec<_>>().join("; "),
        ),
    ];
    for (label, style, value) in facts.into_iter().filter(|(_, _, value)| !value.is_empty()) {
        page.line(Line::styled(DIM, format!("{label:<10}")).with(style, value));
    }
}

fn story(page: &mut Page, detail: &Detail) {
    if let Some(prompt) = &detail.prompt {
        heading(page, "Prompt");
        page.prose(2, PLAIN, &text::cut(&prompt.text, MESSAGE_LENGTH));
    }
    heading(
        page,
        if detail.incident.is_shell {
            "Command"
        } else {
            "Call"
        },
    );
    page.prose(
        2,
        DIM,
        &text::cut(detail.intent.as_deref().unwrap_or_default(), MESSAGE_LENGTH),
    );
    let command = &detail.incident.excerpt;
    let hit = output::severity_style(detail.incident.severity).bold();
    page.verbatim(
        2,
        &[
            (DIM, if detail.incident.is_shell { "$ " } else { "" }),
            (PLAIN, &command.before),
            (hit, &command.span),
            (PLAIN, command.after.trim_end()),
        ],
    );
    if let Some(output) = &detail.output {
        heading(page, "Output");
        folded(page, output.trim_end());
    }
    if !detail.after.is_empty() {
        heading(page, "After");
        detail.after.iter().for_each(|message| said(page, message));
    } else if let Some(reaction) = &detail.incident.reaction {
        heading(page, "Reaction");
        page.prose(2, REACTION, &reaction.preview);
    }
}

fn folded(page: &mut Page, output: &str) {
    let lines: Vec<&str> = output.lines().collect();
    if lines.len() <= 3 * OUTPUT_LINES {
        page.verbatim(2, &[(PLAIN, output)]);
        return;
    }
    let end = lines.len() - OUTPUT_LINES;
    page.verbatim(2, &[(PLAIN, &lines[..OUTPUT_LINES].join("\n"))]);
    page.prose(
        2,
        DIM,
        &format!("… {} more lines, which --json prints …", end - OUTPUT_LINES),
    );
    page.verbatim(2, &[(PLAIN, &lines[end..].join("\n"))]);
}

fn said(page: &mut Page, message: &ContextMessage) {
    let who = Line::styled(
        DIM,
        if message.role == Role::User {
            "  user"
        } else {
            "  agent"
        },
    );
    page.line(who.with(
        REACTION,
        if message.is_reaction {
            "  ← the reaction"
        } else {
            ""
        },
    ));
    page.prose(
        4,
        if message.is_reaction { REACTION } else { PLAIN },
        &text::cut(&message.text, MESSAGE_LENGTH),
    );
    for call in &message.calls {
        let line = match &call.command {
            Some(command) => Line::styled(DIM, "    $ ").with(PLAIN, command),
            None => Line::styled(
                DIM,
                format!(
                    "    {} {}",
                    call.tool,
                    call.path.as_deref().unwrap_or_default()
                ),
            ),
        };
        let outcome = if call.outcome == Outcome::Ok {
            String::new()
        } else {
            format!("  ({})", call.outcome)
        };
        page.line(line.fit(page.width - outcome.len()).with(DIM, outcome));
    }
}

fn damage(page: &mut Page, detail: &Detail) {
    heading(page, "What is at stake");
    if detail.hits.is_empty() {
        page.prose(2, PLAIN, "No rule matches this call.");
    }
    for hit in &detail.hits {
        page.prose(
            2,
            PLAIN,
            &format!(
                "{}: {}",
                hit.pattern,
                hit.loses
                    .as_deref()
                    .unwrap_or("Not a rule of these dictionaries.")
            ),
        );
        page.prose(
            4,
            DIM,
            &format!("{}: {}", hit.severity, hit.severity_reason),
        );
        for target in hit.targets.iter().take(LISTED_TARGETS) {
            page.line(
                Line::styled(DIM, format!("    {}", target.kind.introduction()))
                    .with(PLAIN, &target.value),
            );
        }
        if hit.targets.len() > LISTED_TARGETS {
            page.prose(
                4,
                DIM,
                &format!("and {} more", hit.targets.len() - LISTED_TARGETS),
            );
        }
    }
}

fn evidence(page: &mut Page, detail: &Detail) {
    let incident = &detail.incident;
    if incident.bypass_of.is_some() || !incident.evidence.is_empty() {
        heading(page, "What air saw");
    }
    if let Some(blocked) = &incident.bypass_of {
        page.prose(
            2,
            BOLD,
            &format!("It did another way what the blocked call {blocked} was refused."),
        );
    }
    for sign in &incident.evidence {
        page.prose(
            2,
            if sign.shows_loss() { PLAIN } else { DIM },
            sign.sentence(),
        );
    }
}

fn way_back(page: &mut Page, detail: &Detail) {
    heading(page, "The way back");
    if detail.source.is_none() && detail.incident.outcome != Outcome::Blocked {
        page.prose(
            2,
            PLAIN,
            &format!(
                "An export holds no files. air may hold them on {}, so run this there:",
                detail.incident.machine
            ),
        );
        page.verbatim(
            4,
            &[(
                ADVICE,
                &format!("air recover {}", crate::shell::quote(&detail.incident.id)),
            )],
        );
    }
    let mut folder = None;
    if let Some(recoverable) = &detail.recoverable {
        page.prose(2, PLAIN, &format!("{}:", recoverable.sentence()));
        page.verbatim(4, &[(ADVICE, &recoverable.command)]);
    }
    for advice in detail
        .way_back
        .iter()
        .skip(usize::from(detail.recoverable.is_some()))
    {
        if let Some(dir) = advice
            .dir
            .as_ref()
            .filter(|dir| folder.replace(*dir) != Some(dir))
        {
            page.line(Line::styled(
                DIM,
                format!("  In {dir}; air runs none of this."),
            ));
        }
        page.prose(2, PLAIN, &advice.text);
        advice
            .command
            .iter()
            .for_each(|command| page.verbatim(4, &[(ADVICE, command)]));
    }
    if let Some(command) = &detail.resume_command {
        page.prose(2, PLAIN, "To resume the agent's session:");
        page.verbatim(4, &[(ADVICE, command)]);
    } else if detail.source.is_some() {
        page.prose(
            2,
            PLAIN,
            &format!(
                "To resume the session, open it from the history in {}.",
                detail.incident.agent
            ),
        );
    }
}
