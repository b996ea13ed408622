//! Where locals and a kernel's own arrays are declared.

use granum_ir::{Const, LocalId, Stmt, Storage};
use rustc_hash::FxHashMap;

use super::{CType, Printer, emit, literal};

impl Printer<'_> {
    /// For each statement, the locals that it is the first to use and no inner block can own.
    pub(super) fn declarations(&self, block: &[Stmt]) -> Vec<Vec<LocalId>> {
        // A part is a statement's own operands (0) or one of its blocks.
        let mut first_part: FxHashMap<LocalId, (usize, usize)> = FxHashMap::default();
        let mut owned = Vec::new();
        for (position, stmt) in block.iter().enumerate() {
            let mut mention = |part: usize, inner: &Stmt| {
                let mut note = |local| {
                    if !self.declared.contains(&local) {
                        let first = *first_part.entry(local).or_insert((position, part));
                        if part == 0 || first != (position, part) {
                            owned.push((first.0, local));
                        }
                    }
                };
                inner.mentions(&self.kernel.exprs, &mut note);
            };
            mention(0, stmt);
            for (part, inner) in stmt.blocks().into_iter().enumerate() {
                granum_ir::walk(inner, &mut |stmt| mention(part + 1, stmt));
            }
        }
        owned.sort_unstable();
        owned.dedup();
        let mut declarations = vec![Vec::new(); block.len()];
        owned.into_iter().for_each(|(position, local)| declarations[position].push(local));
        declarations
    }

    /// Assigns a local, declaring it with type `ty` if this is the first time.
    pub fn assign(&mut self, local: LocalId, ty: CType, value: &str) {
        let (name, value) = (self.local_name(local), Self::unwrapped(value));
        match self.declared.insert(local) {
            true => emit!(self, "{ty} {name} = {value};"),
            false => emit!(self, "{name} = {value};"),
        }
    }

    /// [`Self::assign`] for a scalar.
    pub fn set(&mut self, local: LocalId, value: &str) {
        self.assign(local, CType::of(self.kernel.locals[local].ty), value);
    }

    pub fn is_declared(&self, local: LocalId) -> bool {
        self.declared.contains(&local)
    }

    /// Notes that the braces in which a local was declared have closed.
    pub fn forget(&mut self, local: LocalId) {
        self.declared.remove(&local);
    }

    /// Declares the private arrays, with this many lanes, and defines the constant ones.
    pub fn declare_arrays(&mut self, lanes: usize) {
        for id in self.used_arrays.clone() {
            let (name, array) = (self.array_name(id), self.kernel.arrays[id].clone());
            let ty = CType { lanes, ..CType::stored(array.element) };
            match array.storage {
                Storage::Private { shape } => {
                    emit!(self, "{ty} {name}[{}];", shape.iter().product::<usize>().max(1));
                }
                Storage::Constant { mut values, .. } => self.define(&name, || {
                    values.resize(values.len().max(1), Const::int(array.element, 0));
                    table(&name, ty.lane(), &values)
                }),
                Storage::Input(_) | Storage::Scratch { .. } => {}
            }
        }
    }
}

/// Defines a constant array. NVRTC has no constant expression for NaN or an infinity, so a table
/// that holds one is written as bits.
fn table(name: &str, ty: CType, values: &[Const]) -> String {
    let list = |text: &dyn Fn(Const) -> String| {
        values.iter().map(|&it| text(it)).collect::<Vec<_>>().join(", ")
    };
    if values.iter().all(|value| value.as_f64().is_finite()) {
        return format!("__constant {ty} {name}[] = {{{}}};", list(&literal));
    }
    let bits = list(&|value| format!("{:#x}", value.bits()));
    format!(
        "__constant {} {name}bits[] = {{{bits}}};\n#define {name} ((constant {ty} *){name}bits)",
        ty.unsigned()
    )
}
