//! Gives the innermost loops of serial code a version for the usual case.
//!
//! A kernel learns from its launch that its indices are in range, its rows contiguous and its arrays
//! apart. Here a test before the loop finds the same. In the fast version the arrays are bound, so the
//! loop passes and the vectoriser treat them as they would a kernel's.
//!
//! ```text
//!                            if n <= len(x) and n <= len(y) and x's memory != y's:
//! for i in range(n):             bind x; bind y
//!     y@[i] += x@[i]   =>        for i in range(n): y[i] += x[i]       with no checks
//!                            else: the loop as it was
//! ```

use granum_ir::{
    Array, ArrayId, BinaryOp, Block, Descriptor, Element, ExitId, ExprId, Kernel, LocalId, Scalar,
    Service, Stmt, StmtKind, Storage, statements,
};

use super::Independent;
use super::copier::stretch_condition;
use crate::analysis::{Definitions, Mentions, assigned_locals, written_arrays};
use crate::{edit, loops, simplify};

/// Gives the loops that may run in lanes.
pub fn version(
    kernel: &mut Kernel,
    body: &mut Block,
    independent: &mut Independent,
) -> Vec<ExitId> {
    let mut pass = Version {
        mentions: Mentions::of(kernel, body),
        kernel,
        independent,
        versioned: Vec::new(),
    };
    pass.block(body);
    pass.versioned
}

struct Version<'a> {
    kernel: &'a mut Kernel,
    mentions: Mentions,
    independent: &'a mut Independent,
    versioned: Vec<ExitId>,
}

/// One array of a loop.
struct Binding {
    descriptor: Descriptor,
    array: ArrayId,
    is_written: bool,
}

impl Version<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            let is_fit = |exit, body: &Block| {
                (self.independent.contains_key(exit) || !granum_ir::contains(body, &Stmt::is_loop))
                    && !granum_ir::contains(body, &|it| it.is_call() || it.is_print())
            };
            match &stmt.kind {
                StmtKind::For { exit, body, .. } if is_fit(exit, body) => {
                    block.extend(self.versions(stmt))
                }
                _ => {
                    stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
                    block.push(stmt);
                }
            }
        }
    }

    fn versions(&mut self, slow: Stmt) -> Block {
        let (span, carried) = (slow.span, self.mentions.escaping(self.kernel, slow.alone(), &[]));
        let accumulators = slow.exit().and_then(|exit| self.independent.remove(&exit));
        let mut fast = edit::with_fresh_exits(self.kernel, slow.alone());
        let mut own = assigned_locals(&fast);
        own.retain(|local| !carried.contains(local));
        edit::rename(self.kernel, &mut fast, &own);
        let Some(exit) = fast[0].exit() else { return vec![slow] };

        let mut premises = self.assume_unstretched(&mut fast);
        loops::assume_in_range(self.kernel, &mut fast[0], &mut premises);
        let bindings = self.bind(&mut fast, &mut premises);
        let premise = self.kernel.exprs.all(premises);
        if self.kernel.exprs.as_int(premise) == Some(0) {
            return vec![slow];
        }
        self.kernel.layout.is_disjoint = bindings.is_some();
        self.improve(&mut fast, &carried, accumulators.is_some());
        self.kernel.layout.is_disjoint = false;
        if let Some(bindings) = bindings {
            let bind = |it: &Binding| {
                StmtKind::call(Service::Bind(it.array), it.descriptor.words().collect()).at(span)
            };
            fast.splice(..0, bindings.iter().map(bind));
            self.versioned.push(exit);
            self.independent.extend(accumulators.map(|it| (exit, it)));
        }
        match self.kernel.exprs.as_int(premise) {
            Some(_) => fast,
            None => vec![
                StmtKind::If { condition: premise, then: fast, otherwise: vec![slow] }.at(span),
            ],
        }
    }

    fn improve(&mut self, fast: &mut Block, carried: &[LocalId], is_independent: bool) {
        simplify::simplify_part(self.kernel, fast, carried);
        // These passes take what outlives a block from the kernel's accumulators.
        self.kernel.accumulators =
            carried.iter().copied().map(granum_ir::Accumulator::sum).collect();
        let has_promoted = match &mut fast[..] {
            [Stmt { kind: StmtKind::For { body, .. }, .. }] if is_independent => {
                loops::promote_updates(self.kernel, body)
            }
            _ => {
                loops::promote_updates(self.kernel, fast) | loops::forward_stores(self.kernel, fast)
            }
        };
        let has_converted = loops::convert_stores(self.kernel, fast);
        self.kernel.accumulators.clear();
        if has_promoted || has_converted {
            simplify::simplify_part(self.kernel, fast, carried);
        }
        if self.kernel.layout.is_disjoint {
            self.hoist_loads(fast);
        }
        simplify::narrow_integers(self.kernel, fast, Scalar::I16);
    }

    /// Loads before the loop what is the same in each trip. The C compiler cannot, since only the
    /// test before the loop knows that the arrays are apart.
    fn hoist_loads(&mut self, fast: &mut Block) {
        let Some(mut stmt) = fast.pop() else { return };
        let (span, inside, written) = (
            stmt.span,
            Definitions::of(&self.kernel.exprs, stmt.alone(), &[]),
            written_arrays(stmt.alone()),
        );
        if let StmtKind::For { start, stop, ref mut body, .. } = stmt.kind {
            // A check or a jump may be what keeps a later load in range.
            let is_guard = |it: &Stmt| it.is_exit() || matches!(it.kind, StmtKind::Check { .. });
            let mut loads = Block::new();
            for stmt in body.iter_mut().take_while(|it| !it.contains(is_guard)) {
                if let StmtKind::Load { local, ref element } = stmt.kind
                    && self.kernel.is_input(element.array)
                    && !written.contains(&element.array)
                    && element.indices.iter().all(|&it| inside.is_outer(&self.kernel.exprs, it))
                {
                    let early = self.kernel.copy_local(local);
                    loads.push(
                        StmtKind::Load { local: early, element: element.clone() }.at(stmt.span),
                    );
                    fast.push(self.kernel.clear(early, span));
                    stmt.kind = StmtKind::Assign { local, value: self.kernel.read(early) };
                }
            }
            let has_trips = self.kernel.exprs.lt(start, stop);
            fast.extend((!loads.is_empty()).then(|| StmtKind::when(has_trips, loads).at(span)));
        }
        fast.push(stmt);
    }

    /// Supposes that broadcasting stretches no array along the loop.
    fn assume_unstretched(&mut self, fast: &mut Block) -> Vec<ExprId> {
        let (inside, mut premises) = (Definitions::of(&self.kernel.exprs, fast, &[]), Vec::new());
        edit::rewrite(self.kernel, fast, &mut |exprs, id| {
            let Some(condition) = stretch_condition(exprs, id)
                .filter(|&it| inside.is_outer(exprs, it) && !inside.is_outer(exprs, id))
            else {
                return id;
            };
            premises.extend(Some(condition).filter(|it| !premises.contains(it)));
            exprs[id].operands()[1]
        });
        premises
    }

    /// Names the loop's arrays, unless they change as it goes or are sure to overlap.
    fn bind(&mut self, fast: &mut Block, premises: &mut Vec<ExprId>) -> Option<Vec<Binding>> {
        let (inside, mut bindings) =
            (Definitions::of(&self.kernel.exprs, fast, &[]), Vec::<Binding>::new());
        let find = |kernel: &Kernel, bindings: &[Binding], element: &Element| {
            let key = (Descriptor::of(element).0, kernel.arrays[element.array].element);
            bindings
                .iter()
                .position(|it| (&it.descriptor, kernel.arrays[it.array].element) == (&key.0, key.1))
        };
        let mut tests = Vec::new();
        for stmt in statements(fast) {
            let Some(element) = stmt.element().filter(|it| self.kernel.is_heap(it.array)) else {
                continue;
            };
            let (descriptor, _) = Descriptor::of(element);
            descriptor
                .words()
                .all(|word| inside.is_outer(&self.kernel.exprs, word))
                .then_some(())?;
            let position = find(self.kernel, &bindings, element).unwrap_or_else(|| {
                let array = self.bound_array(element, &inside, &mut tests);
                bindings.push(Binding { descriptor, array, is_written: false });
                bindings.len() - 1
            });
            bindings[position].is_written |= stmt.written().is_some();
        }
        for (position, first) in bindings.iter().enumerate() {
            for second in bindings[..position].iter().filter(|it| it.is_written || first.is_written)
            {
                tests.push(self.kernel.exprs.binary(
                    BinaryOp::Ne,
                    first.descriptor.memory,
                    second.descriptor.memory,
                ));
            }
        }
        let all = self.kernel.exprs.all(tests);
        premises.push(Some(all).filter(|&all| self.kernel.exprs.as_int(all) != Some(0))?);
        granum_ir::walk_mut(fast, &mut |stmt| {
            if let Some(element) = stmt.element_mut().filter(|it| self.kernel.is_heap(it.array))
                && let Some(position) = find(self.kernel, &bindings, element)
            {
                *element = Element {
                    array: bindings[position].array,
                    indices: Descriptor::of(element).1.into(),
                };
            }
        });
        Some(bindings)
    }

    /// Where no stride is known to be one element, it supposes so of the last if the loop moves along it.
    fn bound_array(
        &mut self,
        element: &Element,
        inside: &Definitions,
        tests: &mut Vec<ExprId>,
    ) -> ArrayId {
        let ((Descriptor { strides, .. }, positions), own) =
            (Descriptor::of(element), self.kernel.arrays[element.array].clone());
        let exprs = &mut self.kernel.exprs;
        let (size, zero) = (exprs.int(own.element.bytes() as i64), exprs.int(0));
        let is_likely = |&last: &usize| {
            exprs.as_const(strides[last]).is_none() && !inside.is_outer(exprs, positions[last])
        };
        let unit_axis = strides
            .iter()
            .rposition(|&it| it == size)
            .or(strides.len().checked_sub(1).filter(is_likely));
        for (axis, &stride) in strides.iter().enumerate() {
            let (value, wanted) = if unit_axis == Some(axis) {
                (stride, size)
            } else {
                (exprs.binary(BinaryOp::Mod, stride, size), zero)
            };
            tests.push(exprs.binary(BinaryOp::Eq, value, wanted));
        }
        self.kernel.arrays.push(Array {
            rank: strides.len(),
            storage: Storage::Bound { unit_axis },
            ..own
        })
    }
}
