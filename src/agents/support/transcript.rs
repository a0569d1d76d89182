//! Where a reader puts what it finds: the session, its facts and its messages.

use super::batch::{Batch, OpenBatch};
use super::keys;
use super::memory::{CallWithoutCommand, Memory};
use crate::ledger::{Content, Sighting, Witness};
use crate::model::{
    Agent, ContentLoss, Event, Key, Message, Problem, ProblemKind, Role, SessionEvents, Timestamp,
    TitleRank, Vocabulary, path,
};
use crate::text;

/// For titles, paths, names and ids.
const MAX_FACT_BYTES: usize = 2048;

pub struct Transcript<'a> {
    pub(super) agent: Agent,
    pub memory: Memory,
    pub(super) open: OpenBatch,
    hand_over: &'a mut dyn FnMut(Batch),
    file_time: Timestamp,
    pub(super) time: Option<Timestamp>,
    /// The reply that calls now belong to, and how many it has had in this record.
    pub(super) reply: (Key, usize),
    pub line: Option<i64>,
    /// The record being read is a copy of another session's.
    pub inherited: bool,
    /// The reader holds the start of a call, which may be a file's contents. Its state must not be saved until the rest has come.
    pub is_within_call: bool,
}

pub(super) fn fact(text: &str) -> String {
    text::head_and_tail(text, MAX_FACT_BYTES).into_owned()
}

impl<'a> Transcript<'a> {
    pub fn new(
        agent: Agent,
        memory: Memory,
        file_time: Timestamp,
        hand_over: &'a mut dyn FnMut(Batch),
    ) -> Self {
        Self {
            agent,
            memory,
            open: OpenBatch::default(),
            hand_over,
            file_time,
            time: None,
            reply: (Key::default(), 0),
            line: None,
            inherited: false,
            is_within_call: false,
        }
    }

    pub fn is_full(&self) -> bool {
        self.open.is_full()
    }

    pub fn take_batch(&mut self) -> Batch {
        std::mem::take(&mut self.open).batch
    }

    /// Lets a reader of a whole store keep its memory flat, between two messages.
    pub fn hand_over_if_full(&mut self) {
        if self.is_full() {
            let batch = self.take_batch();
            (self.hand_over)(batch);
        }
    }

    pub fn session_id(&self) -> &str {
        &self.memory.session
    }

    /// Turns to another session of the same conversation, which keeps its folder and model.
    pub fn switch_to(&mut self, session_id: &str) {
        if self.memory.session != session_id {
            self.memory.session = text::head(session_id, MAX_FACT_BYTES).to_owned();
        }
    }

    pub fn switch_to_subagent(&mut self, session_id: &str, parent: &str) {
        self.switch_to(session_id);
        self.current()
            .parent_session_id
            .get_or_insert_with(|| fact(parent));
    }

    /// Starts an unrelated session.
    pub fn start(&mut self, session_id: &str, parent: Option<&str>) {
        self.stop_waiting();
        let Memory {
            has_messages,
            unknown_records,
            ..
        } = self.memory;
        self.memory = Memory {
            has_messages,
            unknown_records,
            ..Memory::default()
        };
        match parent.filter(|parent| !parent.is_empty()) {
            Some(parent) => self.switch_to_subagent(session_id, parent),
            None => self.switch_to(session_id),
        }
    }

    /// Warns of the calls without a command that have no result so far. That of a malformed call would have come at once.
    pub fn stop_waiting(&mut self) {
        self.warn_of_missing_commands(|_| true);
    }

    fn current(&mut self) -> &mut SessionEvents {
        self.open.session(&self.memory.session)
    }

    pub fn title(&mut self, rank: TitleRank, title: &str) {
        let known = &mut self.current().title;
        let replaces = known
            .as_ref()
            .is_none_or(|(known, _)| rank >= *known && rank != TitleRank::Prompt);
        if replaces && !title.trim().is_empty() {
            *known = Some((rank, fact(title.trim())));
            self.open.count(0);
        }
    }

    pub fn cwd(&self) -> Option<&str> {
        self.memory.cwd.as_deref()
    }

    /// The folder of the calls that follow. A session's first is its project.
    pub fn set_cwd(&mut self, cwd: Option<impl AsRef<str>>) {
        update(&mut self.memory.cwd, cwd);
        if self.current().project_dir.is_none() {
            self.current().project_dir = self.memory.cwd.clone();
        }
    }

    pub fn set_branch(&mut self, branch: Option<impl AsRef<str>>) {
        update(&mut self.memory.git_branch, branch);
    }

    pub fn set_model(&mut self, model: Option<impl AsRef<str>>) {
        update(&mut self.memory.model, model);
    }

    /// The time of what follows. Without one, the last that is known stands in for it.
    pub fn set_time(&mut self, time: Option<Timestamp>) {
        self.time = time;
        self.memory.last_time = time.or(self.memory.last_time);
    }

    pub fn nearest_time(&self) -> Timestamp {
        self.memory.last_time.unwrap_or(self.file_time)
    }

    /// A key that is unique to this session.
    pub fn local_key(&self, parts: &[&str]) -> Key {
        keys::local(self.agent, &self.memory.session, parts)
    }

    /// Words that a person typed. `id` tells the message from the others of its session.
    pub fn prompt(&mut self, id: &str, words: &str) {
        if !words.trim().is_empty() {
            self.message(id, Role::User, words);
        }
    }

    /// A prompt in a format whose records form a tree. `parent` is the id of the record before it on its branch.
    pub fn prompt_after(&mut self, parent: &str, id: &str, words: &str) {
        if !words.trim().is_empty() {
            let key = self.message(id, Role::User, words);
            if let Some(Event::Message(prompt)) = self.open.event(&self.memory.session, key) {
                prompt.hangs_from = (!parent.is_empty() && !parent.contains("REDACTED"))
                    .then(|| Key::of(&[parent]));
            }
        }
    }

    /// Begins or continues the agent's reply `id`, which the following calls belong to.
    pub fn reply(&mut self, id: &str, words: &str) {
        let key = self.message(id, Role::Assistant, words);
        self.reply = (key, 0);
    }

    fn message(&mut self, id: &str, role: Role, words: &str) -> Key {
        let key = keys::of_message(self.agent, &self.memory.session, role, id);
        if !self.memory.without_command.is_empty() {
            let session = self.memory.session.clone();
            self.warn_of_missing_commands(|call| call.session == session && call.reply != key);
        }
        let words = text::head_and_tail(words.trim(), Message::MAX_BYTES);
        self.open.count(words.len());
        self.memory.has_messages = true;
        if let Some(Event::Message(known)) = self.open.event(&self.memory.session, key) {
            if let Some(merged) = Message::merged_text(&known.text, &words) {
                known.text = merged;
            }
        } else {
            let model = if role == Role::Assistant {
                self.memory.model.clone()
            } else {
                None
            };
            self.open.push(
                &self.memory.session,
                Some(key),
                Event::Message(Message {
                    key,
                    role,
                    time: self.nearest_time(),
                    text: words.into_owned(),
                    model,
                    hangs_from: None,
                }),
            );
        }
        key
    }

    /// What the agent recorded of a file apart from any call.
    pub fn sighting(
        &mut self,
        time: Option<Timestamp>,
        file: &str,
        content: Content,
        witness: Witness,
    ) {
        self.open
            .count(content.bytes().map_or(0, |blob| blob.bytes().len()));
        let sighting = Sighting {
            path: fact(&path::resolve(self.cwd(), file)),
            content,
            witness,
        };
        let event = Event::Sighting(time.unwrap_or(self.nearest_time()), Box::new(sighting));
        self.open.push(&self.memory.session, None, event);
    }

    /// An agent's own copy of a file. One that cannot be kept still shows that the file was there.
    pub fn backup(&mut self, time: Timestamp, file: &str, copy: Result<Content, ContentLoss>) {
        let content = copy.unwrap_or_else(|reason| {
            self.lose_content(Key::of(&[file, &time.to_string()]), reason);
            Content::Present
        });
        self.sighting(Some(time), file, content, Witness::Backup);
    }

    /// The copy that a call at `time` made before it changed the file. It is dated so as to come before that call.
    pub fn backup_before(
        &mut self,
        time: Timestamp,
        file: &str,
        copy: Result<Content, ContentLoss>,
    ) {
        let just_before = Timestamp::from_millis(time.utc().timestamp_millis() - 1);
        self.backup(just_before.unwrap_or(time), file, copy);
    }

    /// `owner` is the key of the call or the backup that had the content.
    pub(super) fn lose_content(&mut self, owner: Key, reason: ContentLoss) {
        self.open.count(0);
        self.open
            .batch
            .lost_contents
            .push((Key::of(&[&owner.hex(), reason.name()]), reason));
    }

    /// Warns of a tool whose calls may have run commands that air cannot see.
    pub fn unknown_tool(&mut self, tool: &str) {
        self.problem(ProblemKind::UnknownTool, self.line, fact(tool));
    }

    /// Warns of a shell call that ran, and whose command air cannot see.
    pub fn missing_command(&mut self, tool: &str) {
        self.problem(ProblemKind::MissingCommand, self.line, fact(tool));
    }

    pub(super) fn warn_of_missing_commands(
        &mut self,
        is_over: impl Fn(&CallWithoutCommand) -> bool,
    ) {
        let calls: Vec<_> = self
            .memory
            .without_command
            .extract_if(.., |call| is_over(call))
            .collect();
        for call in calls {
            self.problem(ProblemKind::MissingCommand, call.line, call.tool);
        }
    }

    pub fn problem(&mut self, kind: ProblemKind, line: Option<i64>, detail: String) {
        self.open.count(0);
        self.open
            .batch
            .problems
            .push(Problem { kind, line, detail });
    }

    pub fn skipped(&mut self, line: Option<i64>, cause: String) {
        self.problem(ProblemKind::Skipped, line, cause);
    }

    /// Notes a record that is neither conversation nor known bookkeeping.
    pub fn unknown_record(&mut self) {
        self.memory.unknown_records = self.memory.unknown_records.saturating_add(1);
    }

    /// Notes that the whole store has none of the shapes that its reader knows.
    pub fn unknown_store(&mut self) {
        self.memory.unknown_records = u32::MAX;
    }

    /// It has messages, and nothing has told where their calls ran.
    pub fn lacks_folder(&self) -> bool {
        self.memory.has_messages && self.memory.cwd.is_none()
    }

    /// The source has content, yet none of it could be read as a message.
    pub fn suggests_drift(&self) -> bool {
        !self.memory.has_messages && self.memory.unknown_records > 1
    }
}

fn update(known: &mut Option<String>, new: Option<impl AsRef<str>>) {
    if let Some(new) =
        new.filter(|new| !new.as_ref().is_empty() && known.as_deref() != Some(new.as_ref()))
    {
        *known = Some(fact(new.as_ref()));
    }
}
