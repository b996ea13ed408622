//! Records a launch in a CUDA graph, or says why it cannot be replayed.
//!
//! Nothing tells when a graph is destroyed, so the views that it uses stay on the GPU for good.

use granum_launch::Parameter;
use smallvec::SmallVec;

use super::direct;
use crate::error::Error;
use crate::queue::Graphs;
use crate::work::Work;

/// # Safety
/// The launch's arrays describe live memory, and do so at each replay.
pub(super) unsafe fn capture(graphs: &mut Graphs, work: Work, stream: usize) -> Result<(), Error> {
    let no_slot = || {
        refusal(&work, &format!("{} kernels that can fail are in graphs already", Graphs::SLOTS))
    };
    let slot =
        if work.module.can_fail { graphs.slot_for(work.kernel).ok_or_else(no_slot)? } else { 0 };
    let dispatch = work.launch.dispatch(slot, 1).map_err(Error::Unfit)?;
    for (is_obstacle, reason) in [
        (dispatch.result_words > 0, "its result is needed at once; add to an array instead"),
        (work.module.prints, "it prints"),
        (work.module.has_indirect_words, "it has too many arguments; pass an array instead"),
        (work.launch.is_serial(), "it runs in the Serial space"),
    ] {
        if is_obstacle {
            return Err(refusal(&work, reason));
        }
    }
    let ordinal = Some(graphs.interop.ordinal());
    let mut starts: SmallVec<[usize; 8]> = SmallVec::new();
    for array in work.arrays {
        let there = match array.gpu.is_some() || array.is_empty() {
            true => Some(array.clone()),
            false => array.pin_to_gpu().filter(|there| there.gpu == ordinal),
        };
        let reason = "an argument is on the host. Pass GPU arrays, or views that an earlier \
                      launch has left on the GPU";
        starts.push(there.ok_or_else(|| refusal(&work, reason))?.span().start);
    }
    graphs.keep_loaded(work.build);
    let bytes = dispatch.workspace_words.saturating_mul(8);
    let workspace = (bytes > 0).then(|| graphs.interop.graph_memory(stream, bytes)).transpose()?;
    let status = graphs.interop.address(&*graphs.status)?;
    let scratch = workspace.as_deref().map_or(Ok(status), |it| graphs.interop.address(it))?;
    let address = |parameter| match parameter {
        Parameter::Array(position) => starts[position],
        Parameter::Workspace => scratch,
        _ => status,
    };
    // SAFETY: the caller vouches for the arrays, and the graph owns the workspace.
    unsafe { direct::enqueue(&*graphs.interop.borrow(stream, false)?, &work, &dispatch, address) }
}

fn refusal(work: &Work, reason: &str) -> Error {
    Error::Device(format!("`{}` cannot be captured in a CUDA graph: {reason}", work.kernel.name()))
}
