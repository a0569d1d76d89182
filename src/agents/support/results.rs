//! Takes results from a reader, and joins them to their calls.
//!
//! A result is one value, whose parts may be given in any order. Most of a transcript is output that is never needed, so a
//! part is worked out only if the call has a use for it.

use std::borrow::Cow;

use super::file_tools::{FileRequest, FileTool};
use super::transcript::Transcript;
use super::words;
use crate::ledger::{Content, FileOp, Revealed};
use crate::model::{CallResult, ContentLoss, Event, LateResult, Outcome};
use crate::text;

const NO_SUCH_FILE: [&str; 5] = [
    "does not exist",
    "No such file",
    "ENOENT",
    "File not found",
    "file not found",
];

/// The call that a handle names, if one waits for its outcome.
#[derive(Clone, Copy)]
pub struct Awaited<'a> {
    handle: &'a str,
    kind: Option<Kind>,
}

#[derive(Clone, Copy)]
enum Kind {
    Shell,
    File(FileRequest),
    Other,
}

#[must_use]
pub struct ToolResult<'a> {
    call: Awaited<'a>,
    result: CallResult,
    revealed: Revealed,
    is_last: bool,
}

impl<'a> Awaited<'a> {
    pub fn exists(self) -> bool {
        self.kind.is_some()
    }

    pub fn is_shell(self) -> bool {
        matches!(self.kind, Some(Kind::Shell))
    }

    /// Whether it changes or reads the one file that it names.
    pub fn is_file_tool(self) -> bool {
        matches!(self.kind, Some(Kind::File(_)))
    }

    fn is_read(self) -> bool {
        matches!(self.kind, Some(Kind::File(request)) if request.tool == FileTool::Read)
    }

    /// After an `unknown` outcome the call waits for another.
    pub fn ended(self, outcome: Outcome) -> ToolResult<'a> {
        ToolResult {
            call: self,
            result: CallResult {
                outcome,
                ..CallResult::NONE
            },
            revealed: Revealed::default(),
            is_last: outcome != Outcome::Unknown,
        }
    }
}

impl ToolResult<'_> {
    /// With what a command printed, or with a tool's words about its failure.
    pub fn printing<'o>(mut self, output: impl FnOnce() -> Cow<'o, str>) -> Self {
        if self.call.is_shell() {
            self.result.output = Some(output())
                .filter(|output| !output.trim().is_empty())
                .map(Cow::into_owned);
        } else if self.result.outcome == Outcome::Failed
            && self.call.is_read()
            && words::contains_any(text::head(&output(), 400), &NO_SUCH_FILE)
        {
            self.revealed.before = Content::Absent;
        }
        self
    }

    /// With what a success shows of the call's file. A read that finds it merely `Present` is one of a file that is not text.
    pub fn showing(mut self, shown: impl FnOnce(FileRequest) -> Revealed) -> Self {
        if let (Some(Kind::File(request)), Outcome::Ok) = (self.call.kind, self.result.outcome) {
            self.revealed = shown(request);
        }
        self
    }

    /// The same, for an agent whose results show only what was read.
    pub fn showing_read(self, shown: impl FnOnce(FileRequest) -> Content) -> Self {
        if self.call.is_read() {
            self.showing(|request| Revealed::before(shown(request)))
        } else {
            self
        }
    }

    /// With operations that replace those which the call's input told.
    pub fn changing(mut self, operations: Vec<FileOp>) -> Self {
        self.result.operations = operations;
        self
    }

    /// No other result will come, even if this one's outcome is `unknown`.
    pub fn for_good(self) -> Self {
        Self {
            is_last: true,
            ..self
        }
    }
}

impl Transcript<'_> {
    pub fn awaited<'h>(&self, handle: &'h str) -> Awaited<'h> {
        let kind = self.memory.waiting(handle).map(|index| {
            let call = &self.memory.open_calls[index];
            match call.file {
                _ if call.is_shell => Kind::Shell,
                Some(request) => Kind::File(request),
                None => Kind::Other,
            }
        });
        Awaited { handle, kind }
    }

    pub fn result(&mut self, ended: ToolResult<'_>) {
        let Some(index) = self.memory.waiting(ended.call.handle) else {
            return;
        };
        if ended.call.is_read() && ended.revealed.before == Content::Present {
            self.lose_content(self.memory.open_calls[index].key, ContentLoss::Binary);
        }
        if matches!(
            ended.result.outcome,
            Outcome::Failed | Outcome::Blocked | Outcome::Interrupted
        ) {
            let key = self.memory.open_calls[index].key;
            self.memory.without_command.retain(|call| call.key != key);
        } else if ended.is_last {
            let key = self.memory.open_calls[index].key;
            self.warn_of_missing_commands(|call| call.key == key);
        }
        self.add_to_call(index, ended.result, ended.revealed);
        if ended.is_last {
            self.memory.open_calls.remove(index);
        }
    }

    /// Gives a call an outcome, and nothing more.
    pub fn close(&mut self, handle: &str, outcome: Outcome) {
        self.result(self.awaited(handle).ended(outcome).for_good());
    }

    fn add_to_call(&mut self, index: usize, result: CallResult, revealed: Revealed) {
        let shown = [&revealed.before, &revealed.after]
            .into_iter()
            .filter_map(Content::bytes);
        let told = result.operations.iter().flat_map(FileOp::blobs);
        self.count_contents(self.memory.open_calls[index].key, shown.chain(told));
        self.open
            .count(result.output.as_ref().map_or(0, String::len));
        let open = &self.memory.open_calls[index];
        if let Some(Event::Call(call)) = self.open.event(&open.session, open.key) {
            call.result.update(result);
            if let Some(operation) = call.result.operations.first_mut() {
                revealed.add_to(operation);
            }
        } else {
            let late = LateResult {
                keys: [open.key, open.record],
                result,
                revealed,
            };
            self.open
                .push(&open.session, None, Event::Result(Box::new(late)));
        }
    }
}
