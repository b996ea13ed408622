//! Points at a kernel's uses of float64: where they look needless, or the device has none.

use std::collections::BTreeSet;

use granum_ir::{ArrayId, Expr, ExprId, Exprs, Kernel, Scalar, Span, Stmt};
use granum_passes::{analysis, simplify};

use crate::context::Unfit;

pub(crate) fn log_needless(kernel: &Kernel) {
    let place = |span: Span| {
        let source = &kernel.sources[span.source];
        (&source.filename, source.line_of(span.start))
    };
    let lines: BTreeSet<_> = analysis::needless_float64(kernel).into_iter().map(place).collect();
    for (filename, line) in lines {
        let name = &kernel.name;
        log::info!("{name}: {filename}:{line} computes in float64, though the arrays are float32");
    }
}

/// What becomes of a kernel's float64 on its device.
#[derive(Debug)]
pub(crate) enum Float64 {
    /// The device has it, or the kernel's results do not depend on it.
    Unchanged,
    /// Python's floats are computed in float32, first on this line.
    Replaced(Span),
    Refused(Unfit),
}

/// Fits a kernel to a device without float64.
pub(crate) fn remove(kernel: &mut Kernel) -> Float64 {
    let refusal = |message: String, span| Float64::Refused(Unfit { message, span: Some(span) });
    if let Some((array, span)) = first_float64_array(kernel) {
        let name = &kernel.arrays[array].name;
        let message = format!(
            "`{name}` holds float64, which the device lacks; convert it with \
             `.astype(np.float32)`, or create it with `dtype=np.float32`"
        );
        return refusal(message, span);
    }
    let first_use = first_use(kernel);
    if let Some(span) = kernel.explicit_float64.filter(|_| first_use.is_some()) {
        let message = "this names or is given a float64, which the device lacks; use float32 \
                       or Python's `float` instead";
        return refusal(message.to_owned(), span);
    }
    granum_passes::run(kernel, "float32", simplify::replace_float64);
    first_use.map_or(Float64::Unchanged, Float64::Replaced)
}

fn first_float64_array(kernel: &Kernel) -> Option<(ArrayId, Span)> {
    let is_float64 =
        |&it: &ArrayId| kernel.is_input(it) && kernel.arrays[it].element == Scalar::F64;
    granum_ir::statements(&kernel.body)
        .find_map(|it| Some((it.array().filter(is_float64)?, it.span)))
}

fn first_use(kernel: &Kernel) -> Option<Span> {
    let is_double = |local| kernel.locals[local].ty == Scalar::F64;
    let needs = |stmt: &&Stmt| {
        stmt.assigned().into_iter().any(is_double)
            || stmt.operands().into_iter().any(|operand| needs_float64(&kernel.exprs, operand))
    };
    let span = granum_ir::statements(&kernel.body).find(needs).map(|stmt| stmt.span);
    span.or(kernel.accumulators.iter().any(|acc| is_double(acc.value)).then_some(kernel.span))
}

/// An argument that is only converted to float32 needs none, since the host can do that.
fn needs_float64(exprs: &Exprs, id: ExprId) -> bool {
    match (&exprs[id], exprs.ty(id)) {
        (_, Scalar::F64) => true,
        (&Expr::Cast(inner), Scalar::F32) if matches!(exprs[inner], Expr::Input(_)) => false,
        (node, _) => node.operands().into_iter().any(|operand| needs_float64(exprs, operand)),
    }
}
