//! Small invented histories, for the examples of rules and for `air rules test`.

use super::history::{Entry, History, PastCall, PastMessage, with_texts};
use crate::ledger::{Content, Edit, FileAction, FileOp};
use crate::model::{
    CallId, Dialect, Invocation, MessageId, Outcome, Role, SessionId, Timestamp, ToolKind, ToolUse,
    Vocabulary, path,
};

const FOLDER: &str = "/home/dev/shop";
const MAX_LINES: usize = 10_000;

/// Each call and each message takes one message of a single session.
#[derive(Default)]
pub struct Scene {
    pub history: History,
    next: i64,
}

impl Scene {
    pub fn say(&mut self, role: Role, text: &str) {
        let id = MessageId::new(SessionId::default(), self.next);
        self.history.entries.push(Entry::Message(PastMessage {
            id,
            role,
            time: Timestamp::default(),
            text: text.to_owned(),
            is_marked: !text.is_empty(),
            hangs_from: None,
        }));
        self.next += 1;
    }

    pub fn call(&mut self, call: PastCall) -> CallId {
        let id = CallId::new(SessionId::default(), self.next);
        let message_index = self.next;
        self.say(Role::Assistant, "");
        self.history.entries.push(Entry::Call(Box::new(PastCall {
            id,
            message_index,
            outcome: Outcome::Ok,
            ..call
        })));
        id
    }

    fn use_tool(&mut self, tool: &str, kind: ToolKind, operation: Option<FileOp>) {
        let operations = operation.into_iter().map(with_texts).collect();
        self.call(PastCall {
            tool: tool.to_owned(),
            action: ToolUse::Other { kind, path: None },
            operations,
            ..in_folder("")
        });
    }

    /// None if the line is not one that a scene can have.
    fn act(&mut self, line: &str) -> Option<()> {
        let file = |name: &str| path::resolve(Some(FOLDER), name);
        let text = |count: &str| {
            Some(
                (1..=count.parse::<usize>().ok()?.min(MAX_LINES))
                    .map(|number| format!("entry number {number}\n"))
                    .collect::<String>(),
            )
        };
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["read", name, lines] => self.use_tool(
                "Read",
                ToolKind::Read,
                Some(FileOp::read(file(name), Content::exact(text(lines)?))),
            ),
            ["write", name, from, to] => self.use_tool(
                "Write",
                ToolKind::Write,
                Some(FileOp::write(
                    file(name),
                    Content::exact(text(from)?),
                    Content::exact(text(to)?),
                )),
            ),
            ["edit", name, from, to] => {
                let edit = FileOp::edit(
                    file(name),
                    &[Edit::Replace {
                        old: text(from)?,
                        new: text(to)?,
                        all: false,
                    }],
                );
                self.use_tool(
                    "Edit",
                    ToolKind::Edit,
                    Some(FileOp {
                        before: Content::exact(text(from)?),
                        ..edit
                    }),
                );
            }
            ["delete", name] => self.use_tool(
                "Delete",
                ToolKind::Edit,
                Some(FileOp::new(file(name), FileAction::Delete)),
            ),
            ["mcp", tool] => self.use_tool(tool, ToolKind::Mcp, None),
            ["user", ..] => self.say(Role::User, &line["user".len()..]),
            ["agent", ..] => self.say(Role::Assistant, &line["agent".len()..]),
            _ => return None,
        }
        Some(())
    }
}

fn in_folder(command: &str) -> PastCall {
    PastCall::of(&Invocation {
        cwd: Some(FOLDER),
        ..invocation(command)
    })
}

/// The history of an example whose lines are `$ COMMAND`, what that printed, and `> ACT`. None for a plain command.
pub(super) fn scene(example: &str) -> Option<History> {
    let mut scene = Scene::default();
    for line in example.lines() {
        match (line.strip_prefix("$ "), line.strip_prefix("> ")) {
            (Some(command), _) => _ = scene.call(in_folder(command)),
            (_, Some(act)) => scene.act(act)?,
            _ => match scene.history.entries.last_mut()? {
                Entry::Call(call) => call.output += &format!("{line}\n"),
                _ => return None,
            },
        }
    }
    Some(scene.history)
}

/// An example is POSIX unless it starts with `powershell: ` or `cmd: `.
pub(super) fn invocation(example: &str) -> Invocation<'_> {
    let in_dialect = |dialect: &Dialect| {
        Some(Invocation::new(
            example.strip_prefix(dialect.name())?.strip_prefix(": ")?,
            *dialect,
        ))
    };
    Dialect::ALL
        .iter()
        .find_map(in_dialect)
        .unwrap_or(Invocation::new(example, Dialect::Posix))
}
