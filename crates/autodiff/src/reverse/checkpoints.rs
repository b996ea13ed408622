//! Checkpointing, so that the memory of an outermost loop grows with the square root of its trips.
//!
//! The loop first runs with no tape, and saves its whole state now and then. The reverse sweep takes
//! the *segments* between those checkpoints from last to first. It runs each again with a tape, on
//! the checkpoint's own copy of the arrays, and reverses it.
//!
//! ```text
//! for t in range(n):
//!     if work >= budget: push(t, state); budget += size(state); work = 0
//!     trip(t); work += (what its tape would take)
//! for each checkpoint, from the last:
//!     first, state = pop()
//!     for t in range(first, end): forward sweep of trip(t)
//!     for t in reversed(range(first, end)): reverse sweep of trip(t)
//!     end = first
//! ```
//!
//! A segment ends when its tape would be as large as all the checkpoints so far. That keeps the two
//! in balance without knowing the number of trips.

use std::collections::{BTreeMap, BTreeSet};

use granum_front::Structure;
use granum_ir::{
    BinaryOp, Block, ExprId, LocalId, Scalar, Service, Stmt, StmtKind, exposed_locals, statements,
};
use granum_passes::analysis::assigned_locals;
use granum_passes::edit;

use super::loops::{Header, Trip};
use super::{Reverse, Sweeps};
use crate::analysis::Node;
use crate::build::{Builder, Locals, as_allocation, retain, sorted};

/// What a checkpoint counts as beside its arrays, so that no segment is very short.
const LEAST_BYTES: i64 = 4096;

/// What a loop needs to start again at some trip.
pub struct State {
    variables: Vec<LocalId>,
    /// The addresses of the memory that it reads, and that changes.
    changing: Vec<LocalId>,
    /// The memory that it only stores in. A second run leaves that alone.
    unread: BTreeSet<Node>,
    /// The variables that it gives the address of a shadow, each with the type of the elements.
    shadows: Vec<(LocalId, Scalar)>,
}

/// The statements of a block that are not inside a launch.
fn serial(block: &[Stmt]) -> Vec<&Stmt> {
    let mut all = Vec::new();
    for stmt in block {
        all.push(stmt);
        all.extend(
            stmt.blocks()
                .into_iter()
                .filter(|_| stmt.as_nested().is_none())
                .flat_map(|it| serial(it)),
        );
    }
    all
}

impl Reverse<'_> {
    pub(super) fn state_of(&self, body: &[Stmt]) -> Result<State, &'static str> {
        let (b, memory) = (&*self.b, &self.facts.memory);
        let fresh: Locals = statements(body).filter_map(as_allocation).map(|it| it.0).collect();
        let [mut read, mut stored, mut changing] = [(); 3].map(|()| BTreeSet::new());
        for stmt in statements(body) {
            if let StmtKind::Call { service: Service::Library(call), arguments, .. } = &stmt.kind {
                let addresses = b.locals_in(arguments).filter(|&it| memory.is_address(it));
                let arrays = Vec::from_iter(addresses.map(|address| memory.node(address)));
                read.extend(&arrays);
                stored.extend(
                    arrays
                        .iter()
                        .filter(|_| self.boundary.library[*call].result == Structure::None),
                );
                changing.extend(arrays);
            }
            let Some(address) = stmt.element().and_then(|it| b.memory_of(it)) else { continue };
            let (node, loaded) = (memory.node(address), stmt.assigned().first().copied());
            read.extend(loaded.map(|_| node));
            stored.extend(stmt.written().map(|_| node));
            if stmt.written().is_some() && !fresh.contains(&address)
                || loaded.is_some_and(|it| self.facts.aliases.is_overwritten(it))
            {
                changing.insert(node);
            }
        }
        let serial = serial(body);
        let has_table = serial.iter().filter_map(|it| it.array()).any(|it| b.kernel.is_private(it));
        let shares_table =
            statements(body).filter_map(Stmt::array).any(|it| memory.is_shared_table(it));
        if has_table || shares_table || read.contains(&Node::Lists) || stored.contains(&Node::Lists)
        {
            return Err("it uses a list");
        }

        let mut launches = serial.iter().filter(|stmt| stmt.as_nested().is_some());
        if launches.any(|launch| launch.contains(|it| it.is_atomic() && !it.assigned().is_empty()))
        {
            return Err("a second run might give its atomics other results");
        }

        let (assigned, exposed) = (assigned_locals(body), exposed_locals(&b.kernel, body));
        let mut variables = exposed.clone();
        variables.retain(|local| assigned.contains(local));
        let mut shadows = Vec::new();
        for shadow in sorted(serial.into_iter().flat_map(Stmt::assigned)) {
            let Some(primal) =
                self.shadows.primals.get(&shadow).filter(|_| b.variables.contains(&shadow))
            else {
                continue;
            };
            match memory.float_types(memory.node(*primal))[..] {
                [] => continue,
                [ty] => shadows.push((shadow, ty)),
                _ => return Err("it uses one array with two types"),
            }
            variables.extend([shadow, self.shadows.sizes[primal]]);
        }
        let is_changing =
            |it: &LocalId| [&read, &changing].iter().all(|set| set.contains(&memory.node(*it)));
        let changing = exposed.into_iter().filter(is_changing).collect();
        Ok(State { variables: sorted(variables), changing, unread: &stored - &read, shadows })
    }

    pub(super) fn with_checkpoints(
        &mut self,
        header: &Header,
        mut body: Block,
        state: State,
        mut trip: Trip,
    ) -> Sweeps {
        let span = self.b.span;
        self.b.kernel.applied(
            span,
            "checkpointed",
            "its memory grows with the square root of its trips",
        );
        let [count, work, budget, end] =
            ["checkpoints", "work", "budget", "end"].map(|name| self.b.variable(name, Scalar::I64));
        let mut save = Block::new();
        let (row, restarts) = self.save(header.counter, &state, &mut save);
        let (b, sizes) = (&mut *self.b, &self.shadows.sizes);
        let mut size = b.int(LEAST_BYTES);
        for address in sorted(state.changing.iter().chain(&state.variables).copied()) {
            let bytes = sizes.get(&address).map_or(b.int(0), |&bytes| b.read(bytes));
            size = b.add(size, bytes);
        }
        let (one, frame) = (b.int(1), b.int(8 * trip.frame.saved.len().max(1) as i64));
        save.extend([b.increase(count, one), b.increase(budget, size), b.clear(work)]);
        let [done, allowed] = [work, budget].map(|local| b.read(local));
        let is_due = b.le(allowed, done);
        estimate_tape(b, work, &mut body);
        body.splice(..0, [b.when(is_due, save), b.increase(work, frame)]);
        let (mut forward, stop) = header.around(b, body);
        let mut own = assigned_locals(&forward);
        own.retain(|&local| !b.variables.contains(&local) && b.as_local(stop) != Some(local));
        b.rename(&mut forward, &own);
        forward.splice(..0, [count, work, budget].map(|local| b.clear(local)));

        let (mut reverse, mut later) = (vec![b.assign(end, stop)], Vec::new());
        for &(shadow, _) in &state.shadows {
            for local in [shadow, sizes[&self.shadows.primals[&shadow]]] {
                let (last, kept) = (
                    b.copy(local, &mut forward),
                    b.companion("later_", local, b.local_type(local)),
                );
                reverse.push(b.assign(kept, last));
                later.push((local, kept));
            }
        }
        let count = b.copy(count, &mut forward);

        let mut segment = Block::new();
        self.tape.restore(self.b, &row, &mut segment);
        let is_repeated = |stmt: &Stmt| {
            let stored = stmt.written().map(|it| self.facts.memory.holder(self.b, it));
            !stmt.is_print() && stored.is_none_or(|node| !state.unread.contains(&node))
        };
        retain(&mut trip.sweeps.forward, &mut { is_repeated });
        let bounds = [self.b.read(row[0]), self.b.copy(end, &mut segment)];
        let Sweeps { forward: mut again, reverse: back } =
            self.counted_loop(header.counter, bounds, trip, true);
        let b = &mut *self.b;
        for (pair, &(_, ty)) in later.chunks(2).zip(&state.shadows) {
            again.push(move_adjoints(b, ty, [pair[0].1, pair[1].1], [pair[0].0, pair[1].0]));
        }
        again.extend(back);
        let (variables, values): (Vec<_>, Vec<_>) = restarts
            .iter()
            .map(|(&local, &value)| (local, value))
            .partition(|it| b.variables.contains(&it.0));
        segment.extend(variables.into_iter().map(|(local, value)| b.assign(local, value)));
        edit::substitute(&mut b.kernel, &mut again, &values);
        segment.extend(again);
        segment.push(b.assign(end, bounds[0]));
        segment.extend(later.iter().map(|(local, kept)| b.assign(*kept, restarts[local])));
        reverse.push(b.repeat(count, &mut |_, _, out| out.append(&mut segment)));
        Sweeps { forward, reverse }
    }

    /// Pushes a checkpoint. Gives its row, which starts with the counter, and what each local of the
    /// state starts again with.
    fn save(
        &mut self,
        counter: LocalId,
        state: &State,
        out: &mut Block,
    ) -> (Vec<LocalId>, BTreeMap<LocalId, ExprId>) {
        let (b, mut restarts) = (&mut *self.b, BTreeMap::new());
        let first = b.copy(counter, out);
        for &local in state.variables.iter().filter(|it| !state.changing.contains(it)) {
            restarts.insert(local, b.copy(local, out));
        }
        let block = |address: &LocalId| (b.read(*address), b.read(self.shadows.sizes[address]));
        let blocks = Vec::from_iter(state.changing.iter().map(block));
        restarts.extend(state.changing.iter().copied().zip(b.duplicate_all(&blocks, out)));
        let values = [first].into_iter().chain(restarts.values().copied());
        let row = Vec::from_iter(values.filter_map(|value| b.as_local(value)));
        self.tape.save(b, &row, out);
        (row, restarts)
    }
}

/// Makes a block add to `work` a word for each trip of its loops and each iteration of its launches.
fn estimate_tape(b: &mut Builder, work: LocalId, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        let word = b.int(8);
        let ranges = match &mut stmt.kind {
            StmtKind::For { start, stop, .. } => Some(vec![(*start, *stop)]),
            StmtKind::Nested(nested) => {
                Some(nested.axes.iter().map(|it| (it.begin, it.end)).collect())
            }
            StmtKind::Loop { body, .. } => {
                body.insert(0, b.increase(work, word));
                None
            }
            _ => None,
        };
        if let Some(ranges) = ranges {
            let lengths =
                Vec::from_iter(ranges.into_iter().map(|(begin, end)| b.length(begin, end)));
            let bytes = b.product(lengths.into_iter().chain([word]));
            block.push(b.increase(work, bytes));
        }
        if stmt.as_nested().is_none() {
            stmt.blocks_mut().into_iter().for_each(|inner| estimate_tape(b, work, inner));
        }
        block.push(stmt);
    }
}

/// An array that a segment makes is made anew in its second run, with a new shadow. Later code has
/// left its adjoints in the old one. Each is given as its address and its size.
fn move_adjoints(b: &mut Builder, ty: Scalar, old: [LocalId; 2], new: [LocalId; 2]) -> Stmt {
    let ([old, old_size], [new, new_size]) = (old.map(|it| b.read(it)), new.map(|it| b.read(it)));
    let (bytes, array) = (b.binary(BinaryOp::Min, old_size, new_size), b.heap("adjoints", ty));
    let count = b.with(BinaryOp::Shr, bytes, ty.bytes().ilog2().into());
    let ([from, to], zero) = ([old, new].map(|it| b.row_major(it, &[count], ty)), b.zero(ty));
    let launch = b.launch(&[count], &mut |b, at, out| {
        let value = b.load(from.element(array, at), out);
        b.add_to(to.element(array, at), value, out);
        out.push(b.store(from.element(array, at), zero));
    });
    let is_new = b.binary(BinaryOp::Ne, old, new);
    b.when(is_new, vec![b.nested(launch)])
}
