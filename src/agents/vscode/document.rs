//! Replays the edits to a session's document, keeping only what is read of it.

use crate::agents::support::json::{Json, Object};
use crate::model::Timestamp;

const WHOLE: i64 = 0;
const SET: i64 = 1;
const SPLICE: i64 = 2;

#[derive(Default)]
pub struct Document {
    pub session_id: Option<String>,
    pub title: String,
    pub created: Option<Timestamp>,
    /// Those that a rewind took back too, as their calls ran.
    pub requests: Vec<Request>,
    /// Where the document's present requests are in `requests`.
    current: Vec<usize>,
}

pub struct Request {
    pub id: String,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    /// Empty unless a person typed it.
    pub prompt: String,
    /// As JSON.
    pub parts: Vec<String>,
    pub rounds: String,
    pub results: String,
}

impl Request {
    fn new(request: &Object<'_>) -> Self {
        let prompt = request
            .get("message")
            .get("text")
            .string()
            .filter(|_| !request.get("isSystemInitiated").is_true());
        let mut new = Self {
            id: request.first("requestId timestamp").raw().to_owned(),
            time: request.get("timestamp").time(),
            model: request.get("modelId").string(),
            prompt: prompt.unwrap_or_default(),
            parts: Vec::new(),
            rounds: String::new(),
            results: String::new(),
        };
        new.splice(Some(0), request.get("response"));
        new.set_result(request.get("result"));
        new
    }

    fn splice(&mut self, keep: Option<usize>, parts: Json<'_>) {
        self.parts.truncate(keep.unwrap_or(usize::MAX));
        self.parts
            .extend(parts.items().into_iter().map(|part| part.raw().to_owned()));
    }

    fn set_result(&mut self, result: Json<'_>) {
        let metadata = result.get("metadata").object();
        self.rounds = metadata.get("toolCallRounds").raw().to_owned();
        self.results = metadata.get("toolCallResults").raw().to_owned();
    }
}

impl Document {
    pub fn replace(&mut self, whole: &Object<'_>) {
        self.session_id = whole.get("sessionId").string();
        self.title = whole.get("customTitle").text().into_owned();
        self.created = whole.get("creationDate").time();
        self.splice(Some(0), whole.get("requests"));
    }

    fn splice(&mut self, keep: Option<usize>, requests: Json<'_>) {
        self.current.truncate(keep.unwrap_or(usize::MAX));
        for request in requests.objects() {
            self.current.push(self.requests.len());
            self.requests.push(Request::new(&request));
        }
    }

    pub fn edit(&mut self, line: &str) -> serde_json::Result<()> {
        let line = Object::parse(line)?;
        let (kind, value) = (line.get("kind").int(), line.get("v"));
        let keep = if kind == Some(SET) {
            Some(0)
        } else {
            line.get("i").count().map(|keep| keep as usize)
        };
        match (kind, &line.get("k").items()[..]) {
            (Some(WHOLE), _) => self.replace(&value.object()),
            (Some(SET), [key]) if key.is("customTitle") => self.title = value.text().into_owned(),
            (Some(SET | SPLICE), [key]) if key.is("requests") => self.splice(keep, value),
            (Some(SET | SPLICE), [list, index, key]) if list.is("requests") => {
                let index = index
                    .count()
                    .and_then(|index| self.current.get(index as usize));
                match (index.map(|index| &mut self.requests[*index]), key.name()) {
                    (Some(request), "response") => request.splice(keep, value),
                    (Some(request), "result") => request.set_result(value),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }
}
