//! Reads what is new in one source, on a worker.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fingerprint::{Consumed, Fingerprint};
use super::plan::Job;
use crate::agents::{
    Batch, Format, Line, Lines, Log, MAX_LINE_BYTES, Memory, ReadError, Transcript, Versions,
    open_document, repair,
};
use crate::model::{Key, ProblemKind, Timestamp};

/// A batch is handed over after this much input even if it holds little, so that progress is saved.
const MAX_INPUT_BYTES: u64 = 16 << 20;
const MAX_REREAD_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
enum Checkpoint {
    Log {
        content: Fingerprint,
        newlines: i64,
        reader: String,
        memory: Box<Memory>,
    },
    Document(Key),
    Database(Versions),
}

/// A step in reading a source.
#[derive(Default)]
pub struct Piece {
    /// The source is being read from its start, not from its checkpoint.
    pub from_start: bool,
    pub batch: Batch,
    pub checkpoint: Option<Vec<u8>>,
    pub bytes: u64,
}

/// Takes a piece, and says whether to go on.
pub type Deliver<'a> = &'a mut dyn FnMut(Piece) -> bool;

pub fn read(job: &Job, verify: bool, deliver: Deliver<'_>) -> Result<(), ReadError> {
    let known = job
        .checkpoint
        .as_deref()
        .and_then(|saved| serde_json::from_slice(&zstd::decode_all(saved).ok()?).ok());
    let source = &job.found.source;
    let size = job.found.size;
    match source.format {
        Format::Log(start) => read_log(job, start, known, verify, deliver),
        Format::Document(read) => {
            let hash = content_hash(job)?;
            if matches!(known, Some(Checkpoint::Document(known)) if known == hash) {
                return Ok(());
            }
            read_whole(job, true, size, deliver, |out| {
                read(&source.path, out).map(|()| Checkpoint::Document(hash))
            })
        }
        Format::Database(read) => {
            let mut versions = match known {
                Some(Checkpoint::Database(versions)) if !verify => versions,
                _ => Versions::new(),
            };
            read_whole(job, versions.is_empty(), size, deliver, |out| {
                read(&source.path, &mut versions, out).map(|()| Checkpoint::Database(versions))
            })
        }
        Format::Unsupported(why) => read_whole(job, true, 0, deliver, |out| {
            out.problem(ProblemKind::Unsupported, None, why.to_owned());
            Ok(Checkpoint::Document(Key::default()))
        }),
    }
}

fn read_whole(
    job: &Job,
    from_start: bool,
    bytes: u64,
    deliver: Deliver<'_>,
    read: impl FnOnce(&mut Transcript<'_>) -> Result<Checkpoint, ReadError>,
) -> Result<(), ReadError> {
    let mut hand_over = |batch| {
        _ = deliver(Piece {
            from_start,
            batch,
            ..Piece::default()
        })
    };
    let mut out = Transcript::new(
        job.found.reader.agent,
        Memory::default(),
        file_time(job),
        &mut hand_over,
    );
    let result = read(&mut out);
    // Without a checkpoint it is read again when it is touched, and so keeps its warning.
    let has_drifted = result.is_ok() && note_drift(&mut out);
    let batch = out.take_batch();
    deliver(Piece {
        from_start,
        batch,
        checkpoint: if has_drifted {
            None
        } else {
            result.as_ref().ok().map(save)
        },
        bytes: if result.is_ok() { bytes } else { 0 },
    });
    result.map(drop)
}

fn read_log(
    job: &Job,
    start: fn(&Path, Option<&str>) -> Box<dyn Log>,
    known: Option<Checkpoint>,
    verify: bool,
    deliver: Deliver<'_>,
) -> Result<(), ReadError> {
    let path = &job.found.source.path;
    let resumed = match known {
        // A file that changed without growing was not appended to, so its ends prove nothing.
        Some(Checkpoint::Log {
            content,
            newlines,
            reader,
            memory,
        }) => Consumed::resume(path, &content, verify || job.found.size == content.offset)?
            .map(|consumed| (consumed, newlines, start(path, Some(&reader)), *memory)),
        _ => None,
    };
    let from_start = resumed.is_none();
    let (mut consumed, mut newlines, mut log, memory) =
        resumed.unwrap_or_else(|| (Consumed::default(), 0, start(path, None), Memory::default()));
    let mut lines = Lines::open(path, consumed.offset())?;
    let is_resumable = lines.is_plain();
    let mut delivered_to = consumed.offset();
    let mut unused = |_| {};
    let mut out = Transcript::new(job.found.reader.agent, memory, file_time(job), &mut unused);
    loop {
        out.line = Some(newlines + 1);
        let next = lines.next();
        let bytes = match &next {
            Ok(Some(Line::Whole(line))) if line.ends_with(b"\n") || repair::is_complete(line) => {
                if let Err(cause) =
                    repair::for_each_record(line, |record| log.read(record, &mut out))
                {
                    out.skipped(out.line, cause);
                }
                Some(*line)
            }
            Ok(Some(Line::TooLong { piece, is_first })) => {
                if *is_first {
                    out.skipped(
                        out.line,
                        format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20),
                    );
                }
                Some(*piece)
            }
            _ => None,
        };
        if let Some(bytes) = bytes {
            consumed.push(bytes);
            let is_line_end = bytes.ends_with(b"\n");
            newlines += i64::from(is_line_end);
            if !is_line_end
                || !(out.is_full() || consumed.offset() - delivered_to >= MAX_INPUT_BYTES)
            {
                continue;
            }
        } else {
            note_drift(&mut out);
        }
        // Some agents name the folder in another file, which may have been caught half-written.
        let is_worth_rereading = out.lacks_folder() && consumed.offset() <= MAX_REREAD_BYTES;
        let checkpoint = (is_resumable && !is_worth_rereading && !out.is_within_call).then(|| {
            let content = consumed.fingerprint();
            let memory = out.memory.clone();
            save(&Checkpoint::Log {
                content,
                newlines,
                reader: log.save(),
                memory: Box::new(memory),
            })
        });
        let piece = Piece {
            from_start,
            batch: out.take_batch(),
            checkpoint,
            bytes: consumed.offset() - delivered_to,
        };
        delivered_to = consumed.offset();
        if !deliver(piece) || bytes.is_none() {
            return next.map(drop).map_err(Into::into);
        }
    }
}

fn note_drift(out: &mut Transcript<'_>) -> bool {
    out.stop_waiting();
    let has_drifted = out.suggests_drift();
    if has_drifted {
        out.problem(
            ProblemKind::NoMessages,
            None,
            "it has content, but none of it could be read as a message".into(),
        );
    }
    has_drifted
}

fn save(checkpoint: &Checkpoint) -> Vec<u8> {
    zstd::bulk::compress(&serde_json::to_vec(checkpoint).unwrap_or_default(), 1).unwrap_or_default()
}

fn file_time(job: &Job) -> Timestamp {
    job.found
        .source
        .path
        .metadata()
        .and_then(|file| file.modified())
        .map_or_else(|_| Timestamp::now(), Into::into)
}

/// A companion that is a folder counts by its time, which moves when a file is added to it.
fn content_hash(job: &Job) -> Result<Key, ReadError> {
    let source = &job.found.source;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(open_document(&source.path)?)?;
    for companion in &source.companions {
        match companion.metadata() {
            Ok(metadata) if metadata.is_file() => {
                _ = open_document(companion).map(|file| hasher.update_reader(file))
            }
            Ok(metadata) => _ = hasher.update(format!("{:?}", metadata.modified().ok()).as_bytes()),
            Err(_) => {}
        }
    }
    Ok(Key::of(&[hasher.finalize().as_bytes()]))
}
