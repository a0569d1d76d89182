//! All that the planner may ask of the world.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use super::event::{Aside, Event, Moment};
use super::version::{Bytes, Remark};
use crate::git::Repository;
use crate::ledger::ContentRef;
use crate::model::{CallId, SessionId};

pub trait Past {
    /// In order.
    fn events(&self, path: &str) -> Result<Rc<[Event]>>;

    /// In order. They cost more than events do, so they are asked for by period.
    fn asides(&self, path: &str, period: Range<Moment>) -> Result<Vec<Aside>>;

    fn bytes(&self, content: &ContentRef) -> Result<Bytes, Remark>;

    fn family_of(&self, call: CallId) -> SessionId;

    fn repository(&self, path: &str) -> Option<Rc<Repository>>;

    /// The regular file that is there now.
    fn on_disk(&self, path: &str) -> Option<Bytes>;
}
