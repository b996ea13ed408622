//! Orders a launch with other libraries' streams.
//!
//! It runs on the first stream, after what the others hold and before what they are given next. One
//! that uses granum's buffers or status slots is ordered with granum's own queue in the same way.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Event, Interop, Queue};
use crate::build::Build;
use crate::caller::Caller;
use crate::error::Error;

/// The stream that a launch runs on, and the others that must wait for it and it for them.
pub(crate) struct ForeignStreams {
    interop: &'static dyn Interop,
    main: Box<dyn Queue>,
    others: SmallVec<[Box<dyn Queue>; 2]>,
}

impl ForeignStreams {
    /// `None` if the launch names no stream.
    pub fn of(
        interop: &'static dyn Interop,
        handles: &[usize],
        is_timed: bool,
    ) -> Result<Option<Self>, Error> {
        let Some((&main, others)) = handles.split_first() else { return Ok(None) };
        let others =
            others.iter().map(|&it| interop.borrow(it, false)).collect::<Result<_, _>>()?;
        Ok(Some(Self { interop, main: interop.borrow(main, is_timed)?, others }))
    }

    /// Marks the end of what the main stream has been given.
    pub fn completion(&self, build: &Arc<Build>) -> Result<Completion, Error> {
        Ok(Completion { event: self.main.mark()?, _build: build.clone() })
    }

    /// Puts what `enqueue` gives the main stream after the others' commands, and before their next.
    pub fn in_order(
        &self,
        own: Option<&dyn Queue>,
        enqueue: impl FnOnce(&dyn Queue) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let others = || self.others.iter().map(|other| &**other).chain(own);
        others().try_for_each(|other| self.interop.order(other, &*self.main))?;
        let outcome = enqueue(&*self.main);
        others().try_for_each(|other| self.interop.order(&*self.main, other)).and(outcome)
    }
}

/// The end of a launch on another library's stream. Its arrays must live until then.
pub struct Completion {
    event: Box<dyn Event>,
    _build: Arc<Build>,
}

impl Completion {
    /// A launch on a device that has failed counts as ended.
    pub fn is_done(&self) -> bool {
        !matches!(self.event.is_done(), Ok(false))
    }

    pub fn wait(&self, caller: &mut dyn Caller) -> Result<(), Error> {
        super::events::wait(&*self.event, caller)
    }
}
