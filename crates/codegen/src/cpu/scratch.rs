//! Scratch arrays for teams of one: each worker owns a share of the workspace.

use granum_ir::{ArrayId, ExprId, Storage};

use super::sync;
use crate::c::{CType, Printer, emit};
use crate::parameters::Param;
use crate::status::SHARES;

fn arrays(p: &Printer) -> Vec<ArrayId> {
    let is_scratch =
        |&array: &ArrayId| matches!(p.kernel.arrays[array].storage, Storage::Scratch { .. });
    p.kernel.arrays.ids().filter(is_scratch).collect()
}

/// Takes the first free share. Returns whether the kernel needs one.
pub(super) fn claim(p: &mut Printer) -> bool {
    if arrays(p).is_empty() {
        return false;
    }
    sync::lock_first_bit(p, SHARES, "share");
    emit!(
        p,
        "__global ulong *const scratch = workspace + {} + share * {};",
        p.param(Param::ScratchStart),
        p.param(Param::ScratchWords)
    );
    true
}

pub(super) fn release(p: &mut Printer) {
    sync::unlock_bit(p, SHARES, "share");
}

pub(super) fn start_team(p: &mut Printer) {
    let arrays = arrays(p);
    if !arrays.is_empty() {
        emit!(p, "long scratch_used = 0;");
    }
    for array in arrays {
        let name = p.array_name(array);
        emit!(p, "__global {} *{name} = 0;", CType::stored(p.kernel.arrays[array].element));
        for axis in 0..p.kernel.arrays[array].rank {
            emit!(p, "long {} = 0;", p.extent(array, axis));
        }
    }
}

pub(super) fn take(p: &mut Printer, array: ArrayId, extents: &[ExprId]) {
    let ty = CType::stored(p.kernel.arrays[array].element);
    emit!(p, "{{\nulong bytes = sizeof({ty});");
    for (axis, &extent) in extents.iter().enumerate() {
        let name = p.extent(array, axis);
        emit!(p, "{name} = {};\nbytes = mad_sat(bytes, (ulong){name}, 0UL);", p.bare(extent));
    }
    emit!(
        p,
        "const ulong room = 8 * ({} - scratch_used);\nif (RARE(bytes > room)) {{",
        p.param(Param::ScratchWords)
    );
    p.set_failure(p.scratch_failure(), &["bytes".to_owned()]);
    emit!(p, "goto {};\n}}", p.failure_exit);
    emit!(
        p,
        "{} = (__global {ty} *)(scratch + scratch_used);\nscratch_used += (bytes + 7) / 8;\n}}",
        p.array_name(array)
    );
}
