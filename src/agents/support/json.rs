//! Tolerant, lazy views of JSON. A field of an unexpected type reads as absent.
//!
//! Most of a transcript is tool output that is never needed, so values stay unparsed until asked for.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::repair;
use crate::model::Timestamp;

/// Declares a record whose fields are all optional and borrow from the line.
macro_rules! record {
    ($case:literal, $(struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })+) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = $case, bound(deserialize = "'de: 'a"))]
        struct $name<'a> { $($(#[$attribute])* $field: $type),* }
    )+};
}
pub(crate) use record;

/// Any JSON value, or none.
#[derive(Debug, Default, Clone, Copy)]
pub struct Json<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

impl<'a> Json<'a> {
    /// Text that is not JSON reads as absent, whatever is asked of it.
    pub fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn exists(self) -> bool {
        !self.0.is_empty() && self.0 != "null"
    }

    pub fn is(self, text: &str) -> bool {
        self.name() == text
    }

    /// A string that needs no unescaping, as types and ids do, or else "".
    pub fn name(self) -> &'a str {
        self.0
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or_default()
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        if !self.0.starts_with('"') {
            return None;
        }
        if memchr::memchr(b'\\', self.0.as_bytes()).is_none() {
            return Some(self.name().into());
        }
        let decoded = serde_json::from_str::<String>(self.0)
            .or_else(|_| serde_json::from_str(&repair::without_lone_surrogates(self.0)));
        decoded.ok().map(Cow::Owned)
    }

    /// A string that is not blank.
    pub fn string(self) -> Option<String> {
        self.str()
            .filter(|text| !text.trim().is_empty())
            .map(Cow::into_owned)
    }

    /// A string, or the `text` of each block in a list, or of one block.
    pub fn text(self) -> Cow<'a, str> {
        let of_block = |block: Self| block.str().or_else(|| block.get("text").str());
        match self.0.bytes().next() {
            Some(b'[') => {
                let mut texts = self.items().into_iter().filter_map(of_block);
                let mut joined = texts.next().unwrap_or_default();
                texts.for_each(|text| joined.to_mut().extend(["\n", &text]));
                joined
            }
            _ => of_block(self).unwrap_or_default(),
        }
    }

    pub fn int(self) -> Option<i64> {
        self.0.trim_matches('"').parse().ok()
    }

    pub fn count(self) -> Option<u32> {
        self.int()?.try_into().ok()
    }

    pub fn is_true(self) -> bool {
        self.0.trim_matches('"') == "true"
    }

    pub fn time(self) -> Option<Timestamp> {
        self.exists()
            .then(|| Timestamp::parse(self.0.trim_matches('"')))?
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn items(self) -> Vec<Self> {
        if self.0.starts_with('[') {
            serde_json::from_str(self.0).unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    pub fn object(self) -> Object<'a> {
        if self.0.starts_with('{') {
            serde_json::from_str(self.0).unwrap_or_default()
        } else {
            Object::default()
        }
    }

    pub fn objects(self) -> Vec<Object<'a>> {
        self.items().into_iter().map(Self::object).collect()
    }

    pub fn get(self, key: &str) -> Self {
        self.object().get(key)
    }

    /// The JSON text of a value that is an object, or a string that holds one.
    pub fn unwrapped(self) -> Cow<'a, str> {
        self.str().unwrap_or(self.0.into())
    }
}

/// One level of a JSON object.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(Json<'a>, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        // A name has its quotes, and most differ from the key in their length.
        self.0
            .iter()
            .rev()
            .find(|(name, _)| name.0.len() == key.len() + 2 && name.is(key))
            .map(|(_, value)| *value)
            .unwrap_or_default()
    }

    /// The first of the space-separated `keys` that has a value.
    pub fn first(&self, keys: &str) -> Json<'a> {
        keys.split_ascii_whitespace()
            .map(|key| self.get(key))
            .find(|value| value.exists())
            .unwrap_or_default()
    }

    pub fn entries(&self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        self.0.iter().copied()
    }

    pub fn kind(&self) -> &'a str {
        self.get("type").name()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Vec<(Json<'de>, Json<'de>)>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::with_capacity(8);
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                Ok(entries)
            }
        }
        deserializer.deserialize_map(Entries).map(Self)
    }
}

/// A nested record, read in the same pass as its parent. Anything but an object leaves it empty.
#[derive(Default)]
pub struct Nested<T>(T);

impl<T> Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Message content: a string, or blocks.
pub struct Content<T> {
    pub text: Option<String>,
    pub blocks: Vec<Nested<T>>,
}

impl<T> Default for Content<T> {
    fn default() -> Self {
        Self {
            text: None,
            blocks: Vec::new(),
        }
    }
}

enum Shape<T> {
    Record(T),
    Content(Content<T>),
}

struct ShapeVisitor<T> {
    reads_lists: bool,
    record: PhantomData<T>,
}

macro_rules! visit_as_empty {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self::Value, E> {
            Ok(Shape::Content(Content::default()))
        }
    )+};
}

impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for ShapeVisitor<T> {
    type Value = Shape<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    visit_as_empty!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Shape::Content(Content {
            text: self.reads_lists.then(|| text.to_owned()),
            blocks: Vec::new(),
        }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Shape::Record)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut content = Content::default();
        if self.reads_lists {
            content.blocks = std::iter::from_fn(|| items.next_element().transpose())
                .collect::<Result<_, _>>()?;
        } else {
            IgnoredAny.visit_seq(items)?;
        }
        Ok(Shape::Content(content))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(
            match deserializer.deserialize_any(ShapeVisitor {
                reads_lists: false,
                record: PhantomData,
            })? {
                Shape::Record(record) => Self(record),
                Shape::Content(_) => Self::default(),
            },
        )
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Content<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(
            match deserializer.deserialize_any(ShapeVisitor {
                reads_lists: true,
                record: PhantomData,
            })? {
                Shape::Record(record) => Self {
                    text: None,
                    blocks: vec![Nested(record)],
                },
                Shape::Content(content) => content,
            },
        )
    }
}
