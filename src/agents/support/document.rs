//! A JSON file that is mostly one long list, read an item at a time so that memory stays flat.

use std::collections::BTreeMap;
use std::fmt;
use std::io::BufReader;
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::files;
use super::json::{Json, Object};
use crate::agents::ReadError;
use crate::text::lists;

/// A smaller file is held whole, as text in memory is parsed several times faster.
const HELD_BYTES: u64 = 4 << 20;

/// The keys that lead to the list, each as space-separated choices. Empty if the file is the list.
type Route = &'static [&'static str];

pub struct Document<'a> {
    path: &'a Path,
    route: Route,
    held: Option<String>,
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
        Self::new(path, route, false)
    }

    pub fn first_record(path: &'a Path, route: Route) -> Result<Self, ReadError> {
        Self::new(path, route, true)
    }

    fn new(path: &'a Path, route: Route, is_first_record: bool) -> Result<Self, ReadError> {
        let is_small = path.metadata()?.len() <= HELD_BYTES;
        let held = is_small.then(|| files::read_text(path)).transpose()?;
        let document = Self {
            path,
            route,
            held,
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
        let result = match &self.held {
            Some(text) => self.walk_in(serde_json::Deserializer::from_str(text), pass),
            None => {
                let text = BufReader::with_capacity(
                    256 << 10,
                    files::decoded(files::open_document(self.path)?),
                );
                self.walk_in(serde_json::Deserializer::from_reader(text), pass)
            }
        };
        result.map_err(|error| match error.is_io() {
            true => ReadError::Io(error.into()),
            false => files::not_whole(self.path, &error),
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
            match self.pass.fields().filter(|_| route.is_empty()) {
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
