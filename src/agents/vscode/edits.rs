//! The edits that follow a session's snapshot in its log. The snapshot can be huge, so they are gathered first, and applied as it is read.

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
}

/// Values are JSON.
#[derive(Default)]
struct Revision {
    /// The request, unless it is in the snapshot.
    added: Option<String>,
    /// How many parts of the response are kept, and the list that follows them.
    splices: Vec<(usize, String)>,
    result: Option<String>,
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
        }
    }

    pub fn add(&mut self, line: &str) -> serde_json::Result<()> {
        let line = Object::parse(line)?;
        let (kind, value) = (line.get("kind").int(), line.get("v"));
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
                match (index.map(|index| &mut self.revisions[*index]), key.name()) {
                    (Some(request), "response") => {
                        request.splices.push((keep, value.raw().to_owned()))
                    }
                    (Some(request), "result") => request.result = Some(value.raw().to_owned()),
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
                added: Some(request.raw().to_owned()),
                ..Revision::default()
            });
        }
    }

    pub fn applied_to<'a>(&'a self, position: usize, request: Json<'a>) -> Request<'a> {
        let fields = request.object();
        let (mut parts, mut result) = (fields.get("response").items(), fields.get("result"));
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

    pub fn added_requests(&self) -> impl Iterator<Item = Request<'_>> {
        let revisions = self.revisions.iter().enumerate();
        revisions.filter_map(|(position, revision)| {
            Some(self.applied_to(position, Json::new(revision.added.as_ref()?)))
        })
    }
}
