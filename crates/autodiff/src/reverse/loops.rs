//! Reverses serial loops. A `while` counts its trips, so its reverse is a `For` too.

use granum_ir::{Block, Descriptor, ExprId, LocalId, Scalar, Stmt, StmtKind, statements};
use granum_passes::analysis::assigned_locals;

use super::adjoints::Terms;
use super::restore::Frame;
use super::tape::{Rows, Way};
use super::{Reverse, Sweeps};
use crate::Outcome;
use crate::analysis::{Node, Subscript, Subscripts};
use crate::build::Builder;
use crate::normal::is_only_updated;

/// A loop with its body taken out.
pub struct Header {
    /// A `For`, or a `Loop` with only its last statement.
    stmt: Stmt,
    /// It counts the trips of a `Loop` too.
    pub counter: LocalId,
}

/// One trip of a loop, before anything is saved.
pub struct Trip {
    pub sweeps: Sweeps,
    pub frame: Frame,
    /// Whether blocks inside it use the tape.
    pub has_pushes: bool,
    /// Whether the reverse sweeps of the trips may run in any order.
    is_unordered: bool,
}

impl Header {
    /// The loop around a body, and where its counter stops.
    pub fn around(&self, b: &mut Builder, mut body: Block) -> (Block, ExprId) {
        let mut stmt = self.stmt.clone();
        if let StmtKind::For { stop, body: own, .. } = &mut stmt.kind {
            let stop = *stop;
            *own = body;
            return (vec![stmt], stop);
        }
        let (trips, one) = (b.variable("trips", Scalar::I64), b.int(1));
        let done = b.read(trips);
        body.splice(..0, [b.assign(self.counter, done), b.increase(trips, one)]);
        stmt.blocks_mut()[0].splice(..0, body);
        let mut out = vec![b.clear(trips), stmt];
        let stop = b.copy(trips, &mut out);
        (out, stop)
    }
}

impl Reverse<'_> {
    pub(super) fn serial_loop(&mut self, mut stmt: Stmt, is_repeated: bool) -> Outcome<Sweeps> {
        let (span, pushes, is_unordered) = (stmt.span, self.tape.pushes, self.is_unordered(&stmt));
        let (counter, start, stop) = match stmt.kind {
            StmtKind::For { counter, start, stop, .. } => (counter, start, Some(stop)),
            _ => (self.b.kernel.add_local("trip", Scalar::I64), self.b.int(0), None),
        };
        let own = stmt.blocks_mut().remove(0);
        let body = Vec::from_iter(own.drain(..own.len() - usize::from(stop.is_none())));
        let sweeps = self.block(body.clone(), Terms::default(), true)?;
        self.b.span = span;
        let (frame, has_pushes) = (self.frame(&sweeps), self.tape.pushes != pushes);
        let is_taped = has_pushes || !frame.saved.is_empty();
        let trip = Trip { sweeps, frame, has_pushes, is_unordered: is_unordered && !has_pushes };
        let header = Header { stmt, counter };

        if is_taped && !is_repeated && self.iteration.is_none() {
            match self.state_of(&body) {
                Ok(state) => return Ok(self.with_checkpoints(&header, body, state, trip)),
                Err(why) => self.b.kernel.remark(span, "checkpointed", Err(why.to_owned())),
            }
        }
        let sweeps = match stop {
            Some(stop) if is_taped && !is_repeated && self.can_repeat(&trip) => {
                self.in_segments(counter, [start, stop], trip)
            }
            Some(stop) => self.counted_loop(counter, [start, stop], trip, is_repeated),
            None => {
                let Sweeps { forward, reverse } = self.with_pushes(trip.sweeps, trip.frame);
                let (forward, stop) = header.around(self.b, forward);
                Sweeps { forward, reverse: self.backwards(counter, [start, stop], reverse, false) }
            }
        };
        self.pin_if_taped(pushes, &header.stmt.operands());
        Ok(sweeps)
    }

    /// The sweeps of some trips whose number is known beforehand.
    pub(super) fn counted_loop(
        &mut self,
        counter: LocalId,
        [start, stop]: [ExprId; 2],
        Trip { mut sweeps, frame, has_pushes, is_unordered }: Trip,
        is_repeated: bool,
    ) -> Sweeps {
        let (mut forward, mut reverse) = (Block::new(), Block::new());
        if has_pushes {
            sweeps = self.with_pushes(sweeps, frame);
        } else {
            // Taking all the room at once keeps calls out of the loop, so it can be vectorised.
            let (saved, mut loads) = (&frame.saved, Block::new());
            let (count, position) = (self.b.length(start, stop), self.b.read(counter));
            let rows = match is_repeated {
                true => self.tape.shift(self.b, Way::Push, (saved, count), &mut forward),
                false => self.rows(saved, count, &mut forward),
            };
            let (row, b) = (self.b.sub(position, start), &mut *self.b);
            rows.store(b, row, &mut sweeps.forward);
            let rows = if is_repeated {
                self.tape.shift(b, Way::Pop, (saved, count), &mut reverse)
            } else {
                rows
            };
            rows.load(b, row, &mut loads);
            sweeps.reverse = self.restored(frame, loads, sweeps.reverse);
        }
        forward.push(self.b.range(counter, start, stop, sweeps.forward));
        reverse.extend(self.backwards(counter, [start, stop], sweeps.reverse, is_unordered));
        Sweeps { forward, reverse }
    }

    /// Room for the tape of a loop that is in no other.
    pub(super) fn rows(&mut self, locals: &[LocalId], count: ExprId, out: &mut Block) -> Rows {
        let shared = self.iteration.as_mut().filter(|it| it.is_outer(self.b, count));
        let batches = shared.map(|iteration| &mut iteration.batches);
        self.tape.allocate(self.b, (locals, count), batches, out)
    }

    pub(super) fn backwards(
        &mut self,
        counter: LocalId,
        [start, stop]: [ExprId; 2],
        mut body: Block,
        is_unordered: bool,
    ) -> Block {
        let (b, mut own) = (&mut *self.b, counter);
        // Lanes load faster in ascending order.
        if !is_unordered {
            own = b.kernel.copy_local(counter);
            let (last, position) = (b.plus(stop, -1), b.read(own));
            let done = b.sub(position, start);
            let mirrored = b.sub(last, done);
            body.insert(0, b.assign(counter, mirrored));
        }
        let mut out = vec![b.range(own, start, stop, body)];
        b.rename(&mut out, &[counter]);
        out
    }

    /// Whether no trip of a `For` reads or overwrites an active number from another trip.
    fn is_unordered(&mut self, stmt: &Stmt) -> bool {
        let StmtKind::For { counter, ref body, .. } = stmt.kind else { return false };
        let (subscripts, b, facts) = (Subscripts::of(self.b, stmt), &mut *self.b, self.facts);
        let is_active = |local: &LocalId| facts.is_active(Node::Local(*local));
        let mut changed = assigned_locals(body);
        changed.retain(|local| b.variables.contains(local) && is_active(local));
        if !changed.into_iter().all(|local| is_only_updated(b, body, local)) {
            return false;
        }
        let accesses = statements(body)
            .filter(|it| it.element().is_some_and(|it| facts.is_active_element(b, it)));
        let accesses = Vec::from_iter(accesses);
        accesses.iter().filter_map(|it| it.written()).all(|stored| {
            if !b.kernel.is_heap(stored.array) {
                return false;
            }
            let (own, positions) = Descriptor::of(stored);
            let moves = |&position: &ExprId| match subscripts.classify(b, position) {
                Subscript::Line { counter: moving, premise, .. } => {
                    moving == counter && b.as_int(premise) == Some(1)
                }
                _ => false,
            };
            let moves = positions.iter().any(moves);
            let is_apart = |other: &granum_ir::Element| {
                other.indices == stored.indices
                    || facts.memory.holder(b, other) != facts.memory.holder(b, stored)
                    || subscripts.is_outer(b, other.indices[0])
                        && !facts.aliases.may_alias(b, stmt, own.memory, other.indices[0])
            };
            moves
                && own.words().all(|word| subscripts.is_outer(b, word))
                && accesses.iter().filter_map(|it| it.element()).all(is_apart)
        })
    }
}
