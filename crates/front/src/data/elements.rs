//! Reading and writing the elements of a view.

use granum_ir::{ArrayId, AtomicOp, BinaryOp, Element, Exit, ExprId, Scalar, StmtKind, Storage};

use super::aliases::Thing;
use crate::data::deferred::is_written_out;
use crate::fault::{Code, Outcome, Stop};
use crate::translator::Translator;
use crate::value::{Axis, Kind, Num, Store, Value, View};

type Access<'x, 'a, 's> = &'x mut dyn FnMut(&mut Translator<'a, 's>, Element) -> Outcome<Value>;

impl<'a, 's> Translator<'a, 's> {
    /// A view of all of an array.
    pub fn whole(&mut self, array: ArrayId, extents: &[ExprId]) -> View {
        let (zero, step) = (self.ir.int(0), self.ir.int(1));
        let axis = |(along, &length)| Axis { along, step, length, nominal: None, held: None };
        View {
            name: self.ir.kernel.arrays[array].name.as_str().into(),
            store: self.store_of(array),
            root: None,
            origin: vec![zero; extents.len()],
            axes: extents.iter().enumerate().map(axis).collect(),
            kind: Kind::Array,
            weak: false,
            atomic: false,
            origins: 0,
        }
    }

    fn store_of(&mut self, array: ArrayId) -> Store {
        Store::Numbers { arrays: vec![array], which: self.ir.int(array.index() as i64) }
    }

    /// The real and imaginary parts of a view of complex numbers.
    pub fn complex_views(&mut self, view: &View) -> Option<[View; 2]> {
        let Store::Complex(parts) = view.store else { return None };
        let [real, mut imag] =
            parts.map(|part| View { store: self.store_of(part), ..view.clone() });
        if let Some(root) = &mut imag.root {
            let bytes = self.ir.kernel.arrays[parts[1]].element.bytes();
            root.descriptor.offset = self.ir.exprs().plus(root.descriptor.offset, bytes as i64);
        }
        Some([real, imag])
    }

    /// A field of a structured view.
    pub fn field_view(&mut self, view: &View, name: &str) -> Outcome<View> {
        let Store::Records(object, fields) = &view.store else {
            return Err(self.mismatch(&view.clone().into(), "a structured array"));
        };
        let Some((_, shape)) = fields.iter().find(|(own, _)| own == name) else {
            return Err(self.no_attribute(
                &view.clone().into(),
                name,
                fields.iter().map(|(own, _)| own),
            ));
        };
        let mut field = self.part_view(*object, &view.name, name)?;
        let own = field.axes.split_off(view.origin.len().min(field.axes.len()));
        field.axes.clone_from(&view.axes);
        for (axis, &length) in own.into_iter().zip(shape) {
            field.axes.push(Axis { length: self.ir.int(length as i64), ..axis });
        }
        field.origin.iter_mut().zip(&view.origin).for_each(|(own, outer)| *own = *outer);
        Ok(field)
    }

    /// Moves the view's origin along one of its axes.
    pub fn advance(&mut self, view: &mut View, axis: usize, position: ExprId) {
        let Axis { along, step, .. } = view.axes[axis];
        let offset = self.ir.op(BinaryOp::Mul, position, step);
        // An array with no axes may be given one of length 1.
        if let Some(first) = view.origin.get_mut(along) {
            *first = self.ir.op(BinaryOp::Add, *first, offset);
        }
    }

    /// The part of a view at a position that is known to be in range, though perhaps not held.
    pub fn fix_axis(&mut self, view: &View, axis: usize, position: ExprId) -> View {
        let mut part = view.clone();
        self.advance(&mut part, axis, position);
        self.require_held(&part, axis, position);
        part.axes.remove(axis);
        if let Some(plan) = self.plan_of_view(view).filter(|_| view.kind != Kind::Array)
            && axis == 0
            && !part.axes.is_empty()
        {
            part.kind = plan.kind(part.axes.len());
        }
        part
    }

    /// Applies `access` to the element of a view with no axes, in whichever array it lies.
    pub fn access(&mut self, view: &View, access: Access<'_, 'a, 's>) -> Outcome<Value> {
        match &view.store {
            Store::Numbers { arrays, .. } if view.root.is_some() => {
                let root = view.root.as_ref().ok_or(Stop::Silent)?;
                access(self, root.descriptor.element(arrays[0], &view.origin))
            }
            Store::Numbers { arrays, which } => {
                self.access_among(arrays, *which, &view.origin, access)
            }
            _ => Err(self.mismatch(&view.clone().into(), "an array of real numbers")),
        }
    }

    fn access_among(
        &mut self,
        arrays: &[ArrayId],
        which: ExprId,
        origin: &[ExprId],
        access: Access<'_, 'a, 's>,
    ) -> Outcome<Value> {
        let (&array, others) = arrays.split_first().ok_or(Stop::Silent)?;
        let is_first = match others {
            [] => self.ir.exprs().bool(true),
            _ => self.ir.op_with(BinaryOp::Eq, which, array.index() as i128),
        };
        self.branch(is_first, &mut |this, is_first| match is_first {
            true => access(this, Element { array, indices: origin.into() }),
            false => this.access_among(others, which, origin, access),
        })
    }

    /// What Python gets for a part of an array: a number, or if it has axes or fields the part itself.
    pub fn read(&mut self, view: View) -> Outcome<Value> {
        let Some(&first) = view.arrays().first().filter(|_| view.axes.is_empty()) else {
            return Ok(self.copied_tuple(&view)?.unwrap_or_else(|| view.into()));
        };
        self.note_use(Thing::Array(first))?;
        if let Some([real, imag]) = self.complex_views(&view) {
            return Ok(Value::group(Kind::Complex, [self.read(real)?, self.read(imag)?]));
        }
        let scalar = self.ir.kernel.arrays[first].element;
        self.access(&view, &mut |this, element| {
            let value = this.ir.constant(scalar, 0);
            let loaded = this.ir.define(&view.name, scalar, |local| match view.atomic {
                true => StmtKind::Atomic { op: AtomicOp::Read, element, value, old: Some(local) },
                false => StmtKind::Load { local, element },
            });
            Ok(Num::new(this.decoded(first, loaded)?, view.weak).into())
        })
    }

    /// `target[...] = value`, for a view of any rank.
    pub fn store(&mut self, target: &Value, value: &Value) -> Outcome<()> {
        let Value::View(view) = target else { return Err(Stop::Silent) };
        self.check_writable(view)?;
        if view.kind == Kind::List {
            self.learn_list_type(target, value);
        }
        let outcome = self.copy_elements(view, value);
        self.naming.note_write(view);
        outcome
    }

    /// As [`Self::store`], where the caller answers for whoever else refers to the target.
    pub fn copy_elements(&mut self, view: &View, value: &Value) -> Outcome<()> {
        let target = &view.clone().into();
        if view.arrays().is_empty() && view.axes.is_empty() {
            return self.write(view, value);
        }
        if !view.arrays().is_empty()
            && let Some(tuple) = self.as_tuple(value)
        {
            return self.copy_elements(view, &tuple);
        }
        if view.root.is_some()
            && !view.arrays().is_empty()
            && !self.is_stored_by_element(target, value)
        {
            return self.store_in_heap(view, value);
        }
        if value.rank() == 0 {
            return self.write_everywhere(view, value);
        }
        if value.rank() <= view.axes.len() && self.is_copied_by_loops(target, value) {
            return self.copy_by_loops(view, value);
        }
        let elements = self.conform(value, target)?;
        self.fill(target, &elements)
    }

    /// Whether a store needs no loop.
    pub fn is_stored_by_element(&self, target: &Value, value: &Value) -> bool {
        let shape = self.fixed_shape(value).filter(|_| !matches!(value, Value::View(_)));
        let is_exact = |shape: Vec<usize>| is_written_out(&shape) && !shape.contains(&1);
        target.rank() == value.rank() && (value.rank() == 0 || shape.is_some_and(is_exact))
    }

    /// Prepares for a change to a view's elements.
    pub fn require_writable(&mut self, view: &View) -> Outcome<()> {
        self.naming.note_write(view);
        self.check_writable(view)
    }

    fn check_writable(&mut self, view: &View) -> Outcome<()> {
        if Value::from(view.clone()).is_list_argument() {
            return Err(super::growing::argument_changed());
        }
        self.note_argument_store(view);
        let is_constant = |array: &ArrayId| {
            matches!(self.ir.kernel.arrays[*array].storage, Storage::Constant { .. })
        };
        if view.kind == Kind::Tuple || view.arrays().iter().any(is_constant) {
            self.learn_to_change(&view.clone().into());
            return Err(super::subscript::immutable());
        }
        view.arrays().first().map_or(Ok(()), |&array| self.note_store(Thing::Array(array)))
    }

    /// Stores one value in every element, by loops.
    pub fn write_everywhere(&mut self, view: &View, value: &Value) -> Outcome<()> {
        let Some(axis) = view.axes.first() else { return self.write(view, value) };
        let value = self.ir.share_value(value);
        self.count_up_to(axis.length, |this, position| {
            let part = this.fix_axis(view, 0, position);
            this.write_everywhere(&part, &value)
        })
    }

    /// A loop from zero, whose body assigns no variable.
    pub fn count_up_to(
        &mut self,
        stop: ExprId,
        body: impl FnOnce(&mut Self, ExprId) -> Outcome<()>,
    ) -> Outcome<()> {
        let counter = self.ir.kernel.add_local("k", Scalar::I64);
        let position = self.ir.kernel.read(counter);
        let (body, outcome) = self.capture(|this| body(this, position));
        let (exit, start, step) = (self.ir.kernel.exits.push(Exit), self.ir.int(0), self.ir.int(1));
        self.ir.emit(StmtKind::For { exit, counter, start, stop, step, body });
        outcome
    }

    /// Stores the element of a view with no axes.
    pub fn write(&mut self, view: &View, value: &Value) -> Outcome<()> {
        if let Store::Records(_, fields) = &view.store {
            let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
            return self.write_record(view, &names, value);
        }
        if let Some(parts) = self.complex_views(view) {
            let values = self.complex_parts(value)?;
            return parts
                .iter()
                .zip(values)
                .try_for_each(|(part, value)| self.write(part, &value.into()));
        }
        let value = match value {
            Value::View(single) if single.axes.is_empty() => self.read(View::clone(single))?,
            _ => value.clone(),
        };
        let value = self.number(&value)?.expr;
        let value = self.encoded(view.arrays()[0], value)?;
        let mut store = |this: &mut Self, element| {
            this.ir.emit(match view.atomic {
                true => StmtKind::Atomic { op: AtomicOp::Exchange, element, value, old: None },
                false => StmtKind::Store { element, value },
            });
            Ok(Value::None)
        };
        self.access(view, &mut store).map(drop)
    }

    fn write_record(&mut self, view: &View, names: &[&str], value: &Value) -> Outcome<()> {
        let sources = match value {
            Value::Num(_) => vec![self.ir.share_value(value); names.len()],
            Value::Group(Kind::Tuple, items) => items.to_vec(),
            _ => names.iter().map(|name| self.attribute(value, name)).collect::<Outcome<_>>()?,
        };
        if sources.len() != names.len() {
            return Err(Code::Shape.says(format!(
                "the element has {} fields, not {}",
                names.len(),
                sources.len()
            )));
        }
        names.iter().zip(sources).try_for_each(|(name, source)| {
            let field = self.field_view(view, name)?;
            self.store(&field.into(), &source)
        })
    }

    /// The real and imaginary part of any number.
    pub fn complex_parts(&mut self, value: &Value) -> Outcome<[Num; 2]> {
        if let Some([real, imag]) = value.parts(Kind::Complex) {
            return Ok([self.number(real)?, self.number(imag)?]);
        }
        let real = self.number(value)?;
        Ok([real, Num::new(self.ir.constant(self.type_of(real).scalar, 0), real.weak)])
    }
}
