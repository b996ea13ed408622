//! Histograms: a work-group adds to its own copy of a small array, and then adds that to the array.
//!
//! This applies to an array that the kernel only ever adds to, atomically and without looking at
//! the old value. Each launch decides whether the array is small enough to repay the copy.

use granum_ir::{ArrayId, AtomicOp, BinaryOp, Launch, Scalar, Stmt, StmtKind, Storage};

use super::axes::accesses;
use super::crew::{BARRIER, Group};
use super::direct::Direct;
use super::has_fixed_order;
use crate::c::{CType, Lowering, Printer, emit};
use crate::program::NamedWords;

/// For each array, the words that hold its number of bins (0 for no copy) and where they start.
const WORDS: [[&str; 2]; 4] = [
    ["bins0", "bins0_start"],
    ["bins1", "bins1_start"],
    ["bins2", "bins2_start"],
    ["bins3", "bins3_start"],
];
/// The iterations per bin that a work-group needs for its copy to pay.
const LEAST_USES: u64 = 2;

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
                && arrays.len() < WORDS.len()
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
    pub fn lay_out(&self, launch: &Launch, per_group: u64, named: &mut NamedWords) -> usize {
        let mut used = 0;
        for (&(_, position, element), names) in self.arrays.iter().zip(WORDS) {
            let extents = launch.arrays[position].extents.iter().map(|&extent| extent as u64);
            let bins = extents.fold(1, u64::saturating_mul);
            let bytes = bins.saturating_mul(element.bytes() as u64);
            if bytes <= self.most_bytes - used && bins * LEAST_USES <= per_group {
                named.extend(names.into_iter().zip([bins, used / 8]));
                used += bytes.next_multiple_of(8);
            }
        }
        used as usize
    }

    /// Whether [`Self::lay_out`] gave any array a copy.
    pub fn are_used(named: &NamedWords) -> bool {
        named.iter().any(|(name, _)| WORDS.as_flattened().contains(name))
    }

    pub fn clear(&self, p: &mut Printer, group: &Group) {
        for (&(_, _, element), [name, start]) in self.arrays.iter().zip(WORDS) {
            let (ty, after, start) = (CType::of(element), p.named("local_start"), p.named(start));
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
        for (&(array, _, element), [name, _]) in self.arrays.iter().zip(WORDS) {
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
        let (name, mut bin) = (WORDS[which][0], "0".to_owned());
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
            p.named(name),
            p.bare(value)
        );
        p.stmt(stmt, &mut Direct);
        emit!(p, "}}");
        true
    }
}

fn open_bins(p: &mut Printer, name: &'static str, group: &Group) {
    emit!(p, "for (uint bin = member; bin < (uint){}; bin += {}) {{", p.named(name), group.size);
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
