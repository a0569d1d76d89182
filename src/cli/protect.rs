//! `air protect`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::output::{self, BOLD, DIM, Line, PLAIN, Page};
use crate::model::NotFound;
use crate::protect::{self, Action, AgentStatus, Change, HOSTS, Host, Registrar, Status};
use crate::text::counted;
use crate::workspace;

#[derive(clap::Args)]
#[command(
    after_help = "The hook never blocks or changes a call. `air recover` gives back what it saved."
)]
pub struct Args {
    #[command(subcommand)]
    task: Option<Task>,
    /// Only these: claude, codex, gemini, opencode, pi, qwen or copilot [default: each that is present]
    #[arg(long, global = true, value_name = "AGENT", value_delimiter = ',', value_parser = Host::named)]
    agent: Vec<&'static Host>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Register the hook in each agent's settings
    Install,
    /// Take the hook out again. The snapshots stay until they expire
    Remove,
    /// Show where the hook is registered, what it has saved, and what it left out
    Status,
}

pub fn run(named: Option<&Path>, args: &Args) -> Result<ExitCode> {
    let named = named
        .map(Path::to_owned)
        .or_else(|| workspace::variable("AIR_DB"));
    let registrar = Registrar::new(named.as_deref())?;
    let is_named = |host: &&Host| args.agent.iter().any(|named| named.agent == host.agent);
    let mut hosts: Vec<&Host> = HOSTS
        .iter()
        .filter(|host| args.agent.is_empty() || is_named(host))
        .collect();
    let (changes, is_install) = match args.task {
        Some(Task::Install) => {
            hosts.retain(|host| is_named(host) || host.is_present());
            if hosts.is_empty() {
                bail!(NotFound(
                    "no agent that can run the hook has a folder here; name one with --agent"
                        .to_owned()
                ));
            }
            (
                hosts
                    .iter()
                    .map(|host| registrar.install(host))
                    .collect::<Result<Vec<_>>>()?,
                true,
            )
        }
        Some(Task::Remove) => (
            hosts
                .iter()
                .map(|host| registrar.remove(host))
                .collect::<Result<_>>()?,
            false,
        ),
        Some(Task::Status) | None => {
            let status = protect::status(
                &registrar,
                &hosts,
                &protect::hook::folder(named.as_deref())?,
            )?;
            if args.json {
                output::print_json(&status)
            } else {
                status_page(&status, &hosts, !args.agent.is_empty()).print()
            }?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    if args.json {
        output::print_json(&serde_json::json!({ "agents": changes }))?;
    } else if !is_install
        && changes
            .iter()
            .all(|change| change.action == Action::Unchanged)
    {
        output::say("No hook was installed.")?;
    }
    for (host, change) in hosts.iter().zip(&changes) {
        match &change.error {
            Some(cause) => output::error(&format!(
                "{}: left {} unchanged: {cause}",
                host.title,
                change.file.display()
            )),
            None if args.json => {}
            None => tell(host, change, is_install)?,
        }
    }
    Ok(ExitCode::from(u8::from(
        changes.iter().any(|change| change.error.is_some()),
    )))
}

fn tell(host: &Host, change: &Change, is_install: bool) -> Result<()> {
    let deed = match change.action {
        Action::Installed => "added the hook to",
        Action::Updated => "updated the hook in",
        Action::Removed => "removed the hook from",
        Action::Unchanged if is_install => "the hook is already in",
        Action::Unchanged | Action::Failed => return Ok(()),
    };
    output::say(&format!("{}: {deed} {}", host.title, change.file.display()))?;
    Ok(change
        .next_step
        .map_or(Ok(()), |step| output::say(&format!("  {step}")))?)
}

fn status_page(status: &Status, hosts: &[&Host], shows_absent: bool) -> Page {
    let mut page = Page::new();
    let mut absent = Vec::new();
    for (host, agent) in hosts.iter().zip(&status.agents) {
        if shows_absent || agent.present || agent.last_fired_at.is_some() {
            agent_lines(&mut page, host, agent);
            page.blank();
        } else {
            absent.push(host.title);
        }
    }
    if !absent.is_empty() {
        page.prose(0, DIM, &format!("Not found: {}.", absent.join(", ")));
    }
    if let Some(failure) = &status.last_failure {
        page.prose(
            0,
            PLAIN,
            &format!(
                "A hook failed {}: {}",
                output::ago(failure.failed_at),
                failure.error
            ),
        );
    }
    page.line(Line::styled(
        PLAIN,
        format!(
            "{}, {}, in {}",
            counted(status.snapshots, "snapshot"),
            output::size(status.bytes),
            status.folder.display()
        ),
    ));
    if status.unreadable > 0 {
        page.prose(
            0,
            PLAIN,
            &format!(
                "Cannot read {}: damaged, or written by a newer air.",
                counted(status.unreadable, "snapshot")
            ),
        );
    }
    let limits = format!(
        "They are kept for {} days, and up to {} GiB. No hook runs before a command that you type yourself.",
        status.kept_days,
        status.kept_bytes >> 30
    );
    page.prose(0, DIM, &limits);
    page
}

fn agent_lines(page: &mut Page, host: &Host, agent: &AgentStatus) {
    let state = match (agent.installed, &agent.error) {
        (true, _) => format!("installed in {}", agent.file.display()),
        (false, Some(_)) => format!("cannot use {}", agent.file.display()),
        (false, None) => format!(
            "not installed; run `air protect install --agent {}`",
            agent.agent
        ),
    };
    page.line(Line::styled(BOLD, host.title).with(PLAIN, format!(": {state}")));
    let mut facts = Vec::from_iter(
        agent
            .error
            .iter()
            .map(|problem| format!("Problem: {problem}.")),
    );
    match agent.last_fired_at {
        Some(time) => facts.push(format!(
            "Last fired {}. Kept: {} in {}, {}.",
            output::ago(time),
            counted(agent.files, "file"),
            counted(agent.snapshots, "snapshot"),
            output::size(agent.bytes)
        )),
        None if agent.installed => facts.push(format!(
            "It has never fired. {}",
            host.next_step.unwrap_or_default()
        )),
        None => {}
    }
    facts.extend(agent.last_failure.iter().map(|failure| {
        format!(
            "Last failed {}: {}",
            output::ago(failure.failed_at),
            failure.error
        )
    }));
    facts.extend(agent.omissions.iter().map(|group| {
        format!(
            "Left out: {}, such as {}, as {}.",
            counted(group.count, "path"),
            group.example,
            group.reason
        )
    }));
    facts.iter().for_each(|fact| page.prose(2, PLAIN, fact));
    if agent.installed {
        for gap in agent.gaps.iter() {
            page.prose(2, DIM, gap);
        }
    }
}
