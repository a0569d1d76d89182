//! What the input of a file tool asks for. Agents name the same few things in many ways.

use serde::{Deserialize, Serialize};

use super::json::{Json, Object};
use crate::ledger::{Content, Edit, FileAction, FileOp, patch_operations};
use crate::model::path;
use crate::text::lists;

const PATH: &str = "file_path filePath path absolute_path AbsolutePath TargetFile notebook_path target_file source_path";
const OLD: &str = "old_string oldString old_str oldStr old_text oldText old before TargetContent";
const NEW: &str =
    "new_string newString new_str newStr new_text newText new after ReplacementContent";
const ALL: &str = "replace_all replaceAll change_all allow_multiple AllowMultiple";
const CONTENT: &str = "content contents file_text CodeContent";
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileTool {
    Read,
    /// It writes or edits, as its arguments say.
    Change,
    Patch,
    Delete,
    Move,
    Copy,
}

const TOOLS: [(FileTool, &str); 6] = [
    (
        FileTool::Read,
        "read read_file read_file_v2 readfile read_files view view_file fs_read",
    ),
    (
        FileTool::Change,
        "write write_file writefile write_to_file create create_file fs_write edit multiedit multistrreplace notebookedit notebook_edit editor replace \
         edit_file edit_file_v2 strreplace strreplacefile str_replace search_replace replace_in_file apply_diff \
         replace_file_content multi_replace_file_content replace_string_in_file multi_replace_string_in_file \
         insert_edit_into_file str_replace_editor str_replace_based_edit_tool developer__text_editor",
    ),
    (FileTool::Patch, "apply_patch applypatch patch"),
    (FileTool::Delete, "delete delete_file delete_path"),
    (FileTool::Move, "move_path"),
    (FileTool::Copy, "copy_path"),
];

/// What a result needs to know of a call that names one file.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct FileRequest {
    pub tool: FileTool,
    /// The lines that a read asks for, counted as the tool counts them.
    pub offset: Option<u32>,
    pub limit: Option<u32>,
    /// The read may start below the first line. Tools differ in whether an `offset` counts from 0 or from 1.
    #[serde(default)]
    pub may_skip_lines: bool,
}

impl FileTool {
    /// `name` is in lower case.
    pub fn of(name: &str, fields: &Object<'_>) -> Option<Self> {
        let (tool, _) = TOOLS.iter().find(|(_, names)| lists(names, name))?;
        Some(if fields.get("command").is("view") {
            Self::Read
        } else {
            *tool
        })
    }

    /// None if the call lists several operations, as its result then holds more than one thing.
    pub fn request(self, fields: &Object<'_>) -> Option<FileRequest> {
        let listed = fields.first("operations files").objects();
        let fields = match listed.as_slice() {
            [] => fields,
            [only] => only,
            _ => return None,
        };
        let range = fields.get("view_range").items();
        let bound = |index: usize, names| range.get(index).copied().unwrap_or(fields.first(names));
        let first_line = bound(0, "start_line startLine StartLine line_offset");
        let offset = fields.get("offset");
        let start = offset.or(first_line).count();
        let last_line = bound(1, "end_line endLine EndLine");
        let length = fields.first("limit n_lines");
        let asks_for_the_end = !last_line.exists() || bound(1, "end_line").int() == Some(-1);
        // A bound that is no count of lines makes a limit of 0, so that the read is never taken to have reached the end.
        let limit = if length.exists() {
            Some(length.count().unwrap_or(0))
        } else if asks_for_the_end {
            None
        } else {
            Some(
                last_line
                    .count()
                    .unwrap_or(0)
                    .saturating_sub(start.unwrap_or(1).saturating_sub(1)),
            )
        };
        let may_skip_lines = (offset.exists() && offset.count() != Some(0))
            || (first_line.exists() && !matches!(first_line.count(), Some(0 | 1)));
        Some(FileRequest {
            tool: self,
            offset: start,
            limit,
            may_skip_lines,
        })
    }

    /// `input` is the text that `fields` were read from.
    pub fn operations(self, input: &str, fields: &Object<'_>, cwd: Option<&str>) -> Vec<FileOp> {
        let resolve = |file: &str| resolve(cwd, crate::text::head(file, MAX_PATH_BYTES));
        let file_of = |fields: &Object<'_>| fields.first(PATH).string().map(|file| resolve(&file));
        let destination = || {
            fields
                .get("destination_path")
                .string()
                .map(|file| resolve(&file))
        };
        let listed = fields.first("operations files replacements").objects();
        let each = listed
            .iter()
            .chain([fields])
            .filter_map(|fields| Some((file_of(fields)?, fields)));
        match self {
            Self::Patch => {
                let patch = fields
                    .first("patchText patch patch_content input command")
                    .str();
                patch_operations(patch.as_deref().unwrap_or(input), resolve)
            }
            // Kiro's tool also lists folders and searches.
            Self::Read => each
                .filter(|(_, fields)| !["Directory", "Search"].contains(&fields.get("mode").name()))
                .map(|(file, _)| FileOp::read(file, Content::Unknown))
                .collect(),
            Self::Change => each.map(|(file, fields)| change(file, fields)).collect(),
            Self::Delete => each
                .map(|(file, _)| FileOp::new(file, FileAction::Delete))
                .collect(),
            Self::Move => each
                .filter_map(|(file, _)| {
                    Some(FileOp::new(file, FileAction::Move { to: destination()? }))
                })
                .collect(),
            Self::Copy => each
                .filter_map(|(from, _)| {
                    Some(FileOp::new(destination()?, FileAction::Copy { from }))
                })
                .collect(),
        }
    }
}

/// File tools expand `~`. A session's folder shows where the home is, if it lies in one.
fn resolve(cwd: Option<&str>, file: &str) -> String {
    let cwd = cwd.filter(|cwd| path::is_absolute(cwd));
    let file = path::resolve(cwd, file);
    if !file.starts_with('~') {
        return file;
    }
    let folder = cwd.map(path::normalize);
    match folder.as_deref().and_then(path::home_of) {
        Some(home) => path::expand_home(&file, home),
        None => file,
    }
}

fn change(file: String, fields: &Object<'_>) -> FileOp {
    let text = |names| fields.first(names).str().map(String::from);
    let listed = fields.first("edits edit ReplacementChunks");
    let listed = if listed.raw().starts_with('{') {
        vec![listed]
    } else {
        listed.items()
    };
    let mut edits: Vec<Edit> = listed
        .into_iter()
        .map(Json::object)
        .filter_map(|edit| replacement(&edit))
        .collect();
    edits.extend(replacement(fields));
    edits.extend(text("diff").iter().flat_map(|diff| search_blocks(diff)));
    if !edits.is_empty() {
        return match edits.as_slice() {
            // Several agents create a file by replacing nothing.
            [Edit::Replace { old, new, .. }] if old.is_empty() => {
                FileOp::write(file, Content::Unknown, Content::exact(new.as_str()))
            }
            _ => FileOp::edit(file, &edits),
        };
    }
    let verb = fields.first("command mode").name();
    match text(CONTENT).or_else(|| text(NEW)) {
        Some(text) if verb == "append" => FileOp::edit(file, &[Edit::Append { text }]),
        Some(text) if verb != "insert" && !fields.get("insert_line").exists() => {
            FileOp::write(file, Content::Unknown, Content::exact(text))
        }
        // Agents differ in where they count an insertion from, so only the fact of a change is certain.
        _ => FileOp::new(file, FileAction::Edit),
    }
}

fn replacement(fields: &Object<'_>) -> Option<Edit> {
    Some(Edit::Replace {
        old: fields.first(OLD).str()?.into_owned(),
        new: fields.first(NEW).str().unwrap_or_default().into_owned(),
        all: fields.first(ALL).is_true() || fields.get("expected_replacements").int() > Some(1),
    })
}

/// Blocks that run from a line ending in `SEARCH`, through `=======`, to one ending in `REPLACE`.
fn search_blocks(diff: &str) -> Vec<Edit> {
    let is_fence = |line: &str, word: &str| {
        line.trim_end().strip_suffix(word).is_some_and(|fence| {
            fence.len() > 3 && fence.trim_matches(['<', '>', '-', '+', ' ']).is_empty()
        })
    };
    let mut edits = Vec::new();
    let mut lines = diff.split_inclusive('\n');
    while lines.any(|line| is_fence(line, "SEARCH")) {
        let old = lines
            .by_ref()
            .take_while(|line| line.trim_end() != "=======");
        let old = old
            .skip_while(|line| line.starts_with(":start_line:") || line.trim_end() == "-------")
            .collect();
        let new = lines
            .by_ref()
            .take_while(|line| !is_fence(line, "REPLACE"))
            .collect();
        edits.push(Edit::Replace {
            old,
            new,
            all: false,
        });
    }
    edits
}
