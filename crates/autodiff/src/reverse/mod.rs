//! Reverse mode. Each block becomes a *forward sweep*, which does what the block did and saves some
//! values, and a *reverse sweep*, which takes the adjoints of its statements from last to first.
//!
//! ```text
//!                             for i in range(n):        forward sweep
//! for i in range(n):              p1 = p; p = p1 * x@[i]; push(p1)
//!     p = p * x@[i]     =>    for i in reversed(range(n)):
//!                                 p1 = pop(); d_x@[i] += d_p * p1; d_p = d_p * x@[i]
//! ```
//!
//! The reverse sweep changes only shadows, so the function's own stores happen once.
//!
//! | Module | Does |
//! |---|---|
//! | `adjoints` | The chain rule for statements with no block |
//! | `restore`, `tape` | Choose the values to save or to compute again, and save them |
//! | `loops`, `checkpoints`, `segments` | Reverse serial loops, with a tape for only a few trips at a time |
//! | `launches`, `snapshots`, `batches` | Reverse a launch as a launch, whose iterations first run again |
//! | `sites`, `scatter`, `gather`, `inspect`, `interchange`, `peel`, `privatise` | Avoid atomics where iterations add to shadows |

mod adjoints;
mod batches;
mod checkpoints;
mod gather;
mod inspect;
mod interchange;
mod launches;
mod loops;
mod peel;
mod privatise;
mod restore;
mod scatter;
mod segments;
mod sites;
mod snapshots;
mod tape;

use granum_front::Structure;
use granum_ir::{Block, Element, Expr, ExprId, LocalId, Stmt, StmtKind, Storage, statements};
use rustc_hash::{FxHashMap, FxHashSet};

use self::adjoints::Terms;
use self::launches::Iteration;
use self::tape::Tape;
use crate::Outcome;
use crate::analysis::{Facts, copied};
use crate::boundary::{Boundary, float_type};
use crate::build::{Builder, Locals};
use crate::shadows::Shadows;

#[derive(Default)]
struct Sweeps {
    forward: Block,
    reverse: Block,
}

struct Reverse<'a> {
    b: &'a mut Builder,
    facts: &'a Facts,
    boundary: &'a Boundary,
    shadows: Shadows,
    is_on_gpu: bool,
    /// The variable that sums a local's adjoint, if it is not all known within one block.
    adjoints: FxHashMap<LocalId, LocalId>,
    tape: Tape,
    /// The launch that is being reversed, if any.
    iteration: Option<Iteration>,
    /// The values that depend on floats, and so might round differently if computed again.
    inexact: Locals,
    /// The values that must be saved, since they say what is on the tape.
    pinned: Locals,
    /// The addresses that are copied to other locals, or into lists.
    escaping: Locals,
}

/// Takes a body in normal form with its shadows, and the float that it gives in place of a `Return`.
pub fn differentiate(
    b: &mut Builder,
    facts: &Facts,
    shadows: Shadows,
    boundary: &mut Boundary,
    (body, result): (Block, ExprId),
    is_on_gpu: bool,
) -> Outcome<Block> {
    let inexact = inexact_locals(b, &body);
    let copies = statements(&body).filter_map(|stmt| match stmt.kind {
        StmtKind::Assign { value, .. } | StmtKind::Store { value, .. } => Some(value),
        _ => None,
    });
    let escaping = copies.flat_map(|value| copied(b, value)).collect();
    let (adjoints, tape, iteration, pinned) = Default::default();
    let mut pass = Reverse {
        b,
        facts,
        boundary,
        shadows,
        is_on_gpu,
        adjoints,
        tape,
        iteration,
        inexact,
        pinned,
        escaping,
    };
    let terms = pass.seed(result);
    let (mut out, Sweeps { forward, reverse }) = (Block::new(), pass.block(body, terms, false)?);
    out.extend(forward);
    let reverse = pass.with_clear_tables(&out, reverse);
    out.extend(reverse);

    let mut words = vec![result];
    for source in &pass.boundary.wanted {
        pass.add_gradient(&source.locals, &source.structure, &mut words);
    }
    let gradients = boundary.wanted.iter().map(|source| source.structure.clone()).collect();
    out.push(boundary.return_pair(b, Structure::Tuple(gradients), words));
    Ok(out)
}

impl Reverse<'_> {
    fn add_gradient(&mut self, locals: &[LocalId], structure: &Structure, words: &mut Vec<ExprId>) {
        if let Some(array) = locals.first().and_then(|&local| self.boundary.array_at(local)) {
            words.push(self.b.read(self.shadows.addresses[&array.address]));
            words.extend(array.descriptor.words().skip(1));
        } else if let Some(ty) = float_type(structure) {
            let mut total = self.b.zero(ty);
            for adjoint in locals.iter().filter_map(|local| self.adjoints.get(local)) {
                let part = self.b.read(*adjoint);
                let part = self.b.cast(part, ty);
                total = self.b.add(total, part);
            }
            words.push(total);
        }
    }

    /// The reverse sweep reads the block's values by their own names. `terms` are adjoints that
    /// are known at its end.
    fn block(&mut self, block: Block, mut terms: Terms, is_repeated: bool) -> Outcome<Sweeps> {
        let own = block.iter().flat_map(Stmt::assigned).filter(|it| !self.b.variables.contains(it));
        let (own, mut pieces, mut reverse) = (Vec::from_iter(own), Vec::new(), Block::new());
        for stmt in block.into_iter().rev() {
            self.b.span = stmt.span;
            let sweeps = match stmt.kind {
                _ if !self.facts.is_active_code(self.b, stmt.alone()) => {
                    Sweeps { forward: vec![stmt], reverse: Block::new() }
                }
                StmtKind::If { .. } => self.branch(stmt, is_repeated)?,
                StmtKind::For { .. } | StmtKind::Loop { .. } => {
                    self.serial_loop(stmt, is_repeated)?
                }
                StmtKind::Nested(_) => self.launch(stmt)?,
                _ => Sweeps { reverse: self.adjoint(&stmt, &mut terms), forward: vec![stmt] },
            };
            pieces.push(sweeps.forward);
            reverse.extend(sweeps.reverse);
        }
        self.hand_outwards(terms, &mut reverse);
        let sums = Vec::from_iter(own.iter().filter_map(|local| self.adjoints.get(local).copied()));
        reverse.splice(..0, sums.into_iter().map(|sum| self.b.clear(sum)));
        Ok(Sweeps { forward: pieces.into_iter().rev().flatten().collect(), reverse })
    }

    fn branch(&mut self, mut stmt: Stmt, is_repeated: bool) -> Outcome<Sweeps> {
        let (condition, pushes, mut arms) = (stmt.operands()[0], self.tape.pushes, Vec::new());
        for arm in stmt.blocks_mut() {
            let mut sweeps = self.block(std::mem::take(arm), Terms::default(), is_repeated)?;
            // Outside loops nothing overwrites a value.
            if is_repeated {
                let frame = self.frame(&sweeps);
                sweeps = self.with_pushes(sweeps, frame);
            }
            *arm = sweeps.forward;
            arms.push(sweeps.reverse);
        }
        self.pin_if_taped(pushes, &[condition]);
        let (otherwise, then) = (arms.pop().unwrap_or_default(), arms.pop().unwrap_or_default());
        let reverse = vec![StmtKind::If { condition, then, otherwise }.at(stmt.span)];
        Ok(Sweeps { forward: vec![stmt], reverse })
    }

    /// Makes the reverse sweep take the very path that filled the tape, if there have been more
    /// pushes than `before`.
    fn pin_if_taped(&mut self, before: usize, controls: &[ExprId]) {
        let inexact = self.b.locals_in(controls).filter(|local| self.inexact.contains(local));
        self.pinned.extend(inexact.filter(|_| self.tape.pushes != before));
    }

    /// A reverse sweep that starts by clearing the shadows of the arrays outside the heap.
    fn with_clear_tables(&mut self, forward: &[Stmt], reverse: Block) -> Block {
        let (mut seen, mut out, b) = (FxHashSet::default(), Block::new(), &mut *self.b);
        let mut pending: Vec<_> = forward.iter().collect();
        while let Some(stmt) = pending.pop() {
            pending
                .extend(stmt.blocks().into_iter().flatten().filter(|_| stmt.as_nested().is_none()));
            let Some(array) = stmt.array().and_then(|it| self.shadows.table(it)) else { continue };
            if let Storage::Private { shape } = b.kernel.arrays[array].storage.clone()
                && seen.insert(array)
            {
                let extents = Vec::from_iter(shape.iter().map(|&it| b.int(it as i64)));
                let ty = b.kernel.arrays[array].element;
                let zero = b.zero(ty);
                out.extend(b.each_position(&extents, &mut |b, at, body| {
                    body.push(b.store(Element { array, indices: at.into() }, zero))
                }));
            }
        }
        out.extend(reverse);
        out
    }

    fn is_source(&self, stmt: &Stmt) -> bool {
        stmt.as_assignment().is_some_and(|(_, value)| matches!(self.b[value], Expr::Input(_)))
    }
}

/// A variable may take its value from anywhere, so it counts as depending on floats.
fn inexact_locals(b: &Builder, body: &[Stmt]) -> Locals {
    let mut inexact = b.variables.clone();
    for stmt in statements(body).filter(|stmt| stmt.blocks().is_empty()) {
        let is_inexact =
            |it| b.ty(it).is_float() || b.as_local(it).is_some_and(|it| inexact.contains(&it));
        let used = match stmt.element().filter(|element| b.kernel.is_heap(element.array)) {
            Some(element) => granum_ir::Descriptor::of(element).1.into(),
            None => stmt.operands(),
        };
        if b.parts(&used).any(is_inexact) {
            inexact.extend(stmt.assigned());
        }
    }
    inexact
}
