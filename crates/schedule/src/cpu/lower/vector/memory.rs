//! Loads, stores and atomics in lanes.

use granum_ir::low::{
    Access, AddressSpace, Effect, Expr, Operand, StmtKind, Type, Unroll, Value, Var,
};
use granum_ir::{self as ir, AtomicOp, Element, ExprId, LocalId, Scalar, Stmt};
use granum_passes::analysis::{LaneAccess, Shape};

use super::Vector;
use crate::cpu::lower::copies;
use crate::cpu::tuning::{CACHE_LINE, PREFETCH_BYTES};
use crate::lower::{Builder, Name, from_stored};
use crate::parameters::Param;

/// The size and alignment of a store that bypasses the cache.
const PIECE_BYTES: usize = 16;

impl Vector<'_> {
    fn stored_type(&self, b: &Builder, element: &Element) -> Type {
        Type::stored(b.kernel.arrays[element.array].element).with_lanes(self.truth.lanes)
    }

    fn index_by_lane(&self, b: &mut Builder, index: ExprId) -> Vec<Expr> {
        let local = b.kernel.exprs.as_local(index);
        if let Some(lanes) = local.and_then(|local| self.positions.get(&local)) {
            return lanes.iter().map(Var::expr).collect();
        }
        let value = self.value(b, index);
        let value =
            b.keep("at", if self.is_masked { &value & self.live.to(value.ty) } else { value });
        (0..value.ty.lanes).map(|lane| value.lane(lane)).collect()
    }

    /// Each lane's address. Under a mask, inactive lanes get one that is inside the array.
    fn addresses(&self, b: &mut Builder, element: &Element) -> Vec<Expr> {
        let lanes = self.truth.lanes;
        let (mut fixed, mut offsets) = (element.clone(), vec![Expr::of(Scalar::I64, 0); lanes]);
        for (axis, &index) in element.indices.iter().enumerate() {
            let by_lane = match self.shape(b, index) {
                Shape::Uniform => continue,
                Shape::Linear(slope) if !self.is_masked => {
                    (0..lanes as i64).map(|lane| Expr::of(Scalar::I64, lane * slope)).collect()
                }
                _ => {
                    fixed.indices[axis] = b.kernel.exprs.int(0);
                    self.index_by_lane(b, index)
                }
            };
            let stride = b.stride(element.array, axis);
            offsets.iter_mut().zip(by_lane).for_each(|(sum, index)| *sum = &*sum + index * &stride);
        }
        let start = b.address(&fixed);
        let base = b.declare("base", start.pointing_to(start.ty.lane()));
        // The elements of a private array are vectors if lanes are iterations.
        let address = |(lane, offset): (usize, Expr)| {
            base.at(if start.ty.lanes > 1 { offset * lanes + lane } else { offset })
        };
        offsets.into_iter().enumerate().map(address).collect()
    }

    /// The address of contiguous elements, as one vector.
    fn contiguous(&self, b: &mut Builder, element: &Element) -> Expr {
        b.address(element).pointing_to(self.stored_type(b, element))
    }

    /// The same, if the last lane has the lowest address.
    fn descending(&self, b: &mut Builder, element: &Element) -> Expr {
        let lowest = b.address(element).at(1 - self.truth.lanes as i64);
        lowest.pointing_to(self.stored_type(b, element))
    }

    pub fn load(&self, b: &mut Builder, local: LocalId, element: &Element) {
        let ty = self.stored_type(b, element);
        let value = match self.uniformity.access(&b.kernel, element) {
            LaneAccess::Whole if self.plan.is_range => b.address(element).load(),
            LaneAccess::Same | LaneAccess::Whole => b.address(element).load().splat(ty.lanes),
            LaneAccess::Contiguous => {
                self.prefetch(b, element);
                let whole = self.contiguous(b, element).load_as(Access::Unaligned);
                if self.is_masked { self.load_within(b, element, whole) } else { whole }
            }
            LaneAccess::Reversed if !self.is_masked => {
                let whole = self.descending(b, element).load_as(Access::Unaligned);
                reversed(b.declare("loaded", whole))
            }
            LaneAccess::Reversed | LaneAccess::Scattered => {
                let addresses = self.addresses(b, element);
                Expr::compose(ty, |lane| addresses[lane].load())
            }
        };
        self.assign_stored(b, local, value);
    }

    /// Loads the `whole` vector if it lies inside the array, and otherwise the active lanes.
    fn load_within(&self, b: &mut Builder, element: &Element, whole: Expr) -> Expr {
        let (axis, lanes) = (b.kernel.unit_axis(element.array).unwrap_or(0), whole.ty.lanes);
        let (first, extent, start) =
            (b.value(element.indices[axis]), b.extent(element.array, axis), b.address(element));
        let var = b.declare_as("loaded", whole.ty, 0);
        b.branch(first.ge(0).and(first.le(extent - lanes)), |b, is_inside| {
            if is_inside {
                return b.assign(var, &whole);
            }
            b.count("lane", (Expr::of(Scalar::I32, 0), lanes, 1), Unroll::By(1), |b, lane| {
                let load = assign_lane(var, lane, start.at(lane).load());
                b.when(self.live.lane(lane).differs(0), |b| b.push(load));
            });
        });
        var.expr()
    }

    /// One core alone keeps too few loads in flight to draw the memory's full speed.
    fn prefetch(&self, b: &mut Builder, element: &Element) {
        if !self.plan.hints.prefetched.contains(element) {
            return;
        }
        let ahead = PREFETCH_BYTES[usize::from(b.target.vector_bytes < CACHE_LINE)];
        let (address, bytes) =
            (b.address(element).to(Scalar::U64), self.stored_type(b, element).bytes());
        let is_large = b.param(Param::Prefetches).differs(0);
        b.when(is_large, |b| {
            (0..bytes)
                .step_by(CACHE_LINE)
                .for_each(|line| b.effect(Effect::Prefetch, [&address + (ahead + line)]));
        });
    }

    fn assign_stored(&self, b: &mut Builder, local: LocalId, value: Expr) {
        let ty = b.kernel.locals[local].ty;
        self.assign(b, local, from_stored(value, ty).to(self.ty(ty)));
    }

    /// A value as memory holds it.
    fn stored_value(&self, b: &mut Builder, element: &Element, value: ExprId) -> Var {
        let (is_bool, lanes) = (b.kernel.exprs.ty(value) == Scalar::Bool, self.value(b, value));
        let stored = if is_bool { (-lanes).to(self.stored_type(b, element)) } else { lanes };
        b.keep("value", stored)
    }

    pub fn store(&self, b: &mut Builder, element: &Element, value: ExprId) {
        let value = self.stored_value(b, element, value);
        match self.uniformity.access(&b.kernel, element) {
            LaneAccess::Whole => {
                let address = b.address(element);
                let blended = self.is_masked.then(|| self.live.select(value, address.load()));
                b.store(address, blended.unwrap_or(value.expr()));
            }
            LaneAccess::Contiguous if !self.is_masked => self.store_contiguous(b, element, value),
            LaneAccess::Contiguous => {
                let (first, whole) = (b.address(element), self.contiguous(b, element));
                let addresses: Vec<_> = (0..value.ty.lanes).map(|lane| first.at(lane)).collect();
                b.branch(!(!self.live).any(), |b, is_full| match is_full {
                    true => b.store_as(Access::Unaligned, &whole, value),
                    false => self.scatter(b, &addresses, value),
                });
            }
            LaneAccess::Reversed if !self.is_masked => {
                let whole = self.descending(b, element);
                b.store_as(Access::Unaligned, whole, reversed(value));
            }
            LaneAccess::Same | LaneAccess::Reversed | LaneAccess::Scattered => {
                let addresses = self.addresses(b, element);
                self.scatter(b, &addresses, value);
            }
        }
    }

    /// A large output that nothing reads bypasses the cache, which saves fetching it first.
    fn store_contiguous(&self, b: &mut Builder, element: &Element, value: Var) {
        let (whole, hints) = (self.contiguous(b, element), &self.plan.hints);
        let Some(streams) = self.run.streams.filter(|_| hints.streamed.contains(element)) else {
            return b.store_as(Access::Unaligned, whole, value);
        };
        let (first, bytes) = (b.address(element), value.ty.scalar.bytes());
        let (address, aligns) = (first.to(Scalar::U64), hints.aligned.as_ref() == Some(element));
        let is_whole_piece = (&address & (PIECE_BYTES - 1)).equals(0);
        let can_stream = if aligns { streams.expr() } else { streams.and(is_whole_piece) };
        b.branch(can_stream, |b, streams| {
            if !streams {
                return b.store_as(Access::Unaligned, &whole, value);
            }
            if aligns {
                let trips = (!&address & (CACHE_LINE - 1)).to(Scalar::I64) / bytes + 1;
                let is_within_line = (&address & (CACHE_LINE - 1)).differs(0);
                b.when(is_within_line.rare(), |b| self.bail_out(b, trips));
            }
            let piece = value.ty.with_lanes(PIECE_BYTES / bytes);
            for number in 0..value.ty.lanes / piece.lanes {
                let lanes = value.slice(number * piece.lanes, piece.lanes);
                b.store_as(Access::NonTemporal, first.pointing_to(piece).at(number), lanes);
            }
        });
    }

    fn scatter(&self, b: &mut Builder, addresses: &[Expr], value: Var) {
        // A branch per lane is mispredicted half the time, so idle lanes store to a dummy instead.
        let dummy = (self.is_masked && b.target.shares_memory).then(|| {
            b.declare_array("dummy", value.ty.lane(), AddressSpace::Private, 1).to(Scalar::U64)
        });
        for (lane, address) in addresses.iter().enumerate() {
            match &dummy {
                Some(dummy) => {
                    let mask = self.live.lane(lane).to(Scalar::I64).to(Scalar::U64);
                    let chosen = dummy ^ ((dummy ^ address.to(Scalar::U64)) & mask);
                    b.store(chosen.to(address.ty), value.lane(lane));
                }
                None => b.when(self.is_active(lane), |b| b.store(address, value.lane(lane))),
            }
        }
    }

    fn is_active(&self, lane: usize) -> Expr {
        if self.is_masked { self.live.lane(lane).differs(0) } else { Expr::bool(true) }
    }

    pub fn atomic(&self, b: &mut Builder, stmt: &Stmt) {
        let ir::StmtKind::Atomic { op, ref element, value, old } = stmt.kind else { return };
        let mut operands = vec![self.stored_value(b, element, value)];
        if let (AtomicOp::Update(op), Some(_)) = (op, b.find(Name::Queue(element.array, 0))) {
            let update = [self.value(b, element.indices[0]), operands[0].expr()];
            let live = self.is_masked.then_some(self.live);
            return copies::enqueue(b, (element.array, op), update, live);
        }
        if let AtomicOp::CompareExchange { expected } = op {
            operands.push(self.stored_value(b, element, expected));
        }
        let found = old.map(|_| b.declare_as("found", operands[0].ty, 0));
        for (lane, address) in self.addresses(b, element).into_iter().enumerate() {
            b.when(self.is_active(lane), |b| {
                let operands: Vec<_> = operands.iter().map(|operand| operand.lane(lane)).collect();
                let held = b.atomic(op, element.array, address, &operands, old.is_some());
                if let Some((found, held)) = found.zip(held) {
                    b.push(assign_lane(found, lane, held.expr()));
                }
            });
        }
        if let Some((old, found)) = old.zip(found) {
            self.assign_stored(b, old, found.expr());
        }
    }
}

fn reversed(vector: Var) -> Expr {
    Expr::compose(vector.ty, |lane| vector.lane(vector.ty.lanes - 1 - lane))
}

fn assign_lane(var: Var, lane: impl Operand, value: Expr) -> StmtKind {
    StmtKind::AssignLane { var, lane: Expr::of(Scalar::I32, lane), value }
}
