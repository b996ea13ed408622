//! What the prelude builds NumPy's functions on. It calls them as `native.name`.
//!
//! | Name | Gives |
//! |---|---|
//! | `tabulate(f, shape, *operands)` | The deferred array of `f(index, *operands)`. Arrays that `f` reads must be operands, so that overlap is seen |
//! | `map(f, *operands)` | The deferred array of `f` of the operands' elements |
//! | `at(a, index)` | An element, with no check |
//! | `each(f, shape, *operands)` | Calls `f(index, *operands)` in any order |
//! | `reduce(name, a)` | The sum, product, extreme or position of an extreme of real elements |
//! | `computed(a)`, `repeatable(a)` | `a` in memory; `a` in a form that is cheap to read often |
//! | `integer(n)`, `constant(n, what)` | `n` as an `int`, refusing a float; the same, known at translation |
//! | `stored_type(a)` | The type of the elements in memory. The prelude's `a.dtype` is the one to compute in |
//! | `permuted(a, axes)`, `split(a, shape)`, `joined(a)`, `strided(a, shape, strides)` | Other views of the same elements |
//! | `numpy(name, result, ...)` | What NumPy's own function gives. `result` is `(dtype, rank)`, a tuple of those, or `None` |

use granum_ir::BinaryOp::{Eq, Mul, Or};
use granum_ir::{Descriptor, ExprId, Launching, Reducer};

use super::taken;
use crate::data::structure::Structure;
use crate::eval::call::Arguments;
use crate::fault::{Outcome, Stop};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::value::{Axis, Kind, Value, View};

impl Translator<'_, '_> {
    pub(super) fn natives(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let Some(name) = name.strip_prefix("native.") else { return Ok(None) };
        let given = arguments.positional.clone();
        Ok(Some(match (name, &given[..]) {
            ("tabulate", [function, shape, operands @ ..]) => {
                let shape = self.integers(shape)?;
                self.tabulate(function, &shape, operands)?
            }
            ("map", [function, operands @ ..]) => self.map(function, operands)?,
            ("at", [array, index]) => {
                let index = self.integers(index)?;
                self.element(array, &index)?
            }
            ("each", [function, shape, operands @ ..]) => {
                let shape = self.integers(shape)?;
                self.each_index(&shape, &[], &mut |this, index| {
                    let index = Value::tuple(index.iter().copied());
                    this.call_with(function, [index].into_iter().chain(operands.to_vec())).map(drop)
                })?;
                Value::None
            }
            ("reduce", [Value::Text(reducer), array]) => {
                let reducer = match &**reducer {
                    "sum" => Reducer::Sum,
                    "prod" => Reducer::Prod,
                    "min" => Reducer::Min,
                    "max" => Reducer::Max,
                    "argmin" => Reducer::MinLoc,
                    _ => Reducer::MaxLoc,
                };
                self.reduce(reducer, array)?
            }
            ("computed", [array]) => self.in_memory(array)?,
            ("stored_type", [array]) => self.element_class(self.numpy_element(array)),
            ("repeatable", [array]) => self.repeatable(array)?,
            ("rarely", [function, rest @ ..]) => {
                self.launching_as(Launching::RareStatement, |this| {
                    let result = this.call_with(function, rest.to_vec())?;
                    this.force(&result)
                })?
            }
            ("permuted", [array, axes]) => {
                let axes = self.items(axes)?;
                let axes =
                    axes.iter().map(|axis| Ok(self.constant_integer(axis, "an axis")? as usize));
                let order = axes.collect::<Outcome<Vec<_>>>()?;
                if order.len() != array.rank()
                    || !(0..order.len()).all(|axis| order.contains(&axis))
                {
                    return Err(self.mismatch(&given[1], "each axis of the array once"));
                }
                self.permuted(array, &order)?
            }
            ("split", [array, shape]) => {
                let shape = self.integers(shape)?;
                self.rearranged(array, |this, view| Ok(this.split(view, &shape)))?
            }
            ("joined", [Value::View(view)]) => self.joined(view).into(),
            ("strided", [Value::View(view), shape, strides]) => {
                let own = self.rebased(view).root.ok_or(Stop::Silent)?.descriptor;
                let (extents, strides) =
                    (self.integers(shape)?.into(), self.integers(strides)?.into());
                self.redescribed(view, Descriptor { extents, strides, ..own }).into()
            }
            ("numpy", [Value::Text(function), result, ..]) => {
                let (result, mut rest) = (self.result_structure(result)?, taken(arguments));
                rest.positional.drain(..2);
                self.call_numpy(function, result, rest)?
            }
            ("changes", [Value::View(view)]) => {
                self.require_writable(view).map(|()| Value::None)?
            }
            _ => return self.native_questions(name, &given),
        }))
    }

    fn native_questions(&mut self, name: &str, given: &[Value]) -> Outcome<Option<Value>> {
        let holds = match (name, given) {
            ("is_whole", []) => self.is_whole(),
            ("is_serial", []) => self.is_serial(),
            ("is_on_gpu", []) => self.function.as_ref().is_some_and(|function| function.is_on_gpu),
            ("is_differentiated", []) => self.is_differentiated(),
            ("has_teams", []) => self.ir.kernel.has_teams,
            ("is_in_heap", [array]) => matches!(array, Value::View(view) if view.root.is_some()),
            ("is_deferred", [array]) => array.is_array() && !matches!(array, Value::View(_)),
            ("is_growing", [list]) => list.is_growing(),
            ("is_constant", [value]) => {
                value.leaves().iter().all(|&it| self.ir.kernel.exprs.as_const(it).is_some())
            }
            _ => return self.native_lengths(name, given),
        };
        Ok(Some(self.ir.boolean(holds)))
    }

    fn native_lengths(&mut self, name: &str, given: &[Value]) -> Outcome<Option<Value>> {
        Ok(Some(match (name, given) {
            ("constant", [value, Value::Text(what)]) => {
                let value = self.constant_integer(value, what)?;
                Value::weak(self.ir.int(value))
            }
            ("integer", [value]) => Value::weak(self.integer(value)?),
            ("common_length", [a, b]) => self.common_length(a, b)?,
            ("new_list", []) => self.growing_list("list", &[])?,
            ("set_length", [list, length]) => {
                let length = self.integer(length)?;
                self.set_length(list, length).map(|()| Value::None)?
            }
            _ => return Ok(None),
        }))
    }

    pub fn integers(&mut self, sequence: &Value) -> Outcome<Vec<ExprId>> {
        self.items(sequence)?.iter().map(|item| self.integer(item)).collect()
    }

    /// A view of one axis as several, in row-major order.
    fn split(&mut self, view: &View, shape: &[ExprId]) -> View {
        let (mut axes, Axis { along, mut step, .. }) = (Vec::new(), view.axes[0]);
        for &length in shape.iter().rev() {
            axes.insert(0, Axis { along, step, length, nominal: None, held: None });
            step = self.ir.op(Mul, step, length);
        }
        View { axes, ..view.clone() }
    }

    /// Undoes `split`. A view along several axes of its store stays as it is.
    fn joined(&mut self, view: &View) -> View {
        let Some((&last, outer)) = view.axes.split_last() else { return view.clone() };
        if outer.iter().any(|axis| axis.along != last.along) {
            return view.clone();
        }
        let mut length = last.length;
        for axis in outer.iter().rev() {
            let span = self.ir.op(Mul, last.step, length);
            let follows = self.ir.op(Eq, axis.step, span);
            let is_single = self.ir.op_with(Eq, axis.length, 1);
            let fits = self.ir.op(Or, follows, is_single);
            let text = "in a kernel, an array with gaps or swapped axes needs `.flatten()` first";
            self.require(fits, "ValueError", text, &[]);
            length = self.ir.op(Mul, length, axis.length);
        }
        View { axes: vec![Axis { length, nominal: None, held: None, ..last }], ..view.clone() }
    }

    fn result_structure(&mut self, result: &Value) -> Outcome<Structure> {
        Ok(match result.parts(Kind::Tuple) {
            None => Structure::None,
            Some([dtype, rank @ Value::Num(_)]) => {
                match (self.dtype(dtype)?, self.constant_integer(rank, "a rank")?) {
                    (Element::Number(ty), 0) => Structure::Number(ty),
                    (Element::Complex(ty), 0) => Structure::Complex(ty),
                    (element, rank) => Structure::of_array(element, rank.max(0) as usize),
                }
            }
            Some(items) => Structure::Tuple(
                items.iter().map(|it| self.result_structure(it)).collect::<Outcome<_>>()?,
            ),
        })
    }

    /// The length that two sequences must share, as a constant if either has one.
    fn common_length(&mut self, a: &Value, b: &Value) -> Outcome<Value> {
        if let Some(length) =
            self.known_length(a).or_else(|| self.known_length(b)).filter(|_| !self.is_whole())
        {
            for side in [a, b] {
                self.expect_length(side, length)?;
            }
            return Ok(Value::weak(self.ir.int(length as i64)));
        }
        let lengths = [self.length(a)?, self.length(b)?];
        self.require_same_length(lengths[0], lengths[1]);
        Ok(Value::weak(lengths[usize::from(self.ir.as_int(lengths[1]).is_some())]))
    }
}
