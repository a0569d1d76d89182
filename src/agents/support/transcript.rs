//! Where a reader puts what it finds. It gives each message and call its key, and joins results to calls.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::json::Json;
use super::tools;
use crate::model::{
    Agent, Call, CallKeys, CallResult, Event, Key, LateResult, Message, Outcome, Problem,
    ProblemKind, Role,
};
use crate::model::{SessionEvents, Timestamp, TitleRank, ToolUse, Vocabulary, path};
use crate::text;

const MAX_COMMAND_BYTES: usize = 16 << 20;
/// For titles, paths, names and ids.
const MAX_FACT_BYTES: usize = 2048;
const MAX_OPEN_CALLS: usize = 512;
/// What is found is handed over in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;
const EVENT_BYTES: usize = 300;

/// What must be remembered to go on with a file in a later run.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Memory {
    session: String,
    cwd: Option<String>,
    git_branch: Option<String>,
    model: Option<String>,
    last_time: Option<Timestamp>,
    open_calls: VecDeque<OpenCall>,
    has_messages: bool,
    unknown_records: u32,
}

/// A call that still waits for its outcome.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct OpenCall {
    handle: String,
    session: String,
    key: Key,
    record: Key,
    is_shell: bool,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub sessions: Vec<SessionEvents>,
    pub problems: Vec<Problem>,
}

/// A call as its reader knows it.
pub struct NewCall<'a> {
    /// The agent's own id for it, or "".
    pub id: &'a str,
    /// What its result will call it.
    pub handle: Cow<'a, str>,
    pub tool: &'a str,
    pub action: ToolUse,
    pub cwd: Option<String>,
    /// The reader's own key, where the usual one would not tell copies from repeats.
    pub key: Option<Key>,
    pub session_key: Option<Key>,
}

impl<'a> NewCall<'a> {
    pub fn new(id: &'a str, tool: &'a str, action: ToolUse) -> Self {
        Self {
            id,
            handle: id.into(),
            tool,
            action,
            cwd: None,
            key: None,
            session_key: None,
        }
    }
}

pub struct Transcript<'a> {
    agent: Agent,
    pub memory: Memory,
    batch: Batch,
    bytes: usize,
    /// Where each message and call of this batch is: its session's index and its own.
    places: HashMap<(usize, Key), usize>,
    hand_over: &'a mut dyn FnMut(Batch),
    file_time: Timestamp,
    time: Option<Timestamp>,
    /// The reply that calls now belong to, and how many it has had in this record.
    reply: (Key, usize),
    pub line: Option<i64>,
    /// The record being read is a copy of another session's.
    pub inherited: bool,
}

/// Ids such as `call_0` and `REDACTED` identify nothing.
fn is_unique(id: &str) -> bool {
    id.len() >= 16 && !id.contains("REDACTED")
}

fn fact(text: &str) -> String {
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
            batch: Batch::default(),
            bytes: 0,
            places: HashMap::new(),
            hand_over,
            file_time,
            time: None,
            reply: (Key::default(), 0),
            line: None,
            inherited: false,
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    pub fn take_batch(&mut self) -> Batch {
        self.bytes = 0;
        self.places.clear();
        std::mem::take(&mut self.batch)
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

    fn index_of(batch: &mut Batch, session_id: &str) -> usize {
        batch
            .sessions
            .iter()
            .rposition(|session| session.session_id == session_id)
            .unwrap_or_else(|| {
                batch.sessions.push(SessionEvents {
                    session_id: session_id.to_owned(),
                    ..SessionEvents::default()
                });
                batch.sessions.len() - 1
            })
    }

    fn current(&mut self) -> &mut SessionEvents {
        let index = Self::index_of(&mut self.batch, &self.memory.session);
        &mut self.batch.sessions[index]
    }

    pub fn title(&mut self, rank: TitleRank, title: &str) {
        let known = &mut self.current().title;
        let replaces = known
            .as_ref()
            .is_none_or(|(known, _)| rank >= *known && rank != TitleRank::Prompt);
        if replaces && !title.trim().is_empty() {
            *known = Some((rank, fact(title.trim())));
            self.bytes += EVENT_BYTES;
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

    fn nearest_time(&self) -> Timestamp {
        self.memory.last_time.unwrap_or(self.file_time)
    }

    /// A key that is unique to this session.
    pub fn local_key(&self, parts: &[&str]) -> Key {
        Key::of(&[&[self.agent.name(), &self.memory.session], parts].concat())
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
            let (key, session) = (
                self.message(id, Role::User, words),
                Self::index_of(&mut self.batch, &self.memory.session),
            );
            if let Some(Event::Message(prompt)) = self.event(session, key) {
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
        let key = if is_unique(id) {
            Key::of(&[self.agent.name(), role.name(), id])
        } else {
            self.local_key(&[role.name(), id])
        };
        let words = text::head_and_tail(words.trim(), Message::MAX_BYTES);
        self.bytes += words.len() + EVENT_BYTES;
        self.memory.has_messages = true;
        let session = Self::index_of(&mut self.batch, &self.memory.session);
        if let Some(Event::Message(known)) = self.event(session, key) {
            if let Some(merged) = Message::merged_text(&known.text, &words) {
                known.text = merged;
            }
        } else {
            let model = self
                .memory
                .model
                .clone()
                .filter(|_| role == Role::Assistant);
            self.push(
                session,
                key,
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

    fn event(&mut self, session: usize, key: Key) -> Option<&mut Event> {
        self.batch.sessions[session]
            .events
            .get_mut(*self.places.get(&(session, key))?)
    }

    fn push(&mut self, session: usize, key: Key, event: Event) {
        let events = &mut self.batch.sessions[session].events;
        self.places.insert((session, key), events.len());
        events.push(event);
    }

    /// A call of `tool` with the JSON `input`, classified.
    pub fn new_call<'c>(&mut self, id: &'c str, tool: &'c str, input: Json<'_>) -> NewCall<'c> {
        let classified = tools::classify(tool, input, self.cwd());
        if classified.is_unknown_shell {
            self.problem(ProblemKind::UnknownTool, self.line, fact(tool));
        }
        NewCall {
            cwd: classified.cwd,
            ..NewCall::new(id, tool, classified.action)
        }
    }

    pub fn tool_call(&mut self, id: &str, tool: &str, input: Json<'_>) {
        let call = self.new_call(id, tool, input);
        self.call(call);
    }

    pub fn call(&mut self, mut new: NewCall<'_>) {
        let (message, position) = self.reply;
        self.reply.1 += 1;
        let command = match &mut new.action {
            ToolUse::Shell(command) => {
                if command.text.len() > MAX_COMMAND_BYTES {
                    command.text =
                        text::head_and_tail(&command.text, MAX_COMMAND_BYTES).into_owned();
                }
                Some(command.text.as_str())
            }
            ToolUse::Other { path, .. } => {
                *path = path.as_deref().map(fact);
                None
            }
        };
        let content = command.unwrap_or(new.tool);
        let key_of = |content: &str| {
            new.key.unwrap_or_else(|| match self.time {
                _ if is_unique(new.id) => Key::of(&[self.agent.name(), &new.handle, content]),
                Some(time) => Key::of(&[
                    self.agent.name(),
                    &new.handle,
                    content,
                    &time.to_string(),
                    &position.to_string(),
                ]),
                None => {
                    self.local_key(&[&new.handle, content, &message.hex(), &position.to_string()])
                }
            })
        };
        let (key, record) = (key_of(content), key_of(new.tool));
        self.bytes += content.len() + EVENT_BYTES;
        let is_shell = command.is_some();
        let open_calls = &mut self.memory.open_calls;
        if open_calls.len() >= MAX_OPEN_CALLS {
            open_calls.pop_front();
        }
        if !open_calls.iter().any(|open| open.key == key) {
            open_calls.push_back(OpenCall {
                handle: fact(&new.handle),
                session: self.memory.session.clone(),
                key,
                record,
                is_shell,
            });
        }
        let session = Self::index_of(&mut self.batch, &self.memory.session);
        if self.event(session, key).is_some() {
            return;
        }
        let cwd = match new.cwd {
            Some(own) if !path::is_absolute(&own) => Some(path::resolve(self.cwd(), &own)),
            own => own.or_else(|| self.memory.cwd.clone()),
        };
        let call = Call {
            keys: CallKeys {
                public: key,
                record,
                twin: new.session_key,
                former: Vec::new(),
            },
            message,
            time: self.nearest_time(),
            time_is_estimated: self.time.is_none(),
            call_id: (!new.id.is_empty()).then(|| fact(new.id)),
            tool: fact(new.tool),
            action: new.action,
            cwd: cwd.filter(|_| is_shell).as_deref().map(fact),
            git_branch: self.memory.git_branch.clone().filter(|_| is_shell),
            inherited: self.inherited,
            result: CallResult::NONE,
            line: self.line,
        };
        self.push(session, key, Event::Call(Box::new(call)));
    }

    /// Of the calls that share a weak id, a result answers the latest.
    fn open_call(&self, handle: &str) -> Option<usize> {
        self.memory
            .open_calls
            .iter()
            .rposition(|open| open.handle == handle)
    }

    /// Whether the call waits for an outcome, and if so whether it is a shell call.
    pub fn awaits_shell(&self, handle: &str) -> Option<bool> {
        self.open_call(handle)
            .map(|index| self.memory.open_calls[index].is_shell)
    }

    /// Gives a call its result. After an `unknown` outcome it waits for another.
    ///
    /// `output` is asked for only if the call is a shell call.
    pub fn result<'o>(
        &mut self,
        handle: &str,
        outcome: Outcome,
        output: impl FnOnce() -> Cow<'o, str>,
    ) {
        let Some(index) = self.open_call(handle) else {
            return;
        };
        let OpenCall {
            key,
            record,
            is_shell,
            ..
        } = self.memory.open_calls[index];
        let session = Self::index_of(&mut self.batch, &self.memory.open_calls[index].session);
        if outcome != Outcome::Unknown {
            self.memory.open_calls.remove(index);
        }
        let output = is_shell
            .then(output)
            .filter(|output| !output.trim().is_empty());
        let result = CallResult {
            outcome,
            output: output.map(Cow::into_owned),
            operations: Vec::new(),
        };
        self.bytes += result.output.as_ref().map_or(0, String::len);
        match self.event(session, key) {
            Some(Event::Call(call)) => call.result.update(result),
            _ => self.batch.sessions[session]
                .events
                .push(Event::Result(Box::new(LateResult {
                    keys: [key, record],
                    result,
                }))),
        }
    }

    /// Gives a call the last outcome that it will get, even if that is `unknown`.
    pub fn close(&mut self, handle: &str, outcome: Outcome) {
        if outcome != Outcome::Unknown {
            self.result(handle, outcome, Cow::default);
        } else if let Some(index) = self.open_call(handle) {
            self.memory.open_calls.remove(index);
        }
    }

    pub fn problem(&mut self, kind: ProblemKind, line: Option<i64>, detail: String) {
        self.bytes += EVENT_BYTES;
        self.batch.problems.push(Problem { kind, line, detail });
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
