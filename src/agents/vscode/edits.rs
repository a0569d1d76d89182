//! The edits that follow a session's snapshot in its log. Both can be huge, so neither is held.
//!
//! A first reading keeps the few edits to the snapshot's own requests, and learns where each added request is last edited.
//! A second one holds an added request only until then.

use std::ops::Range;

use crate::agents::support::json::{Json, Object};

const WHOLE: i64 = 0;
const SET: i64 = 1;
const SPLICE: i64 = 2;

pub struct Edits {
    pub title: Option<String>,
    /// For each request of the snapshot, and then for each that was added. One that a rewind took back stays, as its calls ran.
    revisions: Vec<Revision>,
    /// Where the document's present requests are in `revisions`.
    current: Vec<usize>,
    /// Those in `revisions` whose values this reading keeps.
    kept: Range<usize>,
    /// How many edits have been read.
    count: usize,
    /// In the second reading, each revision's `last_edit` from the first.
    finished_at: Vec<usize>,
}

/// Values are JSON.
#[derive(Default)]
struct Revision {
    /// The request, unless it is in the snapshot.
    added: Option<String>,
    /// How many parts of the response are kept, and the list that follows them.
    splices: Vec<(usize, String)>,
    result: Option<String>,
    last_edit: usize,
}

/// A request with its edits applied.
pub struct Request<'a> {
    pub fields: Object<'a>,
    pub parts: Vec<Json<'a>>,
    pub result: Json<'a>,
}

impl Edits {
    pub fn after_snapshot(requests: usize) -> Self {
        Self {
            title: None,
            revisions: std::iter::repeat_with(Revision::default)
                .take(requests)
                .collect(),
            current: (0..requests).collect(),
            kept: 0..requests,
            count: 0,
            finished_at: Vec::new(),
        }
    }

    /// For the second reading. None if no request was added.
    pub fn again(self) -> Option<Self> {
        let in_snapshot = self.kept.end;
        (self.revisions.len() > in_snapshot).then(|| Self {
            kept: in_snapshot..usize::MAX,
            finished_at: self
                .revisions
                .iter()
                .map(|revision| revision.last_edit)
                .collect(),
            ..Self::after_snapshot(in_snapshot)
        })
    }

    pub fn add(&mut self, line: &str) -> serde_json::Result<()> {
        let line = Object::parse(line)?;
        self.count += 1;
        let kind = line.get("kind").int();
        let value = line.get("v");
        let keep = match kind {
            Some(SET) => 0,
            _ => line
                .get("i")
                .count()
                .map_or(usize::MAX, |keep| keep as usize),
        };
        match (kind, &line.get("k").items()[..]) {
            (Some(WHOLE), _) => {
                self.title = value.get("customTitle").string();
                self.splice(0, value.get("requests"));
            }
            (Some(SET), [key]) if key.is("customTitle") => self.title = value.string(),
            (Some(SET | SPLICE), [key]) if key.is("requests") => self.splice(keep, value),
            (Some(SET | SPLICE), [list, index, key]) if list.is("requests") => {
                let index = index
                    .count()
                    .and_then(|index| self.current.get(index as usize));
                let Some(&index) = index else {
                    return Ok(());
                };
                let revision = &mut self.revisions[index];
                revision.last_edit = self.count;
                match key.name() {
                    _ if !self.kept.contains(&index) => {}
                    "response" => {
                        revision.splices.push((keep, value.raw().to_owned()));
                    }
                    "result" => revision.result = Some(value.raw().to_owned()),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn splice(&mut self, keep: usize, requests: Json<'_>) {
        self.current.truncate(keep);
        for request in requests.items() {
            self.current.push(self.revisions.len());
            self.revisions.push(Revision {
                added: self
                    .kept
                    .contains(&self.revisions.len())
                    .then(|| request.raw().to_owned()),
                last_edit: self.count,
                ..Revision::default()
            });
        }
    }

    pub fn applied_to<'a>(&'a self, position: usize, request: Json<'a>) -> Request<'a> {
        let fields = request.object();
        let mut parts = fields.get("response").items();
        let mut result = fields.get("result");
        if let Some(revision) = self.revisions.get(position) {
            for (keep, added) in &revision.splices {
                parts.truncate(*keep);
                parts.extend(Json::new(added).items());
            }
            result = revision.result.as_deref().map_or(result, Json::new);
        }
        Request {
            fields,
            parts,
            result,
        }
    }

    /// Hands over, in order, the added requests that no later edit touches.
    pub fn take_finished(&mut self, mut read: impl FnMut(Request<'_>)) {
        while self
            .finished_at
            .get(self.kept.start)
            .is_some_and(|last| *last <= self.count)
            && let Some(revision) = self.revisions.get(self.kept.start)
        {
            let added = revision.added.as_deref().unwrap_or_default();
            read(self.applied_to(self.kept.start, Json::new(added)));
            self.revisions[self.kept.start] = Revision::default();
            self.kept.start += 1;
        }
    }
}
