//! Statements for a work-item on its own, in the forms that cost a GPU the fewest instructions.

use granum_ir::low::{Expr, Op, Unroll, Value, Var};
use granum_ir::{self as ir, BinaryOp, Element, ExprId, LocalId, Scalar, Stmt, StmtKind};
use granum_passes::loops::remainder;
use granum_passes::simplify::is_division_or_root;
use rustc_hash::FxHashSet;

use crate::lower::{Builder, Lowering, from_stored};

#[derive(Clone, Copy, Default)]
pub(super) struct WorkItem<'a> {
    /// The locals that differ among the copies of a batch.
    pub moving: Option<&'a FxHashSet<LocalId>>,
    /// Locals whose divisions and roots need no branch, and the flag that those clear if they were
    /// wrong.
    pub quick: Option<(&'a [LocalId], Var)>,
}

impl Lowering for WorkItem<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        match stmt.kind {
            StmtKind::Load { local, ref element } => {
                let value = from_stored(self.address(b, element).load(), b.kernel.locals[local].ty);
                b.set(local, value);
            }
            StmtKind::Store { ref element, value } => {
                let address = self.address(b, element);
                let value = b.value(value).to(address.ty.pointee());
                b.store(address, value);
            }
            StmtKind::Assign { local, value } => {
                let quotient = self.quick_quotient(b, local, value);
                let Some(value) = quotient.or_else(|| quick_remainder(b, stmt, value)) else {
                    return false;
                };
                b.set(local, value);
            }
            _ => return false,
        }
        true
    }
}

impl WorkItem<'_> {
    fn quick_quotient(&self, b: &mut Builder, local: LocalId, value: ExprId) -> Option<Expr> {
        let (_, is_exact) = self
            .quick
            .filter(|it| it.0.contains(&local) && is_division_or_root(&b.kernel, value))?;
        let operands: Vec<_> =
            b.kernel.exprs[value].operands().iter().map(|&it| b.value(it)).collect();
        let op = if operands.len() == 1 { Op::QuickSqrt } else { Op::QuickDiv };
        Some(Expr::new(op, operands[0].ty, operands.into_iter().chain([is_exact.expr()])))
    }

    /// A simple kernel spends more on addresses than on its data. Here neighbours along the
    /// contiguous axis share one address and differ by a constant, and the part that differs among
    /// the copies of a batch comes last.
    pub fn address(&self, b: &mut Builder, element: &Element) -> Expr {
        // A partial sum may point outside the array, which compilers hold against a private one.
        let Some(axis) =
            b.kernel.unit_axis(element.array).filter(|_| b.kernel.is_input(element.array))
        else {
            return b.address(element);
        };
        let (exprs, mut strided) = (&mut b.kernel.exprs, element.clone());
        let zero = exprs.int(0);
        let along = std::mem::replace(&mut strided.indices[axis], zero);
        let (column, constant) = match exprs[along] {
            ir::Expr::Binary(BinaryOp::Add, column, constant)
                if exprs.as_const(constant).is_some() =>
            {
                (column, constant)
            }
            ir::Expr::Const(_) => (zero, along),
            _ => (along, zero),
        };
        let moves = self.moving.is_some_and(|all| exprs.reads_any(column, |it| all.contains(&it)));
        let [before, after] =
            if moves { [zero, column] } else { [column, zero] }.map(|it| b.value(it));
        let mut address = b.array(element.array).at(before);
        if strided.indices.iter().any(|&index| index != zero) {
            address = match b.target.has_ptx && b.kernel.layout.is_narrow {
                true => hidden_offset(b, address, &strided, column == zero),
                false => address.at(b.offset(&strided)),
            };
        }
        address.at(after).at(b.value(constant))
    }
}

/// NVIDIA's compiler would widen 32-bit products to 64 bits: six instructions for a load, where two
/// do. So the parts are hidden from it.
fn hidden_offset(b: &mut Builder, address: Expr, element: &Element, is_whole: bool) -> Expr {
    let mut offset = Expr::of(Scalar::I32, 0);
    for (axis, &index) in element.indices.iter().enumerate() {
        if b.kernel.unit_axis(element.array) != Some(axis) {
            let index = Expr::new(Op::LowHalf, Scalar::I32, [b.value(index).to(Scalar::I64)]);
            offset = offset + index * b.stride(element.array, axis).to(Scalar::I32);
        }
    }
    // Hiding the addition too costs the compiler its knowledge of the array.
    let hides_sum = is_whole || address.ty.scalar.bytes() == 1;
    let op = if hides_sum { Op::OpaqueOffset } else { Op::WideOffset };
    Expr::new(op, address.ty, [address, offset])
}

/// Settles the address of each array's first element. NVIDIA's compiler would otherwise add the
/// array's offset to every index anew.
pub(super) fn fix_starts(b: &mut Builder) {
    for (array, _) in b.kernel.input_arrays().filter(|_| b.target.has_ptx).collect::<Vec<_>>() {
        let start = b.array(array);
        let operands = [start.expr(), Expr::of(Scalar::I32, 0)];
        b.assign(start, Expr::new(Op::WideOffset, start.ty, operands));
    }
}

/// A remainder whose usual case, a dividend that is already in range, takes one comparison.
fn quick_remainder(b: &mut Builder, stmt: &Stmt, value: ExprId) -> Option<Expr> {
    let (dividend, divisor) =
        remainder(&b.kernel.exprs, stmt).filter(|it| b.kernel.exprs.as_const(it.1).is_none())?;
    let [a, n, rest] = [dividend, divisor, value].map(|id| b.value(id));
    let wraps_once = a.lt(0).and(n.gt(0)).and(a.ge(-&n));
    let is_outside = a.to(Scalar::U64).ge(n.max(0).to(Scalar::U64));
    Some(is_outside.rare().select(wraps_once.select(&a + &n, rest), &a))
}

/// A loop over a few numbers that the driver writes out.
pub(super) fn unrolled(
    b: &mut Builder,
    name: &str,
    count: usize,
    build: impl FnOnce(&mut Builder, Expr),
) {
    match count {
        1 => b.apart(|b| build(b, Expr::uint(0))),
        _ => b.times(name, count, Unroll::Fully, |b, number| build(b, number.expr())),
    }
}

/// Lowers an iteration whose indices are set, and reports its failure under a rank that `rank`
/// makes of its number.
pub(super) fn iteration(
    b: &mut Builder,
    run: impl FnOnce(&mut Builder),
    rank: impl FnOnce(Expr) -> Expr,
) {
    b.catch(run, |b, failure| {
        let number = b.iteration_number();
        b.report(&failure, rank(number));
    });
}
