//! A JSON file that is mostly one long list, read an item at a time so that memory stays flat.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::files;
use super::json::{Json, Object};
use super::lines::ZSTD_MAGIC;
use crate::agents::ReadError;
use crate::text::lists;

/// A smaller file is held whole, as text in memory is parsed several times faster.
const HELD_BYTES: u64 = 4 << 20;

/// The keys that lead to the list, each as space-separated choices. Empty if the file is the list.
type Route = &'static [&'static str];

enum Text<'a> {
    Held(Cow<'a, str>),
    InFile,
    Compressed(&'a [u8]),
}

pub struct Document<'a> {
    path: &'a Path,
    route: Route,
    text: Text<'a>,
    /// It is the first record of a log, so more may follow it.
    is_first_record: bool,
    /// The object that holds the list, as JSON, with the list left empty.
    pub head: String,
    /// Of the list, if there is one.
    pub length: Option<usize>,
}

impl<'a> Document<'a> {
    /// Checks that all of it is JSON, so that a half-written file gives nothing.
    pub fn open(path: &'a Path, route: Route) -> Result<Self, ReadError> {
        Self::new(path, Text::of_file(path)?, route, false)
    }

    pub fn first_record(path: &'a Path, route: Route) -> Result<Self, ReadError> {
        Self::new(path, Text::of_file(path)?, route, true)
    }

    /// A value of the database at `path`, which may be compressed.
    pub fn stored(path: &'a Path, bytes: &'a [u8], route: Route) -> Result<Self, ReadError> {
        Self::new(path, Text::of_value(bytes)?, route, false)
    }

    fn new(
        path: &'a Path,
        text: Text<'a>,
        route: Route,
        is_first_record: bool,
    ) -> Result<Self, ReadError> {
        let document = Self {
            path,
            route,
            text,
            is_first_record,
            head: String::new(),
            length: None,
        };
        let mut outline = Outline::default();
        document.walk(&mut outline)?;
        Ok(Self {
            head: serde_json::to_string(&outline.fields).unwrap_or_default(),
            length: outline.length,
            ..document
        })
    }

    pub fn head(&self) -> Object<'_> {
        Json::new(&self.head).object()
    }

    /// Hands over each item of the list, with its position.
    pub fn for_each(&self, read: impl FnMut(usize, Json<'_>)) -> Result<(), ReadError> {
        self.walk(&mut Items(read))
    }

    fn walk(&self, pass: &mut impl Pass) -> Result<(), ReadError> {
        let streamed = |text: Box<dyn Read + 'a>| {
            serde_json::Deserializer::from_reader(BufReader::with_capacity(256 << 10, text))
        };
        let result = match &self.text {
            Text::Held(text) => self.walk_in(serde_json::Deserializer::from_str(text), pass),
            Text::InFile => {
                let text = files::decoded(files::open_document(self.path)?);
                self.walk_in(streamed(Box::new(text)), pass)
            }
            Text::Compressed(bytes) => {
                let text = zstd::Decoder::with_buffer(*bytes)?.take(files::MAX_DOCUMENT_BYTES);
                self.walk_in(streamed(Box::new(text)), pass)
            }
        };
        result.map_err(|error| {
            if error.is_io() {
                ReadError::Io(error.into())
            } else {
                files::not_whole(self.path, &error)
            }
        })
    }

    fn walk_in<'de>(
        &self,
        mut json: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
        pass: &mut impl Pass,
    ) -> serde_json::Result<()> {
        Step {
            route: self.route,
            pass,
        }
        .deserialize(&mut json)?;
        if self.is_first_record {
            Ok(())
        } else {
            json.end()
        }
    }
}

impl<'a> Text<'a> {
    fn of_file(path: &Path) -> Result<Self, ReadError> {
        Ok(if path.metadata()?.len() <= HELD_BYTES {
            Self::Held(files::read_text(path)?.into())
        } else {
            Self::InFile
        })
    }

    fn of_value(bytes: &'a [u8]) -> Result<Self, ReadError> {
        if !bytes.starts_with(&ZSTD_MAGIC) {
            return Ok(Self::Held(String::from_utf8_lossy(bytes)));
        }
        let mut start = Vec::new();
        zstd::Decoder::with_buffer(bytes)?
            .take(HELD_BYTES)
            .read_to_end(&mut start)?;
        Ok(if (start.len() as u64) < HELD_BYTES {
            Self::Held(String::from_utf8_lossy(&start).into_owned().into())
        } else {
            Self::Compressed(bytes)
        })
    }
}

/// What one reading of the file does with the list, and with the fields beside it.
trait Pass {
    fn list<'de, A: SeqAccess<'de>>(&mut self, items: A) -> Result<(), A::Error>;

    /// Where to keep the fields, if they are wanted.
    fn fields(&mut self) -> Option<&mut BTreeMap<String, Box<RawValue>>>;
}

#[derive(Default)]
struct Outline {
    fields: BTreeMap<String, Box<RawValue>>,
    length: Option<usize>,
}

impl Pass for Outline {
    fn list<'de, A: SeqAccess<'de>>(&mut self, mut items: A) -> Result<(), A::Error> {
        let length = self.length.get_or_insert(0);
        while items.next_element::<IgnoredAny>()?.is_some() {
            *length += 1;
        }
        Ok(())
    }

    fn fields(&mut self) -> Option<&mut BTreeMap<String, Box<RawValue>>> {
        Some(&mut self.fields)
    }
}

struct Items<F>(F);

impl<F: FnMut(usize, Json<'_>)> Pass for Items<F> {
    fn list<'de, A: SeqAccess<'de>>(&mut self, mut items: A) -> Result<(), A::Error> {
        let mut position = 0;
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            (self.0)(position, Json::new(item.get()));
            position += 1;
        }
        Ok(())
    }

    fn fields(&mut self) -> Option<&mut BTreeMap<String, Box<RawValue>>> {
        None
    }
}

/// A value on the way to the list. One of another type than the route expects holds no list.
struct Step<'a, P> {
    route: Route,
    pass: &'a mut P,
}

impl<'de, P: Pass> DeserializeSeed<'de> for Step<'_, P> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de, P: Pass> Visitor<'de> for Step<'_, P> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        match self.route {
            [] => self.pass.list(items),
            _ => IgnoredAny.visit_seq(items).map(drop),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let [wanted, route @ ..] = self.route else {
            return IgnoredAny.visit_map(map).map(drop);
        };
        while let Some(key) = map.next_key::<String>()? {
            let is_on_route = lists(wanted, &key);
            let fields = if route.is_empty() {
                self.pass.fields()
            } else {
                None
            };
            match fields {
                Some(fields) if is_on_route => {
                    fields.extend(RawValue::from_string("[]".into()).map(|empty| (key, empty)))
                }
                Some(fields) => _ = fields.insert(key, map.next_value()?),
                None if is_on_route => {}
                None => _ = map.next_value::<IgnoredAny>()?,
            }
            if is_on_route {
                map.next_value_seed(Step {
                    route,
                    pass: &mut *self.pass,
                })?;
            }
        }
        Ok(())
    }
}
