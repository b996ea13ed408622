//! The plain printer: IR statements as scalar OpenCL C, and the module around them.
//!
//! A schedule writes the loops that surround an iteration and calls [`Printer::block`] for the
//! iteration itself, with a [`Lowering`] for the statements that it wants to print differently.
//! Arguments, helper functions and types are collected as they are first used.

mod arguments;
mod atomics;
mod declarations;
mod expr;
mod helpers;
mod math;
mod module;
mod names;
mod operators;
mod report;
mod steady;
mod stmt;
mod types;
mod wide;
mod writer;

use std::collections::BTreeSet;

use granum_ir::{ArrayId, Block, ExitId, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use arguments::Word;
pub(crate) use atomics::refuse_wide_atomics;
pub(crate) use report::add_scratch_failures;
pub(crate) use stmt::{Lowering, Plain};
pub(crate) use types::{CType, literal};
pub(crate) use wide::MOST_STANDARD_LANES;

use crate::parameters::ParamSet;
use crate::{Target, Variant};

pub(crate) struct Printer<'a> {
    /// Schedules may add locals and expressions. They hold the body themselves.
    pub kernel: Kernel,
    pub target: &'a Target,
    pub variant: &'a Variant,
    pub out: writer::Writer,
    /// The label that a failing iteration jumps to once it has set `failure`.
    pub failure_exit: String,
    /// Whether the driver must leave loops unvectorised. Intel's would reorder their sums, and
    /// crashes on some of them.
    pub keeps_order: bool,
    /// The address space of scratch arrays at each level.
    pub scratch_spaces: [&'static str; 2],
    /// Whether entries take `__local ulong *local_memory`.
    pub uses_local_memory: bool,
    /// Private arrays that outlive an iteration. The schedule declares them.
    pub worker_arrays: Vec<ArrayId>,
    names: names::Names,
    helpers: helpers::Helpers,
    words: Vec<(Word, String)>,
    /// By the kernel function that is being printed.
    params_read: ParamSet,
    entries: Vec<module::Entry>,
    declared: FxHashSet<LocalId>,
    exit_labels: FxHashMap<ExitId, String>,
    label_count: usize,
    can_fail: bool,
    prints: bool,
    written: FxHashSet<ArrayId>,
    used_arrays: BTreeSet<ArrayId>,
}

impl<'a> Printer<'a> {
    /// Takes the kernel and gives back its body.
    pub fn new(mut kernel: Kernel, target: &'a Target, variant: &'a Variant) -> (Self, Block) {
        let body = std::mem::take(&mut kernel.body);
        let mut used_arrays = BTreeSet::new();
        granum_ir::walk(&body, &mut |stmt| {
            used_arrays.extend(stmt.element().map(|element| element.array))
        });
        let mut printer = Self {
            used_arrays,
            written: granum_passes::written_arrays(&body),
            can_fail: granum_ir::contains(&body, &Stmt::can_fail),
            prints: granum_ir::contains(&body, &|stmt| matches!(stmt.kind, StmtKind::Print { .. })),
            kernel,
            target,
            variant,
            out: writer::Writer::default(),
            failure_exit: "failed".to_owned(),
            keeps_order: false,
            scratch_spaces: ["__global"; 2],
            uses_local_memory: false,
            worker_arrays: Vec::new(),
            names: names::Names::default(),
            helpers: helpers::Helpers::default(),
            words: Vec::new(),
            params_read: ParamSet::default(),
            entries: Vec::new(),
            declared: FxHashSet::default(),
            exit_labels: FxHashMap::default(),
            label_count: 0,
        };
        // Arrays claim their names first, so that they keep the plainest ones.
        for array in printer.kernel.arrays.ids() {
            printer.array_name(array);
        }
        (printer, body)
    }

    /// A new name for a label or a temporary.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.label_count += 1;
        format!("{stem}{}", self.label_count)
    }

    pub fn writes(&self, array: ArrayId) -> bool {
        self.written.contains(&array)
    }

    pub fn prints(&self) -> bool {
        self.prints
    }

    pub fn can_fail(&self) -> bool {
        self.can_fail
    }
}

/// Prints one formatted line: `emit!(printer, "x = {y};")`.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $printer.out.line(&text);
    }};
}
pub(crate) use emit;
