//! Passes the loads that a whole row or column of a tile shares through local memory.
//!
//! The work-group fetches some trips' worth together, in the order that suits the array, while it
//! computes with the trips before. A work-item then reads several of its values at once.

use granum_ir::{Element, LocalId, Scalar, Stmt, StmtKind, Storage};
use granum_passes::{Definitions, written_arrays};

use super::address;
use super::axes::{Motion, motion};
use super::cells::Side;
use super::crew::BARRIER;
use super::direct::Direct;
use super::tuning::{MOST_STAGED_BYTES, STAGED_TRIPS};
use super::{has_loop, position};
use crate::c::{CType, Lowering, Printer, emit};

/// Of the widest read from local memory.
pub(super) const VECTOR_BYTES: usize = 16;

/// A load that moves with its loop and along one side of the tile.
pub(super) struct Staged {
    pub local: LocalId,
    /// 0 if it moves with the columns, and 1 if with the rows.
    pub side: usize,
    /// What it gives at each step along that side of a patch.
    pub values: Vec<LocalId>,
    counter: LocalId,
    /// In terms of indices and counters.
    element: Element,
    /// Whether its trips are neighbours in memory.
    is_along_loop: bool,
    name: String,
}

/// The loads of innermost loops that can be staged. `axes` are those of the tile's sides.
pub(super) fn find(p: &mut Printer, body: &[Stmt], axes: [usize; 2]) -> Vec<Staged> {
    // Beyond the range, what is written reads as zero, which must not become an index.
    let has_index = granum_ir::contains(body, &|stmt| matches!(stmt.kind, StmtKind::Index { .. }));
    if has_index || p.variant.overlapping {
        return Vec::new();
    }
    let (definitions, written) = (Definitions::of(body, &[]), written_arrays(body));
    let (mut counters, mut loads, mut found) = (Vec::new(), Vec::new(), Vec::new());
    granum_ir::walk(body, &mut |stmt| {
        if let StmtKind::For { counter, body, .. } = &stmt.kind {
            counters.push(*counter);
            loads.extend(body.iter().filter(|_| !has_loop(body)).map(|it| (*counter, it)));
        }
    });
    for (counter, stmt) in loads {
        let StmtKind::Load { local, element } = &stmt.kind else { continue };
        let (mut element, mut read) = (element.clone(), Vec::new());
        for index in &mut element.indices {
            *index = definitions.expand_exactly(&mut p.kernel.exprs, *index);
            p.kernel.exprs.locals(*index, &mut |local| read.push(local));
        }
        let moves = axes.map(|axis| read.contains(&p.kernel.indices[axis]));
        let array = &p.kernel.arrays[element.array];
        if moves[0] != moves[1]
            && read.contains(&counter)
            && read.iter().all(|it| counters.contains(it) || p.kernel.indices.contains(it))
            && matches!(array.storage, Storage::Input(_))
            && array.element != Scalar::Bool
            && !written.contains(&element.array)
        {
            found.push(Staged {
                local: *local,
                side: usize::from(moves[1]),
                values: Vec::new(),
                counter,
                is_along_loop: motion(p, &definitions, &element, counter) == Motion::Along,
                element,
                name: p.fresh("stage"),
            });
        }
    }
    found
}

/// Prints the loops that have staged loads.
pub(super) struct Stages {
    pub loads: Vec<Staged>,
    sides: [Side; 2],
    /// The trips that are fetched together.
    depth: usize,
}

impl Stages {
    /// Declares the local memory, and drops the loads for which there is no room.
    pub fn begin(p: &mut Printer, mut loads: Vec<Staged>, sides: [Side; 2]) -> Self {
        let mut room = MOST_STAGED_BYTES.min(p.target.local_bytes * 3 / 4);
        let bytes =
            |load: &Staged| pitch(sides[load.side]) * p.kernel.locals[load.local].ty.bytes();
        let depth = if STAGED_TRIPS * loads.iter().map(bytes).sum::<usize>() <= room {
            STAGED_TRIPS
        } else {
            STAGED_TRIPS / 2
        };
        loads.retain_mut(|load| {
            let (side, local) = (sides[load.side], p.kernel.locals[load.local].clone());
            let Some(left) = room.checked_sub(depth * pitch(side) * local.ty.bytes()) else {
                return false;
            };
            let (ty, name, length) = (CType::of(local.ty), &load.name, depth * pitch(side));
            emit!(p, "local {ty} {name}[{length}] __attribute__((aligned({VECTOR_BYTES})));");
            load.values = (0..side.cells).map(|_| p.kernel.locals.push(local.clone())).collect();
            room = left;
            true
        });
        Self { loads, sides, depth }
    }

    /// Opens a loop over this work-item's share of a load, and declares where each part belongs.
    fn open_share(&self, p: &mut Printer, load: &Staged) {
        let (length, depth) = (self.sides[load.side].length(), self.depth);
        let members = self.sides[0].members * self.sides[1].members;
        emit!(p, "#pragma unroll\nfor (uint part = 0; part < {}; part++) {{", self.parts(load));
        let (trip, offset) = match load.is_along_loop {
            true => (
                format!("member % {depth}"),
                format!("member / {depth} + part * {}", members / depth),
            ),
            false => (
                format!("member / {length} + part * {}", members / length),
                format!("member % {length}"),
            ),
        };
        emit!(p, "const uint trip = {trip}, offset = {offset};");
    }

    fn parts(&self, load: &Staged) -> usize {
        self.depth * self.sides[load.side].length()
            / (self.sides[0].members * self.sides[1].members)
    }

    fn fetch(&self, p: &mut Printer, load: &Staged) {
        let Side { name, axis, .. } = self.sides[load.side];
        self.open_share(p, load);
        position::set_indices(p, &[axis], &format!("min(tile_{name} + offset, last_{name})"));
        p.set(load.counter, "next + min(trip, coming - 1)");
        emit!(
            p,
            "{}_ahead[part] = {};\n}}",
            load.name,
            address::place(p, &load.element, &|_| false)
        );
    }

    fn read(&self, p: &mut Printer, load: &Staged) {
        let side = self.sides[load.side];
        let ty = CType { lanes: side.run, ..CType::of(p.kernel.locals[load.local].ty) };
        for (number, values) in load.values.chunks(side.run).enumerate() {
            let (vector, offset) = (p.fresh("run"), side.offset(number * side.run));
            let at = format!("{} + trip * {} + {offset}", load.name, pitch(side));
            emit!(p, "const {ty} {vector} = *(__local {ty} *)({at});");
            for (lane, &value) in values.iter().enumerate() {
                p.set(value, &format!("{vector}.s{lane}"));
            }
        }
    }
}

/// The distance between trips in local memory. The excess spreads a transposing store over banks.
fn pitch(side: Side) -> usize {
    side.length() + side.run
}

impl Lowering for Stages {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else {
            return Direct.stmt(p, stmt);
        };
        let loads: Vec<_> = self.loads.iter().filter(|load| load.counter == counter).collect();
        if loads.is_empty() {
            return false;
        }
        emit!(p, "{{\nlong next = {};\nconst long end = {};", p.bare(start), p.bare(stop));
        emit!(p, "for (uint ready = 0;;) {{");
        emit!(p, "const uint coming = next < end ? min((ulong)end - next, {}UL) : 0;", self.depth);
        for load in &loads {
            let ty = CType::of(p.kernel.locals[load.local].ty);
            emit!(p, "{ty} {}_ahead[{}];", load.name, self.parts(load));
        }
        emit!(p, "if (coming) {{");
        loads.iter().for_each(|load| self.fetch(p, load));
        emit!(p, "}}\n#pragma unroll 4\nfor (uint trip = 0; trip < ready; trip++) {{");
        p.set(counter, "next - ready + trip");
        loads.iter().for_each(|load| self.read(p, load));
        p.block(body, &mut Direct);
        emit!(p, "}}\nif (!coming) break;\n{BARRIER}");
        for load in &loads {
            self.open_share(p, load);
            let (name, pitch) = (&load.name, pitch(self.sides[load.side]));
            emit!(p, "{name}[trip * {pitch} + offset] = {name}_ahead[part];\n}}");
        }
        emit!(p, "{BARRIER}\nready = coming;\nnext += coming;\n}}\n}}");
        true
    }
}
