//! What the results of Claude Code's file tools show.

use crate::agents::Transcript;
use crate::agents::support::file_tools::{FileRequest, FileTool};
use crate::agents::support::json::{Json, Nested};
use crate::agents::support::shown;
use crate::ledger::{Content, End, Extent, Fidelity, Revealed, Witness, numbered_lines};

/// What is kept beside the text of a result. It is much of a transcript, so it is read in the same pass as its line.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Details<'a> {
    r#type: Json<'a>,
    file: Nested<ReadFile<'a>>,
    original_file: Json<'a>,
    original_file_contents: Json<'a>,
    structured_patch: Json<'a>,
    /// What a write put in the file.
    content: Json<'a>,
    stale_read_file_state_hint: Json<'a>,
    user_modified: Json<'a>,
    file_path: Json<'a>,
    pub background_task_id: Json<'a>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ReadFile<'a> {
    content: Json<'a>,
    start_line: Json<'a>,
    num_lines: Json<'a>,
    total_lines: Json<'a>,
}

/// A subagent's records lack the details. `text` is what the model was told.
pub fn revealed(request: FileRequest, details: &Details<'_>, text: Json<'_>) -> Revealed {
    let opening = crate::text::head(text.raw(), 100);
    Revealed::before(match request.tool {
        FileTool::Read if details.r#type.is("text") => read(&details.file),
        FileTool::Read
            if details.r#type.is("pdf")
                || (opening.starts_with('[') && opening.contains("\"image\"")) =>
        {
            Content::Present
        }
        FileTool::Read => {
            shown::numbered_split_lines(&text.text(), |lines| request.end_after(lines))
        }
        _ if details.r#type.is("create") || opening.contains("\"File created successfully") => {
            Content::Absent
        }
        _ => match shown::whole(
            details.original_file.or(details.original_file_contents),
            Fidelity::WITHOUT_CRLF,
        ) {
            Content::Unknown => details
                .content
                .str()
                .and_then(|written| before_write(&written, details.structured_patch))
                .unwrap_or_else(|| before_patch(details.structured_patch)),
            original => original,
        },
    })
}

/// A file that the user attached comes as a read does.
pub fn attached(content: Json<'_>) -> Content {
    read(
        &serde_json::from_str::<Details<'_>>(content.raw())
            .unwrap_or_default()
            .file,
    )
}

/// That something else changed a file, and then each run of its new lines that the snippet shows.
pub fn changed(snippet: &str) -> Vec<Content> {
    // A long snippet is cut at any character.
    let mut rest = match snippet.rsplit_once("\n... [") {
        Some((kept, _)) => kept
            .trim_end_matches('\n')
            .rsplit_once('\n')
            .map_or("", |(whole, _)| whole),
        None => snippet,
    };
    let mut contents = vec![Content::Present];
    while !rest.is_empty() {
        match numbered_lines(rest).filter(|run| run.count > 0) {
            Some(run) => {
                rest = run.rest;
                contents.push(Content::lines(
                    run.text + "\n",
                    run.first_line,
                    End::Unknown,
                    Fidelity::LINES,
                ));
            }
            None => rest = rest.split_once('\n').map_or("", |(_, later)| later),
        }
    }
    contents
}

/// The user changed an edit in the editor before accepting it, so the file is not what the call asked for.
pub fn note_amended_edit(details: &Details<'_>, out: &mut Transcript<'_>) {
    if details.user_modified.is_true()
        && let Some(file) = details.file_path.string()
    {
        out.sighting(None, &file, Content::Present, Witness::OutsideChange);
    }
}

/// A command's result names the files that it changed, of those that the session had read.
pub fn note_files_changed(details: &Details<'_>, out: &mut Transcript<'_>) {
    let hint = details.stale_read_file_state_hint.text();
    let Some((_, list)) = hint.split_once("previously read: ") else {
        return;
    };
    let list = list
        .rsplit_once(". Call Read")
        .map_or(list, |(list, _)| list);
    let list = list
        .rsplit_once(" and ")
        .filter(|(_, rest)| rest.ends_with(" more"))
        .map_or(list, |(list, _)| list);
    for file in list.split(", ").filter(|file| !file.contains('\n')) {
        out.sighting(None, file, Content::Present, Witness::OutsideChange);
    }
}

fn read(file: &ReadFile<'_>) -> Content {
    let Some(text) = file.content.str() else {
        return Content::Present;
    };
    let first_line = file.start_line.count().unwrap_or(1);
    let end = file.total_lines.count().map_or(End::Unknown, End::AtLine);
    let is_miscounted = |lines: u32| lines.abs_diff(shown::count_split(&text) as u32) > 1;
    if file.num_lines.count().is_some_and(is_miscounted) {
        return Content::lines(text, first_line, End::Unknown, Fidelity::LIKENESS);
    }
    shown::split_lines(text, first_line, end)
}

/// The whole of a large file that was overwritten, by undoing the hunks on what was written. None if they do not fit.
fn before_write(written: &str, hunks: Json<'_>) -> Option<Content> {
    let hunks = hunks.objects();
    let mut new = written.split_inclusive('\n');
    let mut old = String::new();
    let mut passed = 0;
    for hunk in &hunks {
        let start = hunk.get("newStart").count()?.saturating_sub(1) as usize;
        old.extend(new.by_ref().take(start.checked_sub(passed)?));
        passed = start;
        let mut follows_removal = false;
        for line in hunk.get("lines").items().into_iter().filter_map(Json::str) {
            match line.split_at_checked(1)? {
                ("-", text) => old.extend([text, "\n"]),
                // "No newline at end of file", of the line above.
                ("\\", _) if follows_removal => _ = old.pop(),
                ("\\", _) => {}
                (sign, text) => {
                    let line = new.next().filter(|line| line.trim() == text.trim())?;
                    old.extend((sign == " ").then_some(line));
                    passed += 1;
                }
            }
            follows_removal = line.starts_with('-');
        }
    }
    old.extend(new);
    // Hunks show two spaces for each leading tab. So a removed line may have had either, and so may a line that looks unchanged.
    let hides_indents = old
        .lines()
        .any(|line| line.starts_with("  ") || line.starts_with('\t'));
    let fidelity = if hides_indents {
        Fidelity::LIKENESS
    } else {
        Fidelity::WITHOUT_CRLF
    };
    (!hunks.is_empty()).then(|| Content::shown(old, Extent::Whole, fidelity))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn is_copy(written: &str, lines: &[&str]) -> bool {
        let hunks = serde_json::json!([{"newStart": 1, "lines": lines}]).to_string();
        match before_write(written, Json::new(&hunks)) {
            Some(Content::Seen { fidelity, .. }) => !fidelity.is_altered,
            other => panic!("not rebuilt: {other:?}"),
        }
    }

    #[test]
    fn a_file_rebuilt_from_hunks_is_a_copy_only_if_no_indent_can_have_been_a_tab() {
        assert!(!is_copy(
            "all:\n    echo\n",
            &[" all:", "-  cc", "+    echo"]
        ));
        assert!(!is_copy("b:\n  cc\n", &["-a:", "+b:", "   cc"]));
        assert!(!is_copy("b:\n\tcc\n", &["-a:", "+b:"]));
        assert!(is_copy("all:\n\techo\n", &[" all:", "- * cc", "+  echo"]));
    }
}
