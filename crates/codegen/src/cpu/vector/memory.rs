//! Loads, stores and atomics in lanes.

use granum_ir::{AtomicOp, Element, ExprId, LocalId, Scalar, Storage};
use granum_passes::{LaneLoop, Shape};

use super::Vector;
use crate::c::{CType, Printer, emit};

/// Where the lanes' elements lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Access {
    /// All at one place.
    Same,
    /// Side by side.
    Contiguous,
    /// At one place of a private array, whose elements are vectors if lanes are iterations.
    Whole,
    Scattered,
}

impl Access {
    pub fn of(p: &Printer, plan: &LaneLoop, element: &Element) -> Self {
        let unit_axis = p.variant.unit_axis(&p.kernel, element.array);
        let is_private = matches!(p.kernel.arrays[element.array].storage, Storage::Private { .. })
            && !p.worker_arrays.contains(&element.array);
        let shapes = element.indices.iter().map(|&index| plan.shapes.expr(&p.kernel.exprs, index));
        let mut moving = shapes.enumerate().filter(|(_, shape)| *shape != Shape::Uniform);
        match (moving.next(), moving.next()) {
            (None, _) if is_private => Self::Whole,
            (None, _) => Self::Same,
            (Some((axis, Shape::Linear(1))), None) if Some(axis) == unit_axis && !is_private => {
                Self::Contiguous
            }
            _ => Self::Scattered,
        }
    }
}

impl Vector<'_> {
    pub(super) fn stored_type(&self, p: &Printer, element: &Element) -> CType {
        self.truth.with(CType::stored(p.kernel.arrays[element.array].element).scalar)
    }

    fn index_by_lane(&self, p: &mut Printer, index: ExprId) -> Vec<String> {
        let local = p.kernel.exprs.as_local(index);
        if let Some(names) = local.and_then(|local| self.positions.get(&local)) {
            return names.clone();
        }
        let long = self.ty(Scalar::I64);
        let mut value = self.value(p, index);
        if self.is_masked {
            value = format!("{value} & {}", Printer::convert("live", self.truth, long));
        }
        let name = self.keep(p, long, "at", &value);
        (0..long.lanes).map(|lane| format!("{name}[{lane}]")).collect()
    }

    /// Each lane's element. Under a mask, inactive lanes get one that is inside the array.
    fn places(&self, p: &mut Printer, element: &Element) -> Vec<String> {
        let long = self.ty(Scalar::I64);
        let (mut fixed, mut moving) = (element.clone(), Vec::new());
        for (axis, &index) in element.indices.iter().enumerate() {
            let by_lane: Vec<_> = match self.shape(p, index) {
                Shape::Uniform => continue,
                Shape::Linear(slope) if !self.is_masked => {
                    (0..long.lanes as i64).map(|lane| format!("{}L", lane * slope)).collect()
                }
                _ => {
                    fixed.indices[axis] = p.kernel.exprs.int(0);
                    self.index_by_lane(p, index)
                }
            };
            moving.push((by_lane, p.stride(element.array, axis)));
        }
        let (ty, space) = (p.element_type(element.array), p.address_space(element.array));
        let base = p.fresh("base");
        emit!(p, "{space} {ty} *const {base} = ({space} {ty} *)&{};", p.place(&fixed));
        let is_wide =
            self.is_range && space == "__private" && !p.worker_arrays.contains(&element.array);
        let place = |lane: usize| {
            let term = |(by_lane, stride): &(Vec<String>, Option<String>)| match stride {
                Some(stride) => format!("{} * {stride}", by_lane[lane]),
                None => by_lane[lane].clone(),
            };
            let offset = if moving.is_empty() {
                "0".to_owned()
            } else {
                moving.iter().map(term).collect::<Vec<_>>().join(" + ")
            };
            if is_wide {
                format!("{base}[({offset}) * {} + {lane}]", long.lanes)
            } else {
                format!("{base}[{offset}]")
            }
        };
        (0..long.lanes).map(place).collect()
    }

    /// Contiguous elements as one vector, at any alignment.
    pub(super) fn run(&self, p: &mut Printer, element: &Element) -> String {
        let (ty, space) = (self.stored_type(p, element), p.address_space(element.array));
        let name = format!("unaligned_{ty}");
        p.define(&name, || {
            format!("typedef {ty} __attribute__((aligned({}))) {name};", ty.scalar.bytes())
        });
        format!("*({space} {name} *)&{}", p.place(element))
    }

    /// Returns false for a load that the plain printer can do.
    pub(super) fn load(&self, p: &mut Printer, local: LocalId, element: &Element) -> bool {
        let (ty, scalar) = (self.stored_type(p, element), p.kernel.locals[local].ty);
        let value = match Access::of(p, self.plan, element) {
            _ if self.plan.shapes.local(local) != Shape::Varying => return false,
            Access::Whole if self.is_range => p.place(element),
            Access::Same | Access::Whole => format!("(({ty})({}))", p.place(element)),
            Access::Contiguous if !self.is_masked => {
                self.prefetch(p, element);
                self.run(p, element)
            }
            Access::Contiguous => {
                self.prefetch(p, element);
                let (name, axis) =
                    (p.fresh("loaded"), p.variant.unit_axis(&p.kernel, element.array).unwrap_or(0));
                let (first, extent) =
                    (p.expr(element.indices[axis]), p.extent(element.array, axis));
                emit!(
                    p,
                    "{ty} {name} = 0;\nif ({first} >= 0 && {first} <= {extent} - {}) {{",
                    ty.lanes
                );
                emit!(p, "{name} = {};\n}} else {{\n#pragma unroll 1", self.run(p, element));
                emit!(p, "for (int lane = 0; lane < {}; lane++) {{", ty.lanes);
                emit!(p, "if (live[lane]) {name}[lane] = (&{})[lane];\n}}\n}}", p.place(element));
                name
            }
            Access::Scattered => {
                let places = self.places(p, element);
                ty.build(|lane| places[lane].clone())
            }
        };
        self.assign_stored(p, local, &value, ty, scalar);
        true
    }

    fn assign_stored(
        &self,
        p: &mut Printer,
        local: LocalId,
        value: &str,
        stored: CType,
        scalar: Scalar,
    ) {
        match scalar {
            Scalar::Bool => self.assign(
                p,
                local,
                &Printer::convert(
                    &format!("({value} != ({stored})0)"),
                    stored.signed(),
                    self.truth,
                ),
            ),
            _ => self.assign(p, local, value),
        }
    }

    /// A value as memory holds it, by name.
    fn stored_value(&self, p: &mut Printer, element: &Element, value: ExprId) -> String {
        let (ty, mut text) = (self.stored_type(p, element), self.value(p, value));
        if p.kernel.exprs.ty(value) == Scalar::Bool {
            text = Printer::convert(&format!("(-{text})"), self.truth, ty);
        }
        self.keep(p, ty, "value", &text)
    }

    pub(super) fn store(&self, p: &mut Printer, element: &Element, value: ExprId) {
        let (ty, value) = (self.stored_type(p, element), self.stored_value(p, element, value));
        match Access::of(p, self.plan, element) {
            Access::Whole => {
                let place = p.place(element);
                let value = if self.is_masked {
                    Printer::blend("live", self.truth, &value, &place, ty)
                } else {
                    value
                };
                emit!(p, "{place} = {value};");
            }
            Access::Contiguous if !self.is_masked => self.store_run(p, element, &value),
            Access::Contiguous => {
                emit!(
                    p,
                    "if (!{}) {{\n{} = {value};\n}} else {{",
                    self.any("~live"),
                    self.run(p, element)
                );
                let first = p.place(element);
                self.scatter(
                    p,
                    element,
                    &(0..ty.lanes).map(|lane| format!("(&{first})[{lane}]")).collect::<Vec<_>>(),
                    &value,
                );
                emit!(p, "}}");
            }
            Access::Same | Access::Scattered => {
                let places = self.places(p, element);
                self.scatter(p, element, &places, &value);
            }
        }
    }

    fn scatter(&self, p: &mut Printer, element: &Element, places: &[String], value: &str) {
        let (ty, space) = (p.element_type(element.array), p.address_space(element.array));
        // A branch per lane is mispredicted half the time, so idle lanes store to a dummy instead.
        let dummy = (self.is_masked && p.target.shares_memory).then(|| p.fresh("dummy"));
        if let Some(dummy) = &dummy {
            emit!(p, "{ty} {dummy};");
        }
        for (lane, place) in places.iter().enumerate() {
            match &dummy {
                Some(dummy) => emit!(
                    p,
                    "*({space} {ty} *)((ulong)&{dummy} ^ (((ulong)&{dummy} ^ (ulong)&{place}) & (long)live[{lane}])) = {value}[{lane}];"
                ),
                None => emit!(p, "{}{place} = {value}[{lane}];", self.if_active(lane)),
            }
        }
    }

    fn if_active(&self, lane: usize) -> String {
        if self.is_masked { format!("if (live[{lane}]) ") } else { String::new() }
    }

    pub(super) fn atomic(
        &self,
        p: &mut Printer,
        op: AtomicOp,
        element: &Element,
        value: ExprId,
        old: Option<LocalId>,
    ) {
        let ty = self.stored_type(p, element);
        let expected = match op {
            AtomicOp::CompareExchange { expected } => self.stored_value(p, element, expected),
            _ => String::new(),
        };
        let (operand, found) = (self.stored_value(p, element, value), p.fresh("found"));
        emit!(p, "{ty} {found} = 0;");
        for (lane, place) in self.places(p, element).into_iter().enumerate() {
            let call = p.atomic(op, element.array, &format!("&{place}"), value, &mut |_, id| {
                format!("{}[{lane}]", if id == value { &operand } else { &expected })
            });
            emit!(p, "{}{found}[{lane}] = {call};", self.if_active(lane));
        }
        if let Some(old) = old {
            self.assign_stored(p, old, &found, ty, p.kernel.locals[old].ty);
        }
    }
}
