//! Launches that go straight to another library's stream, past granum's own queue.
//!
//! Their memory is passed by address, since they hold none of granum's buffers. A launch that has
//! something to report needs a status slot, so it goes this way only in a graph: see `capture`.

use granum_launch::{Dispatch, Parameter};

use crate::backend::{Argument, Function, Queue};
use crate::error::Error;
use crate::work::Work;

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
