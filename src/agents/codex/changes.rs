//! What Codex records of a patch once it has been applied. It knows more than the patch's own text.

use crate::agents::support::json::Json;
use crate::agents::support::shown;
use crate::ledger::{Content, Fidelity, FileAction, FileOp, parse_hunks};
use crate::model::{Outcome, path};

pub fn outcome(status: &str, succeeded: bool) -> Outcome {
    match status {
        "declined" => Outcome::Blocked,
        _ if succeeded || status == "completed" => Outcome::Ok,
        _ => Outcome::Failed,
    }
}

pub fn operations(changes: Json<'_>, cwd: Option<&str>) -> Vec<FileOp> {
    let mut operations = Vec::new();
    for (file, change) in changes.object().entries() {
        let file = path::resolve(cwd, &file.text());
        let change = change.object();
        let content = || shown::whole(change.get("content"), Fidelity::EXACT);
        match change.kind() {
            "add" => operations.push(FileOp::write(file, Content::Unknown, content())),
            "delete" => operations.push(FileOp {
                before: content(),
                ..FileOp::new(file, FileAction::Delete)
            }),
            _ => {
                let diff = change.get("unified_diff").text();
                let to = change.get("move_path").string();
                match parse_hunks(&diff) {
                    Some(hunks) if !hunks.is_empty() => {
                        operations.push(FileOp::edit(&file, &hunks))
                    }
                    _ if to.is_some() && !diff.contains("@@") => {}
                    _ => operations.push(FileOp::new(&file, FileAction::Edit)),
                }
                operations.extend(to.map(|to| {
                    FileOp::new(
                        file,
                        FileAction::Move {
                            to: path::resolve(cwd, &to),
                        },
                    )
                }));
            }
        }
    }
    for operation in &mut operations {
        operation.style = crate::ledger::ToolStyle::Patch;
    }
    operations
}
