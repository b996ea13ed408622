//! Histograms: a work-group adds to its own copy of a small array, and then adds that to the array.
//!
//! This applies to an array that the kernel only ever adds to, atomically and without looking at
//! the old value. Each launch decides whether the array is small enough to repay the copy.

use granum_ir::{ArrayId, AtomicOp, BinaryOp, Launch, Scalar, Stmt, StmtKind, Storage};

use super::axes::accesses;
use super::crew::{BARRIER, Group};
use super::direct::Direct;
use super::has_fixed_order;
use super::tuning::ITERATIONS_PER_BIN;
use crate::c::{CType, Lowering, Printer, emit};
use crate::parameters::{MOST_PRIVATISED, Param, Params};

#[derive(Clone, Debug)]
pub(super) struct Bins {
    /// Each array, its position in `Launch::arrays` and its element.
    arrays: Vec<(ArrayId, usize, Scalar)>,
    most_bytes: u64,
}

impl Bins {
    pub fn of(p: &mut Printer, body: &[Stmt]) -> Self {
        let (all, mut arrays) = (accesses(p, body), Vec::new());
        for (id, array) in p.kernel.arrays.iter() {
            let mut own = all.iter().filter(|(_, element)| element.array == id).peekable();
            if own.peek().is_some()
                && own.all(|(stmt, _)| addition(stmt).is_some())
                && array.element.bytes() >= 4
                && !p.variant.overlapping
                && !has_fixed_order(p)
                && arrays.len() < MOST_PRIVATISED
                && let Storage::Input(position) = array.storage
            {
                arrays.push((id, position, array.element));
            }
        }
        p.uses_local_memory |= !arrays.is_empty();
        Self { arrays, most_bytes: (p.target.local_bytes as u64 / 12 * 8).min(32 << 10) }
    }

    pub fn is_empty(&self) -> bool {
        self.arrays.is_empty()
    }

    /// Gives the bytes of local memory that the copies take.
    pub fn lay_out(&self, launch: &Launch, per_group: u64, params: &mut Params) -> usize {
        let mut used = 0;
        for (which, &(_, position, element)) in self.arrays.iter().enumerate() {
            let extents = launch.arrays[position].extents.iter().map(|&extent| extent as u64);
            let bins = extents.fold(1, u64::saturating_mul);
            let bytes = bins.saturating_mul(element.bytes() as u64);
            let has_copy =
                bytes <= self.most_bytes - used && bins * ITERATIONS_PER_BIN <= per_group;
            params.set(Param::Bins(which), if has_copy { bins } else { 0 });
            params.set(Param::BinsStart(which), used / 8);
            if has_copy {
                used += bytes.next_multiple_of(8);
            }
        }
        used as usize
    }

    /// Whether [`Self::lay_out`] gave any array a copy.
    pub fn are_used(params: &Params) -> bool {
        (0..MOST_PRIVATISED).any(|which| params.get(Param::Bins(which)) > Some(0))
    }

    pub fn clear(&self, p: &mut Printer, group: &Group) {
        for (which, &(_, _, element)) in self.arrays.iter().enumerate() {
            let (name, start) = (Param::Bins(which), Param::BinsStart(which));
            let (ty, after, start) =
                (CType::of(element), p.param(Param::LocalStart), p.param(start));
            emit!(p, "__local {ty} *{name} = (__local {ty} *)(local_memory + {after} + {start});");
            open_bins(p, name, group);
            emit!(p, "{name}[bin] = 0;\n}}");
        }
        if !self.is_empty() {
            emit!(p, "{BARRIER}");
        }
    }

    pub fn flush(&self, p: &mut Printer, group: &Group) {
        if !self.is_empty() {
            emit!(p, "{BARRIER}");
        }
        for (which, &(array, _, element)) in self.arrays.iter().enumerate() {
            let name = Param::Bins(which);
            open_bins(p, name, group);
            emit!(p, "uint rest = bin;\nlong offset = 0;");
            for axis in (0..p.kernel.arrays[array].rank).rev() {
                let extent = p.extent(array, axis);
                let stride = p.stride(array, axis).unwrap_or_else(|| "1".to_owned());
                emit!(
                    p,
                    "offset += (long)(rest % (uint){extent}) * {stride};\nrest /= (uint){extent};"
                );
            }
            let add = p.atomic_addition("__global", element);
            emit!(
                p,
                "if ({name}[bin] != 0) {add}({} + offset, {name}[bin]);\n}}",
                p.array_name(array)
            );
        }
    }
}

impl Lowering for Bins {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let (Some((op, value)), Some(element)) = (addition(stmt), stmt.element()) else {
            return Direct.stmt(p, stmt);
        };
        let Some(which) = self.arrays.iter().position(|entry| entry.0 == element.array) else {
            return Direct.stmt(p, stmt);
        };
        let (name, mut bin) = (Param::Bins(which), "0".to_owned());
        for (axis, &index) in element.indices.iter().enumerate() {
            let index = format!("(uint){}", p.expr(index));
            bin = match axis {
                0 => index,
                _ => format!("({bin}) * (uint){} + {index}", p.extent(element.array, axis)),
            };
        }
        let value = match op {
            BinaryOp::Sub => p.kernel.exprs.unary(granum_ir::UnaryOp::Neg, value),
            _ => value,
        };
        let add = p.atomic_addition("__local", self.arrays[which].2);
        emit!(
            p,
            "if ({}) {{\n{add}({name} + {bin}, {});\n}} else {{",
            p.param(name),
            p.bare(value)
        );
        p.stmt(stmt, &mut Direct);
        emit!(p, "}}");
        true
    }
}

fn open_bins(p: &mut Printer, name: Param, group: &Group) {
    emit!(p, "for (uint bin = member; bin < (uint){}; bin += {}) {{", p.param(name), group.size);
}

fn addition(stmt: &Stmt) -> Option<(BinaryOp, granum_ir::ExprId)> {
    match stmt.kind {
        StmtKind::Atomic {
            op: AtomicOp::Update(op @ (BinaryOp::Add | BinaryOp::Sub)),
            value,
            old: None,
            ..
        } => Some((op, value)),
        _ => None,
    }
}
