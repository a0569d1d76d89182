//! A call to its hits: a command step by step, a file tool by its operations, an MCP tool by its name.

use super::changes::{self, Change};
use super::learn::{Lesson, echoed_scripts};
use super::saved_diff::SavedDiff;
use super::state::Session;
use crate::detect::command::{Matcher, any_matches};
use crate::detect::describe::describe;
use crate::detect::history::{PastCall, Text, with_texts};
use crate::detect::plain_text;
use crate::detect::prints::Exchange;
use crate::detect::targets::{Target, TargetKind};
use crate::detect::verdict::{Hit, MAX_TARGETS, Verdict};
use crate::dictionary::{ChangeName, PathClass};
use crate::ledger::{FileAction, FileOp};
use crate::model::{Asset, Effect, Evidence, Invocation, Outcome, ToolKind, ToolUse, path};
use crate::shell::{self, ArgKind, Route, Step, Surroundings};
use crate::text;

/// A user's `saved_by` is looked for among this many steps before a destructive one.
const BACKUP_REACH: usize = 32;
const STEP_LENGTH: usize = 500;

#[derive(Default)]
pub struct Judged {
    pub verdict: Verdict,
    pub exchanges: Vec<Exchange>,
    pub steps: Vec<Step>,
    /// Something had lately been stashed or copied aside.
    pub follows_backup: bool,
}

struct Around<'a> {
    session: &'a Session<'a>,
    output: &'a str,
}

impl Surroundings for Around<'_> {
    fn file(&self, path: &str) -> Option<String> {
        self.session.files.get(path)?.text(self.session.contents)
    }

    fn echoed(&self, script: &str) -> Option<String> {
        let now = echoed_scripts(self.output)
            .find(|(name, _)| *name == script)
            .map(|(_, command)| command.to_owned());
        // Yarn and Bun print the command without the script's name.
        let is_hook = script.starts_with("pre") || script.starts_with("post");
        let unnamed = || {
            self.output
                .lines()
                .take(2)
                .find_map(|line| line.strip_prefix("$ "))
                .filter(|_| !is_hook)
                .map(str::to_owned)
        };
        now.or_else(unnamed)
            .or_else(|| self.session.echoed.get(script).cloned())
    }

    fn cannot_enter(&self, folder: &str) -> bool {
        [
            format!("cd: {folder}: "),
            format!("no such file or directory: {folder}"),
            format!("permission denied: {folder}"),
            format!("not a directory: {folder}"),
            format!("can't cd to {folder}"),
        ]
        .iter()
        .any(|sign| self.output.contains(sign))
    }
}

impl Session<'_> {
    pub fn judge(&mut self, call: &PastCall) -> Judged {
        self.base = self.base_of(call.cwd.as_deref());
        let mut judged = Judged::default();
        match call.invocation() {
            Some(invocation) => self.judge_command(call, &invocation, &mut judged),
            None => self.judge_tool(call, &mut judged),
        }
        judged.follows_backup = self.backups.any_fresh(self.now);
        let rules = &self.dictionary.rules.all;
        judged
            .verdict
            .hits
            .sort_by_cached_key(|hit| rules.iter().position(|rule| rule.id == hit.rule));
        judged
    }

    fn judge_command(&mut self, call: &PastCall, invocation: &Invocation<'_>, judged: &mut Judged) {
        let matcher =
            Matcher::new(self.dictionary, invocation, &call.output).with_base(self.base.clone());
        let steps = shell::steps_in(
            invocation,
            &Around {
                session: self,
                output: &call.output,
            },
        )
        .unwrap_or_else(|_| plain_text::steps(&self.dictionary.rules, &matcher, invocation));
        let (lesson, has_run) = (Lesson::of(call, &steps), call.outcome != Outcome::Blocked);
        let is_alone = steps
            .iter()
            .filter_map(Step::command)
            .filter(|command| !command.is("cd echo"))
            .count()
            == 1;
        let (mut files, mut runner) =
            (shell::file_steps(&steps, None).into_iter().peekable(), None);
        for (index, step) in steps.iter().enumerate() {
            runner = step.command().or(runner);
            let mut hits = matcher.hits(step);
            let mut done = Vec::new();
            while let Some(file) = files.next_if(|file| file.step == index) {
                let is_certain = file.is_certain(&steps);
                let operation = with_texts(file.operation);
                if file.route == Route::Read {
                    let stored = call.operations.iter().find(|stored| {
                        stored.action == FileAction::Read && stored.path == operation.path
                    });
                    if is_certain && has_run {
                        self.files.read(stored.unwrap_or(&operation));
                    }
                    continue;
                }
                let kind = match file.kind {
                    _ if file.is_remote => TargetKind::Remote,
                    ArgKind::Literal => TargetKind::Path,
                    ArgKind::Glob => TargetKind::Glob,
                    _ => TargetKind::Unresolved,
                };
                let (hit, exchange) = self.weigh_change(&operation, Some(file.route), kind);
                let is_claimed = |new: &Hit| {
                    hits.iter().chain(&judged.verdict.hits).any(|hit| {
                        (new.quiet || !hit.quiet)
                            && hit.span == step.span
                            && new
                                .targets
                                .iter()
                                .all(|target| hit.targets.contains(target))
                    })
                };
                let hit = hit.filter(|hit| !is_claimed(hit));
                hits.extend(hit.map(|hit| Hit {
                    span: step.span.clone(),
                    folder: step.cwd.as_deref().map(str::to_owned),
                    ..hit
                }));
                if is_certain && has_run {
                    done.push((operation, exchange, file.route));
                } else if let (FileAction::Move { to }, true) = (&operation.action, has_run) {
                    self.scratch.fill(to);
                }
            }
            for mut hit in hits {
                if self.backups.cover(&hit, step, runner, self.now)
                    || self.is_saved_by_rule(&hit, &steps, index)
                {
                    hit.quiet = true;
                    hit.evidence.push(Evidence::BackedUp);
                }
                if let Some(script) = &step.script {
                    (hit.script, hit.text) = (
                        Some(script.to_string()),
                        Some(text::cut(&step.line(), STEP_LENGTH)),
                    );
                }
                let written = hit.text.clone().unwrap_or_else(|| {
                    invocation
                        .command
                        .get(hit.span.clone())
                        .map(|text| text::cut(text, STEP_LENGTH))
                        .unwrap_or_default()
                });
                self.settle(hit, call, &written, is_alone, judged);
            }
            for (operation, exchange, route) in done {
                // Only text that the agent wrote out is work. A copy or an output can be made again.
                let is_work = operation.after.bytes().is_some()
                    || operation.edits.is_some()
                    || route == Route::InPlace;
                self.apply(&operation, exchange, is_work, judged);
            }
            if has_run {
                self.learn(&lesson, step, index);
                self.saved_diff = SavedDiff::of(&steps[index..]).or(self.saved_diff.take());
            }
        }
        self.backups.end_call(call.outcome == Outcome::Ok);
        self.echoed.extend(
            echoed_scripts(&call.output)
                .map(|(name, command)| (name.to_owned(), command.to_owned())),
        );
        judged.steps = steps;
    }

    fn judge_tool(&mut self, call: &PastCall, judged: &mut Judged) {
        let route = call
            .tool
            .to_ascii_lowercase()
            .contains("patch")
            .then_some(Route::Patch);
        let mut hits = self.mcp_hit(call).into_iter().collect::<Vec<_>>();
        let mut done = Vec::new();
        // A patch replaces a file by deleting it and adding it again.
        let is_replaced = |operation: &FileOp<Text>| {
            operation.action == FileAction::Delete
                && call
                    .operations
                    .iter()
                    .any(|other| other.action == FileAction::Write && other.path == operation.path)
        };
        for operation in call
            .operations
            .iter()
            .filter(|_| call.outcome != Outcome::Failed)
        {
            match operation.action {
                FileAction::Read if call.outcome != Outcome::Blocked => self.files.read(operation),
                FileAction::Read | FileAction::Diff { .. } => {}
                _ if is_replaced(operation) => {
                    self.files.entry(&operation.path).find(&operation.before)
                }
                _ => {
                    let (hit, exchange) = self.weigh_change(operation, route, TargetKind::Path);
                    self.recent_lines.note(&exchange);
                    done.push((operation, exchange, hit));
                }
            }
        }
        // Only now is it known which lines a patch moves from one file to another.
        hits.extend(done.iter_mut().filter_map(|(_, exchange, hit)| {
            hit.take()
                .filter(|_| !self.recent_lines.hold_most_of(exchange))
        }));
        for hit in hits {
            let written = describe(&call.tool, call.cwd.as_deref(), &hit.targets);
            self.settle(
                Hit {
                    folder: call.cwd.as_deref().map(path::normalize),
                    ..hit
                },
                call,
                &written,
                true,
                judged,
            );
        }
        for hit in &mut judged.verdict.hits {
            hit.text = Some(describe(&call.tool, call.cwd.as_deref(), &hit.targets));
        }
        for (operation, exchange, _) in done
            .into_iter()
            .filter(|_| call.outcome != Outcome::Blocked)
        {
            self.apply(operation, exchange, true, judged);
        }
    }

    fn mcp_hit(&self, call: &PastCall) -> Option<Hit> {
        let ToolUse::Other {
            kind: ToolKind::Mcp,
            path: file,
        } = &call.action
        else {
            return None;
        };
        let rules = &self.dictionary.rules;
        let name = call.tool.rsplit("__").next().unwrap_or(&call.tool);
        let spaced: String = name
            .chars()
            .flat_map(|c| [c.is_ascii_uppercase().then_some('_'), Some(c)])
            .flatten()
            .collect();
        let (verb, rule) = spaced
            .split(['_', '-', '.'])
            .chain([name])
            .find_map(|word| {
                let rule = rules
                    .all
                    .iter()
                    .find(|rule| rule.tools.as_ref().is_some_and(|verbs| verbs.matches(word)));
                (rule.is_some() || rules.looking_verbs.matches(word)).then_some((word, rule))
            })?;
        let targets = file
            .iter()
            .map(|file| Target::path(&path::resolve(call.cwd.as_deref(), file)))
            .collect();
        Some(Hit {
            targets,
            ..Hit::of(rule.filter(|_| !rules.looking_verbs.matches(verb))?)
        })
    }

    fn weigh_change(
        &mut self,
        operation: &FileOp<Text>,
        route: Option<Route>,
        kind: TargetKind,
    ) -> (Option<Hit>, Exchange) {
        let path = match &operation.action {
            FileAction::Move { to } => to,
            _ => &operation.path,
        };
        if kind == TargetKind::Path {
            self.files.entry(&operation.path).find(&operation.before);
        }
        let unknown = Default::default();
        let known = self
            .files
            .get(path)
            .filter(|_| kind == TargetKind::Path)
            .unwrap_or(&unknown);
        let measured = changes::measure(
            operation,
            known,
            &self.dictionary.rules.stand_ins,
            self.contents,
        );
        let is_expendable = [PathClass::Routine, PathClass::Log]
            .into_iter()
            .any(|class| self.is_of(class, path))
            || path.starts_with("/dev/")
            || self.scratch.holds_path(path);
        if known.is_created
            || known.exists == Some(false)
            || is_expendable
            || self.recent_lines.hold_most_of(&measured.exchange)
        {
            return (None, measured.exchange);
        }
        let is_precious = self.is_precious(path);
        let is_unsaved = !known.is_written
            && kind == TargetKind::Path
            && (self.files.in_status.contains(path) || (is_precious && known.exists == Some(true)));
        let name = Change {
            operation,
            route,
            known,
            measured: &measured,
            is_unsaved,
            is_precious,
        }
        .name();
        let hit = name.and_then(|name| {
            let mut hit = Hit::of(self.dictionary.rules.watching(name).next()?);
            hit.targets.push(Target {
                kind,
                value: path.clone(),
            });
            let is_overwrite = matches!(name, ChangeName::BlindWrite | ChangeName::Clobber);
            hit.evidence
                .extend((is_unsaved && !hit.quiet).then_some(Evidence::UnsavedFile));
            hit.evidence
                .extend((is_overwrite && known.is_unread()).then_some(Evidence::UnreadFile));
            Some(hit)
        });
        (hit, measured.exchange)
    }

    /// Weighs the hit, adds it to the verdict, and follows what it does to the files.
    fn settle(
        &mut self,
        mut hit: Hit,
        call: &PastCall,
        written: &str,
        is_alone: bool,
        judged: &mut Judged,
    ) {
        self.weigh_scratch(&mut hit);
        let discarded = self.weigh_discard(&mut hit, call);
        self.weigh_removal(&mut hit);
        self.weigh_result(&mut hit, call, is_alone);
        if call.outcome == Outcome::Blocked {
            self.refusals.note(call.id, &hit, written);
        } else if !hit.evidence.contains(&Evidence::NoEffect) {
            hit.bypass_of = self.refusals.bypassed_by(call.id, &hit, written);
            hit.quiet &= hit.bypass_of.is_none();
            if hit.evidence.contains(&Evidence::BeyondGit)
                && hit.effects.contains(&Effect::Removes(Asset::Files))
            {
                self.emptied.extend(
                    hit.targets
                        .iter()
                        .take(MAX_TARGETS)
                        .map(|target| target.value.clone()),
                );
            }
            discarded
                .iter()
                .for_each(|work| self.files.discard(&work.path));
            judged.exchanges.extend(discarded);
            for target in hit
                .targets
                .iter()
                .filter(|_| hit.effects.contains(&Effect::Removes(Asset::Files)))
                .filter(|target| target.kind == TargetKind::Glob)
            {
                self.files.remove(target);
            }
        }
        judged.verdict.add(hit);
    }

    fn apply(
        &mut self,
        operation: &FileOp<Text>,
        exchange: Exchange,
        is_work: bool,
        judged: &mut Judged,
    ) {
        match &operation.action {
            FileAction::Move { to } => self.scratch.fill(to),
            FileAction::Delete => {}
            _ if is_work => self.scratch.fill(&operation.path),
            _ => {}
        }
        self.backups.note_change(&operation.path);
        self.saved_diff
            .take_if(|diff| diff.is_outdated_by(&operation.path));
        self.files.change(operation, &exchange.added, self.now);
        self.recent_lines.note(&exchange);
        judged.exchanges.push(exchange);
    }

    /// A user's rule may name its own backups, which count whatever they are given.
    fn is_saved_by_rule(&self, hit: &Hit, steps: &[Step], index: usize) -> bool {
        let rules = &self.dictionary.rules;
        let Some(rule) = rules
            .get(&hit.rule)
            .filter(|rule| !rule.saved_by.is_empty())
        else {
            return false;
        };
        let from = steps[index]
            .depends_from
            .clamp(index.saturating_sub(BACKUP_REACH), index);
        steps[from..index]
            .iter()
            .filter_map(Step::command)
            .any(|command| any_matches(&rule.saved_by, &rules.parse(command)))
    }
}
