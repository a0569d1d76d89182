//! What the results of Claude Code's file tools show.

use crate::agents::support::file_tools::{FileRequest, FileTool};
use crate::agents::support::json::{Json, Object};
use crate::agents::support::shown;
use crate::ledger::{Content, End, Fidelity, Revealed};

/// `result` is the structured one, which a subagent's records lack. `text` is what the model was told.
pub fn revealed(request: FileRequest, result: Json<'_>, text: Json<'_>) -> Revealed {
    let result = result.object();
    Revealed::before(match request.tool {
        FileTool::Read if result.kind() == "text" => read(&result.get("file").object()),
        FileTool::Read => {
            shown::numbered_split_lines(&text.text(), |lines| request.end_after(lines))
        }
        _ if result.kind() == "create" || text.raw().contains("\"File created successfully") => {
            Content::Absent
        }
        _ => match shown::whole(
            result.first("originalFile originalFileContents"),
            Fidelity::WITHOUT_CRLF,
        ) {
            Content::Unknown => before_patch(result.get("structuredPatch")),
            original => original,
        },
    })
}

pub fn read(file: &Object<'_>) -> Content {
    let end = file
        .get("totalLines")
        .count()
        .map_or(End::Unknown, End::AtLine);
    file.get("content").str().map_or(Content::Present, |text| {
        shown::split_lines(&text, file.get("startLine").count().unwrap_or(1), end)
    })
}

/// A large file has no `originalFile`, but the first hunk shows some of it, with spaces for its tabs.
fn before_patch(hunks: Json<'_>) -> Content {
    let Some(hunk) = hunks.items().first().map(|hunk| hunk.object()) else {
        return Content::Present;
    };
    let mut old = String::new();
    for line in hunk.get("lines").items().into_iter().filter_map(Json::str) {
        old.extend(
            line.strip_prefix([' ', '-'])
                .into_iter()
                .flat_map(|line| [line, "\n"]),
        );
    }
    Content::lines(
        old,
        hunk.get("oldStart").count().unwrap_or(1),
        End::Unknown,
        Fidelity::LIKENESS,
    )
}
