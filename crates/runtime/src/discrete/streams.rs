//! Launches on other libraries' streams.
//!
//! One that uses only their arrays, and has nothing to report, goes straight to the stream. Any
//! other is chained between the commands of granum's own queue, which guards its buffers and
//! status slots. A launch that is being captured in a graph can do neither: see `graphs`.

use granum_launch::{Dispatch, Parameter};
use smallvec::SmallVec;

use crate::backend::{Argument, Function, Interop, Queue};
use crate::caller::Caller;
use crate::error::Error;
use crate::work::{Completion, Work};

/// The stream that a launch runs on, and the others that must wait for it and it for them.
pub(super) struct Streams {
    interop: &'static dyn Interop,
    main: Box<dyn Queue>,
    others: SmallVec<[Box<dyn Queue>; 2]>,
}

impl Streams {
    /// `None` if the launch names no stream.
    pub fn of(
        interop: &'static dyn Interop,
        work: &Work,
        is_timed: bool,
    ) -> Result<Option<Self>, Error> {
        let Some((&main, others)) = work.streams.split_first() else { return Ok(None) };
        let others =
            others.iter().map(|&it| interop.borrow(it, false)).collect::<Result<_, _>>()?;
        Ok(Some(Self { interop, main: interop.borrow(main, is_timed)?, others }))
    }

    /// Marks the end of what the main stream has been given.
    pub fn completion(&self, work: &Work) -> Result<Completion, Error> {
        Ok(Completion { event: self.main.mark()?, _build: work.build.clone() })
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

/// Whether a launch needs nothing of granum's but the kernel.
pub(super) fn is_self_contained(work: &Work, dispatch: &Dispatch) -> bool {
    let module = work.module;
    !(module.can_fail || module.prints || module.has_indirect_words)
        && dispatch.workspace_words == 0
        && dispatch.steps.iter().all(|step| !step.is_pool)
}

/// Queues the steps of a launch whose memory is known by its addresses.
///
/// # Safety
/// `address` gives memory of the sizes that `dispatch` assumes, which lives until the steps end.
pub(super) unsafe fn enqueue(
    queue: &dyn Queue,
    work: &Work,
    dispatch: &Dispatch,
    address: impl Fn(Parameter) -> usize,
) -> Result<(), Error> {
    let mut functions = work.built.take_functions()?;
    for step in &dispatch.steps {
        let function: &mut dyn Function = &mut *functions[step.entry];
        function.set_argument(0, Argument::Words(&dispatch.words))?;
        for (index, &parameter) in (1..).zip(&work.module.parameters) {
            match parameter {
                Parameter::Local => {
                    function.set_argument(index, Argument::Local(dispatch.local_bytes))
                }
                _ => function.set_argument(index, Argument::Words(&[address(parameter) as u64])),
            }?;
        }
        // SAFETY: passed on to the caller.
        unsafe { queue.run(function, step) }?;
    }
    work.built.give_back(functions);
    Ok(())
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
