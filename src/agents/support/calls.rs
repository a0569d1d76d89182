//! Takes calls from a reader, gives them their keys, and joins their results to them.

use std::borrow::Cow;

use super::file_tools::{FileRequest, FileTool};
use super::json::Json;
use super::keys::CallRecipe;
use super::memory::OpenCall;
use super::tools::{self, Classified};
use super::transcript::{Transcript, fact};
use super::{mcp, words};
use crate::ledger::{Blob, Content, FileOp, MAX_CONTENT_BYTES, Revealed};
use crate::model::{
    Call, CallKeys, CallResult, ContentLoss, Event, Key, LateResult, Outcome, ToolUse, path,
};
use crate::text;

const MAX_COMMAND_BYTES: usize = 16 << 20;
const NO_SUCH_FILE: [&str; 5] = [
    "does not exist",
    "No such file",
    "ENOENT",
    "File not found",
    "file not found",
];

/// A call as its reader knows it.
pub struct NewCall<'a> {
    /// The agent's own id for it, or "".
    pub id: &'a str,
    /// What its result will call it.
    pub handle: Cow<'a, str>,
    pub tool: Cow<'a, str>,
    /// The tool that the record names, if that only passes the call on.
    pub outer_tool: Option<&'a str>,
    pub input: Classified,
    /// The reader's own, where the usual ones would not tell copies from repeats.
    pub keys: Option<CallKeys>,
    /// It was found inside another call, and does not shift the keys of the calls that follow.
    pub is_nested: bool,
}

impl<'a> NewCall<'a> {
    pub fn new(id: &'a str, tool: &'a str, input: impl Into<Classified>) -> Self {
        Self {
            id,
            handle: id.into(),
            tool: tool.into(),
            outer_tool: None,
            input: input.into(),
            keys: None,
            is_nested: false,
        }
    }

    pub fn in_folder(mut self, cwd: Option<String>) -> Self {
        self.input.cwd = cwd.or(self.input.cwd);
        self
    }

    pub fn command(&self) -> Option<&str> {
        match &self.input.action {
            ToolUse::Shell(command) => Some(&command.text),
            ToolUse::Other { .. } => None,
        }
    }
}

impl Transcript<'_> {
    /// A call of `tool` with the JSON `input`, classified.
    pub fn new_call<'c>(&mut self, id: &'c str, tool: &'c str, input: Json<'_>) -> NewCall<'c> {
        if let Some((inner, arguments)) = mcp::relayed(tool, input) {
            let classified = tools::classify(&inner, Json::new(&arguments), self.cwd());
            return NewCall {
                tool: inner.into(),
                outer_tool: Some(tool),
                ..NewCall::new(id, tool, classified)
            };
        }
        let classified = tools::classify(tool, input, self.cwd());
        if classified.suggests_drift {
            self.unknown_tool(tool);
        }
        NewCall::new(id, tool, classified)
    }

    pub fn tool_call(&mut self, id: &str, tool: &str, input: Json<'_>) {
        let call = self.new_call(id, tool, input);
        self.call(call);
    }

    pub fn call(&mut self, mut new: NewCall<'_>) {
        match &mut new.input.action {
            ToolUse::Shell(command) if command.text.len() > MAX_COMMAND_BYTES => {
                command.text = text::head_and_tail(&command.text, MAX_COMMAND_BYTES).into_owned();
            }
            ToolUse::Shell(_) => {}
            ToolUse::Other { path, .. } => *path = path.as_deref().map(fact),
        }
        let keys = new.keys.take().unwrap_or_else(|| self.usual_keys(&new));
        let is_shell = new.command().is_some();
        self.reply.1 += usize::from(!new.is_nested);
        self.open.count(new.command().map_or(0, str::len));
        self.count_contents(
            keys.public,
            new.input.operations.iter().flat_map(FileOp::blobs),
        );
        if new.input.has_unparsed_patch {
            self.lose_content(keys.public, ContentLoss::UnparsedPatch);
        }
        self.memory.open(OpenCall {
            handle: fact(&new.handle),
            session: self.memory.session.clone(),
            key: keys.public,
            record: keys.record,
            is_shell,
            file: new.input.request,
        });
        if let Some(Event::Call(known)) = self.open.event(&self.memory.session, keys.public) {
            // As in the store, the latest record of a call is its source.
            known.line = self.line;
            return;
        }
        let cwd = match new.input.cwd {
            Some(own) if !path::is_absolute(&own) => Some(path::resolve(self.cwd(), &own)),
            own => own.or_else(|| self.memory.cwd.clone()),
        };
        let call = Call {
            keys,
            message: self.reply.0,
            time: self.nearest_time(),
            time_is_estimated: self.time.is_none(),
            call_id: (!new.id.is_empty()).then(|| fact(new.id)),
            tool: fact(&new.tool),
            action: new.input.action,
            cwd: cwd.as_deref().map(fact),
            git_branch: self.memory.git_branch.clone(),
            inherited: self.inherited,
            result: CallResult {
                operations: new.input.operations,
                ..CallResult::NONE
            },
            line: self.line,
        };
        self.open.push(
            &self.memory.session,
            Some(call.keys.public),
            Event::Call(Box::new(call)),
        );
    }

    fn count_contents<'b>(&mut self, call: Key, contents: impl Iterator<Item = &'b Blob>) {
        for bytes in contents.map(|blob| blob.bytes().len()) {
            self.open.count(bytes);
            if bytes > MAX_CONTENT_BYTES {
                self.lose_content(call, ContentLoss::TooLarge);
            }
        }
    }

    fn usual_keys(&self, new: &NewCall<'_>) -> CallKeys {
        let recipe = CallRecipe {
            agent: self.agent,
            session: &self.memory.session,
            id: new.id,
            handle: &new.handle,
            time: self.time,
            message: self.reply.0,
            position: self.reply.1,
        };
        let recorded = new.outer_tool.unwrap_or(&new.tool);
        let content = new.command().unwrap_or(recorded);
        let mistaken = new
            .input
            .former_command
            .as_deref()
            .map(|command| recipe.key(command));
        CallKeys {
            public: recipe.key(content),
            record: recipe.key(recorded),
            twin: None,
            former: recipe
                .former_key(content)
                .into_iter()
                .chain(mistaken)
                .collect(),
        }
    }

    /// Whether the call waits for an outcome, and if so whether it is a shell call.
    pub fn awaits_shell(&self, handle: &str) -> Option<bool> {
        self.memory
            .waiting(handle)
            .map(|index| self.memory.open_calls[index].is_shell)
    }

    /// Whether the call waits for an outcome, and changes or reads the one file that it names.
    pub fn awaits_file_tool(&self, handle: &str) -> bool {
        self.memory
            .waiting(handle)
            .is_some_and(|index| self.memory.open_calls[index].file.is_some())
    }

    /// Adds what a successful result shows of the call's file, if it has one. It comes before the call's `result`.
    ///
    /// A read that finds the file merely `Present` is one of a file that is not text.
    pub fn reveal(&mut self, handle: &str, shown: impl FnOnce(FileRequest) -> Revealed) {
        let Some(index) = self.memory.waiting(handle) else {
            return;
        };
        if let OpenCall {
            file: Some(request),
            key,
            ..
        } = self.memory.open_calls[index]
        {
            let revealed = shown(request);
            if request.tool == FileTool::Read && revealed.before == Content::Present {
                self.lose_content(key, ContentLoss::Binary);
            }
            self.add_to_call(index, CallResult::NONE, revealed);
        }
    }

    /// The same, for an agent whose results show only what was read.
    pub fn reveal_read(&mut self, handle: &str, shown: impl FnOnce(FileRequest) -> Content) {
        self.reveal(handle, |request| match request.tool {
            FileTool::Read => Revealed::before(shown(request)),
            _ => Revealed::default(),
        });
    }

    /// Replaces what the call's input told of files. It comes before the call's `result`.
    pub fn set_operations(&mut self, handle: &str, operations: Vec<FileOp>) {
        if let Some(index) = self.memory.waiting(handle) {
            self.add_to_call(
                index,
                CallResult {
                    operations,
                    ..CallResult::NONE
                },
                Revealed::default(),
            );
        }
    }

    /// Gives a call its result. After an `unknown` outcome it waits for another.
    ///
    /// `output` is asked for only if it is needed.
    pub fn result<'o>(
        &mut self,
        handle: &str,
        outcome: Outcome,
        output: impl FnOnce() -> Cow<'o, str>,
    ) {
        let Some(index) = self.memory.waiting(handle) else {
            return;
        };
        let OpenCall { is_shell, file, .. } = self.memory.open_calls[index];
        let (mut result, mut revealed) = (
            CallResult {
                outcome,
                ..CallResult::NONE
            },
            Revealed::default(),
        );
        if is_shell {
            result.output = Some(output())
                .filter(|output| !output.trim().is_empty())
                .map(Cow::into_owned);
        } else if outcome == Outcome::Failed
            && file.is_some_and(|file| file.tool == FileTool::Read)
            && words::contains_any(text::head(&output(), 400), &NO_SUCH_FILE)
        {
            revealed.before = Content::Absent;
        }
        self.add_to_call(index, result, revealed);
        if outcome != Outcome::Unknown {
            self.memory.open_calls.remove(index);
        }
    }

    fn add_to_call(&mut self, index: usize, result: CallResult, revealed: Revealed) {
        let shown = [&revealed.before, &revealed.after]
            .into_iter()
            .filter_map(Content::bytes);
        let told = result.operations.iter().flat_map(FileOp::blobs);
        self.count_contents(self.memory.open_calls[index].key, shown.chain(told));
        self.open
            .count(result.output.as_ref().map_or(0, String::len));
        let OpenCall {
            session,
            key,
            record,
            ..
        } = &self.memory.open_calls[index];
        if let Some(Event::Call(call)) = self.open.event(session, *key) {
            call.result.update(result);
            if let Some(operation) = call.result.operations.first_mut() {
                revealed.add_to(operation);
            }
        } else {
            let keys: [Key; 2] = [*key, *record];
            self.open.push(
                session,
                None,
                Event::Result(Box::new(LateResult {
                    keys,
                    result,
                    revealed,
                })),
            );
        }
    }

    /// Gives a call the last outcome that it will get, even if that is `unknown`.
    pub fn close(&mut self, handle: &str, outcome: Outcome) {
        if outcome != Outcome::Unknown {
            self.result(handle, outcome, Cow::default);
        } else if let Some(index) = self.memory.waiting(handle) {
            self.memory.open_calls.remove(index);
        }
    }
}
