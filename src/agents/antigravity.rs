//! Google Antigravity: up to three logs of the same steps, which are merged.
//!
//! Each log can start over and so lack steps that another has, and results can precede their
//! calls. A conversation is therefore read whole.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::support::calls::NewCall;
use super::support::json::{Json, Object};
use super::support::{files, shown, words};
use super::{Format, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::{Content, End, Fidelity};
use crate::model::{Agent, CallKeys, Outcome, Timestamp, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::ANTIGRAVITY,
    version: 3,
    variables: &[],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let usual = home.folder.join(".gemini/antigravity/brain");
        let apps = files::children(&home.folder.join(".gemini"))
            .into_iter()
            .map(|app| app.join("brain"))
            .filter(|brain| brain.is_dir() && *brain != usual);
        apps.chain([usual.clone()]).map(Root::of_folders).collect()
    },
    by_path: |folder| {
        let logs = folder.join(".system_generated/logs");
        match LOGS
            .iter()
            .map(|name| logs.join(name))
            .find(|log| log.is_file())
        {
            Some(log) => Some(source(&log)),
            None => (files::name(folder).len() == 36).then(|| {
                Source::new(
                    folder,
                    Format::Unsupported("it has no log, and its conversation file is encrypted"),
                )
            }),
        }
    },
    by_content: |path, sample| {
        let is_first_choice = LOGS
            .iter()
            .take_while(|name| **name != files::name(path))
            .all(|name| !path.with_file_name(name).exists());
        let is_chunk = files::folder_name(path, 2) == "chunks";
        (sample.has("step_index source type")
            && !is_chunk
            && (is_first_choice || !LOGS.contains(&files::name(path))))
        .then(|| source(path))
    },
};

/// From the most to the least complete.
const LOGS: [&str; 3] = ["transcript_full.jsonl", "transcript.jsonl", "overview.txt"];
const MAX_RESULT_BYTES: usize = 16 << 10;

fn conversation_of(log: &Path) -> &str {
    if files::folder_name(log, 2) == ".system_generated" {
        files::folder_name(log, 3)
    } else {
        files::stem(log)
    }
}

fn source(log: &Path) -> Source {
    Source::new(log, Format::Document(read))
        .with(LOGS.iter().map(|name| log.with_file_name(name)).collect())
        .in_family(conversation_of(log))
}

struct Step {
    index: i64,
    time: Option<Timestamp>,
    kind: String,
    source: String,
    content: String,
    /// Each call's tool, and its arguments as a JSON object.
    calls: Vec<(String, String)>,
    line: Option<i64>,
}

impl Step {
    fn parse(record: &Object<'_>, is_encoded_twice: bool, line: Option<i64>) -> Option<Self> {
        let content = record.first("content error").text();
        let is_kept_whole = matches!(
            record.kind(),
            "USER_INPUT" | "PLANNER_RESPONSE" | "VIEW_FILE"
        );
        let call = |call: Object<'_>| {
            let arguments = call.get("args");
            (
                call.get("name").name().to_owned(),
                if is_encoded_twice {
                    decoded(&arguments.object())
                } else {
                    arguments.raw().to_owned()
                },
            )
        };
        Some(Self {
            index: record.get("step_index").int()?,
            time: record.get("created_at").time(),
            kind: record.kind().to_owned(),
            source: record.get("source").name().to_owned(),
            content: if is_kept_whole {
                content
            } else {
                crate::text::head_and_tail(&content, MAX_RESULT_BYTES)
            }
            .into_owned(),
            calls: record
                .get("tool_calls")
                .objects()
                .into_iter()
                .map(call)
                .collect(),
            line,
        })
    }
}

/// The arguments that matter, each decoded once more. A value that was cut lacks its closing quote.
fn decoded(arguments: &Object<'_>) -> String {
    let decode = |name: &'static str| {
        let inner = arguments.get(name).string()?;
        let cut = inner.split("\n<truncated ").next().unwrap_or_default();
        let mut closed = (0..7)
            .filter_map(|back| cut.get(..cut.len().checked_sub(back)?))
            .map(|kept| format!("{kept}\""));
        let value = serde_json::from_str::<String>(&inner)
            .ok()
            .or_else(|| closed.find_map(|closed| serde_json::from_str(&closed).ok()));
        Some((name, value.unwrap_or(inner)))
    };
    let mut kept: HashMap<_, _> =
        "CommandLine Cwd Input AbsolutePath TargetFile ServerName ToolName Arguments"
            .split(' ')
            .filter_map(decode)
            .collect();
    // A part of a file's text would pass for all of it.
    let contents = ["CodeContent", "TargetContent", "ReplacementContent"];
    if !contents
        .iter()
        .any(|name| arguments.get(name).raw().contains("<truncated "))
    {
        kept.extend(contents.into_iter().filter_map(decode));
    }
    serde_json::to_string(&kept).unwrap_or_default()
}

fn merged_steps(path: &Path, out: &mut Transcript<'_>) -> Result<Vec<Step>, ReadError> {
    let mut logs = vec![path.to_owned()];
    if LOGS.contains(&files::name(path)) {
        logs.extend(
            LOGS.iter()
                .map(|name| path.with_file_name(name))
                .filter(|log| log != path && log.is_file()),
        );
    }
    let mut steps = Vec::new();
    let mut seen = HashSet::new();
    let mut unknown = 0;
    for log in logs {
        files::for_each_line(&log, 1, out, |record, line, _| {
            let is_encoded_twice = LOGS[1..].contains(&files::name(&log));
            match Step::parse(
                &Object::parse(record)?,
                is_encoded_twice,
                (log == path).then_some(line),
            ) {
                Some(step)
                    if seen.insert((
                        step.index,
                        step.time.map(String::from),
                        step.kind.clone(),
                    )) =>
                {
                    steps.push(step)
                }
                Some(_) => {}
                None => unknown += 1,
            }
            Ok(())
        })?;
    }
    (0..unknown).for_each(|_| out.unknown_record());
    steps.sort_by_key(|step| (step.time, step.index));
    Ok(steps)
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let conversation = conversation_of(path);
    let steps = merged_steps(path, out)?;
    let mut results: HashMap<i64, Vec<usize>> = HashMap::new();
    for (position, step) in steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.kind != "PLANNER_RESPONSE" && step.source != "USER_EXPLICIT")
    {
        results.entry(step.index).or_default().push(position);
    }
    out.start(conversation, None);
    out.set_cwd(workspace(path, conversation));
    for (position, step) in steps.iter().enumerate() {
        out.set_time(step.time);
        out.line = step.line;
        let id = out
            .local_key(&[
                &step.index.to_string(),
                &step.time.map(String::from).unwrap_or_default(),
            ])
            .hex();
        match step.kind.as_str() {
            "USER_INPUT" => {
                let settings = words::inside(&step.content, "USER_SETTINGS_CHANGE")
                    .and_then(|change| change.split_once("Model Selection"));
                out.set_model(
                    settings
                        .and_then(|(_, change)| change.split_once(" to ")?.1.split(". ").next())
                        .map(|model| model.trim_end_matches('.')),
                );
                out.prompt(
                    &id,
                    words::inside(&step.content, "USER_REQUEST").unwrap_or_default(),
                );
            }
            "PLANNER_RESPONSE" if !step.content.trim().is_empty() || !step.calls.is_empty() => {
                out.reply(&id, &step.content);
                for (offset, (tool, arguments)) in (1..).zip(&step.calls) {
                    let candidates = results
                        .get(&step.index.saturating_add(offset))
                        .into_iter()
                        .flatten();
                    let nearest = candidates
                        .filter(|result| steps[**result].time >= step.time)
                        .min_by_key(|result| result.abs_diff(position));
                    call(
                        &format!("{id}/{offset}"),
                        tool,
                        arguments,
                        nearest.map(|result| (&steps[*result], &steps[*result..])),
                        out,
                    );
                }
            }
            "CHECKPOINT" => {
                let objective = step
                    .content
                    .split_once("# USER Objective:")
                    .and_then(|(_, rest)| rest.trim_start().lines().next());
                out.title(TitleRank::Generated, objective.unwrap_or_default());
            }
            "INVOKE_SUBAGENT" => {
                for child in step
                    .content
                    .split("\"conversationId\":")
                    .skip(1)
                    .filter_map(|rest| rest.split('"').nth(1))
                {
                    out.switch_to_subagent(child, conversation);
                }
                out.switch_to(conversation);
            }
            _ => {}
        }
        out.hand_over_if_full();
    }
    Ok(())
}

/// The CLI notes each conversation's folder in a file of its own.
fn workspace(log: &Path, conversation: &str) -> Option<String> {
    let history = files::read_optional(&log.ancestors().nth(5)?.join("history.jsonl"));
    history
        .lines()
        .filter(|line| line.contains(conversation))
        .find_map(|line| Json::new(line).get("workspace").string())
}

/// `result` is the call's result step, with the steps from there on.
fn call(
    handle: &str,
    tool: &str,
    arguments: &str,
    result: Option<(&Step, &[Step])>,
    out: &mut Transcript<'_>,
) {
    let new = out.new_call("", tool, Json::new(arguments));
    if out.cwd().is_none() {
        out.set_cwd(new.input.cwd.as_ref());
    }
    out.call(NewCall {
        handle: handle.into(),
        keys: Some(CallKeys::only(out.local_key(&[handle]))),
        ..new
    });
    if out.awaited(handle).is_shell()
        && let Some((result, later)) = result
    {
        let task = result
            .content
            .split_once("background task with task id: ")
            .and_then(|(_, rest)| rest.split_whitespace().next());
        let notice = task
            .map(|task| format!("Task id \"{task}\" "))
            .and_then(|notice| {
                later
                    .iter()
                    .find_map(|step| Some(step.content.split_once(&notice)?.1))
            });
        let text = notice.unwrap_or(&result.content);
        out.result(
            out.awaited(handle)
                .ended(outcome(text))
                .printing(|| text.into()),
        );
    }
    let file_result = result
        .map(|(step, _)| step)
        .filter(|step| matches!(step.kind.as_str(), "VIEW_FILE" | "CODE_ACTION"));
    let result = match file_result {
        Some(step) => out
            .awaited(handle)
            .ended(Outcome::Ok)
            .showing_read(|_| viewed(&step.content)),
        None => out.awaited(handle).ended(Outcome::Unknown),
    };
    out.result(result.for_good());
}

fn viewed(text: &str) -> Content {
    let Some((header, lines)) = text.split_once("leading space.\n") else {
        return Content::Unknown;
    };
    let total = words::number_after(header, "Total Lines:").and_then(|total| total.try_into().ok());
    shown::numbered_split_lines(lines, |_| total.map_or(End::Unknown, End::AtLine))
}

fn outcome(text: &str) -> Outcome {
    let verdict = |line: &str| match line.trim() {
        line if line.starts_with("was canceled") => Some(Outcome::Interrupted),
        line if line.starts_with("The command completed successfully") => Some(Outcome::Ok),
        line if line.starts_with("The command ") => words::exit_outcome(line, "exit code:")
            .or_else(|| words::exit_outcome(line, "with code")),
        line => line
            .contains("user denied permission")
            .then_some(Outcome::Blocked),
    };
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .take(4)
        .find_map(verdict)
        .unwrap_or(Outcome::Unknown)
}
