//! Splits a file into lines, in bounded memory, whether it is plain, compressed or UTF-16.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytes;

pub const MAX_LINE_BYTES: u64 = 128 << 20;
/// A line that grows past this is measured in the file before any more of it is held.
const LONG_LINE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 256 << 10;
/// Transcripts compress about tenfold.
const MAX_EXPANSION: u64 = 200;
pub const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub enum Line<'a> {
    /// With its newline, unless it is the last.
    Whole(&'a [u8]),
    /// One piece of a line past the limit. The last piece ends with the newline.
    TooLong { piece: &'a [u8], is_first: bool },
}

pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    /// A second handle on a plain file, for looking ahead.
    plain: Option<File>,
    position: u64,
    held: Vec<u8>,
    /// Bytes of the buffer that the last line borrowed.
    borrowed: usize,
    is_skipping: bool,
}

impl Lines {
    /// Starts at `offset`, which must be 0 unless the file is plain.
    pub fn open(path: &Path, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut head = Vec::new();
        file.by_ref().take(4).read_to_end(&mut head)?;
        file.seek(SeekFrom::Start(offset))?;
        let size = file.metadata()?.len();
        let (input, plain): (Box<dyn Read>, _) = if head == ZSTD_MAGIC {
            let limit = size.saturating_mul(MAX_EXPANSION).max(16 << 20);
            (
                Box::new(Bounded(zstd::Decoder::new(file)?.take(limit))),
                None,
            )
        } else if Encoding::for_bom(&head).is_some_and(|(encoding, _)| encoding != UTF_8) {
            (Box::new(DecodeReaderBytes::new(file)), None)
        } else {
            (Box::new(file), Some(File::open(path)?))
        };
        let capacity = usize::try_from(size.saturating_sub(offset))
            .map_or(BUFFER_BYTES, |left| left.clamp(8192, BUFFER_BYTES));
        let input = BufReader::with_capacity(capacity, input);
        Ok(Self {
            input,
            plain,
            position: offset,
            held: Vec::new(),
            borrowed: 0,
            is_skipping: false,
        })
    }

    /// Whether positions in the lines are positions in the file.
    pub fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    /// Passes over a line without holding it.
    pub fn skip(&mut self) -> io::Result<()> {
        self.input.consume(std::mem::take(&mut self.borrowed));
        self.position += self.input.skip_until(b'\n')? as u64;
        Ok(())
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.input.consume(std::mem::take(&mut self.borrowed));
        self.held.clear();
        self.held.shrink_to(BUFFER_BYTES);
        loop {
            let buffered = self.input.fill_buf()?;
            let newline = memchr::memchr(b'\n', buffered);
            let length = newline.map_or(buffered.len(), |at| at + 1);
            self.position += length as u64;
            if length > 0 && self.held.is_empty() && (newline.is_some() || self.is_skipping) {
                self.borrowed = length;
                let piece = &self.input.buffer()[..length];
                let was_skipping = self.is_skipping;
                self.is_skipping &= newline.is_none();
                return Ok(Some(if was_skipping {
                    Line::TooLong {
                        piece,
                        is_first: false,
                    }
                } else {
                    Line::Whole(piece)
                }));
            }
            let was_short = self.held.len() <= LONG_LINE_BYTES;
            self.held.extend_from_slice(&buffered[..length]);
            self.input.consume(length);
            if newline.is_some() || length == 0 {
                return Ok((!self.held.is_empty()).then_some(Line::Whole(&self.held)));
            }
            let ahead = if was_short && self.held.len() > LONG_LINE_BYTES {
                self.bytes_to_newline()?
            } else {
                0
            };
            if self.held.len() as u64 + ahead > MAX_LINE_BYTES {
                self.is_skipping = true;
                return Ok(Some(Line::TooLong {
                    piece: &self.held,
                    is_first: true,
                }));
            }
            self.held.reserve_exact(ahead as usize);
        }
    }

    fn bytes_to_newline(&mut self) -> io::Result<u64> {
        let Some(file) = &mut self.plain else {
            return Ok(0);
        };
        file.seek(SeekFrom::Start(self.position))?;
        Ok(
            BufReader::with_capacity(BUFFER_BYTES, file.take(MAX_LINE_BYTES)).skip_until(b'\n')?
                as u64,
        )
    }
}

/// Fails, rather than ends, at its limit.
struct Bounded<R>(io::Take<R>);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cause = match self.0.read(buffer) {
            Ok(0) if self.0.limit() == 0 => {
                format!("it expands more than {MAX_EXPANSION} times, so the rest is not read")
            }
            Err(error) => format!("it cannot be decompressed: {error}"),
            read => return read,
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, cause))
    }
}
