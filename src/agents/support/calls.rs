//! Takes calls from a reader, and gives them their keys.

use std::borrow::Cow;

use super::json::Json;
use super::keys::{self, CallRecipe};
use super::mcp;
use super::memory::{CallWithoutCommand, FirstUse, OpenCall};
use super::tools::{self, Classified};
use super::transcript::{Transcript, fact};
use crate::ledger::{Blob, FileOp, MAX_CONTENT_BYTES};
use crate::model::{Call, CallKeys, CallResult, ContentLoss, Event, Key, ToolUse, path};
use crate::text;

const MAX_COMMAND_BYTES: usize = 16 << 20;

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

    /// Tells a second record of this call from another call with its id.
    fn fingerprint(&self, reply: Key) -> Key {
        let reply = reply.0.to_be_bytes();
        let mut parts = vec![&reply[..], self.command().unwrap_or_default().as_bytes()];
        for operation in &self.input.operations {
            parts.push(operation.path.as_bytes());
            parts.extend(operation.blobs().map(|blob| &blob.hash()[..]));
        }
        Key::of(&parts)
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
        if new.input.lacks_command {
            self.memory.without_command.push(CallWithoutCommand {
                key: keys.public,
                session: self.memory.session.clone(),
                reply: self.reply.0,
                tool: fact(&new.tool),
                line: self.line,
            });
        }
        self.memory.open(OpenCall {
            handle: fact(&new.handle),
            session: self.memory.session.clone(),
            reply: self.reply.0,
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

    pub(super) fn count_contents<'b>(
        &mut self,
        call: Key,
        contents: impl Iterator<Item = &'b Blob>,
    ) {
        for bytes in contents.map(|blob| blob.bytes().len()) {
            self.open.count(bytes);
            if bytes > MAX_CONTENT_BYTES {
                self.lose_content(call, ContentLoss::TooLarge);
            }
        }
    }

    fn usual_keys(&mut self, new: &NewCall<'_>) -> CallKeys {
        let session = self.memory.session.clone();
        let tool = new.outer_tool.unwrap_or(&new.tool);
        let content = new.command().unwrap_or(tool);
        let mut recipe = CallRecipe {
            agent: self.agent,
            session: &session,
            id: new.id,
            handle: &new.handle,
            tool,
            time: self.time,
            message: self.reply.0,
            position: self.reply.1,
            trusts_id: keys::looks_unique(new.id, tool),
        };
        // An id that looks unique may still be reused. Its first call keeps the key by id, and the others go by time and place.
        let mut key_of_first = None;
        let mut public = recipe.key(content);
        if recipe.trusts_id {
            let this = FirstUse {
                id: Key::of(&[&session, recipe.handle, tool]),
                call: new.fingerprint(self.reply.0),
                public,
            };
            let first = self.memory.first_use(this);
            if first.call != this.call {
                recipe.trusts_id = false;
                public = recipe.key(content);
            }
            key_of_first = Some(first.public);
        }
        let mut former = recipe.former_keys(content);
        if key_of_first.is_some_and(|key| former.contains(&key)) {
            // The row under that key is the first call's.
            former.clear();
        }
        former.extend(
            new.input
                .former_command
                .as_deref()
                .map(|command| recipe.key(command)),
        );
        CallKeys {
            public,
            record: if content == tool {
                public
            } else {
                recipe.key(tool)
            },
            twin: None,
            former,
        }
    }
}
