//! The length and the items of anything iterable.

use granum_ir::{BinaryOp::*, ExprId};

use crate::data::extents::MAX_FIXED_EXTENT;
use crate::fault::{Code, Outcome, Stop};
use crate::translator::Translator;
use crate::value::{Kind, Value};

pub const MAX_ITEMS: usize = 1 << 16;
/// In a whole function, a longer list is made by a loop.
pub const MAX_LISTED: usize = 64;
/// How many values one value may consist of.
pub const MAX_WEIGHT: usize = 4 * MAX_ITEMS;

pub fn range_bounds(range: &Value) -> [ExprId; 3] {
    let leaves = range.leaves();
    [leaves[0], leaves[1], leaves[2]]
}

pub fn too_many_items() -> Stop {
    Code::TooLarge
        .says(format!("a tuple, list or local array has more than {MAX_ITEMS} items"))
        .help(
            "pass an array or a view to the kernel instead; if the kernel stores in it, give each \
             iteration a row of its own, as in `work[i, k]`",
        )
}

impl Translator<'_, '_> {
    /// What a record's `__iter__` gives, if it has one.
    pub fn own_items(&mut self, value: &Value) -> Outcome<Option<Value>> {
        let Some(method) = self.special_method(value, "__iter__") else { return Ok(None) };
        let items = self.call_with(&method, [])?;
        if self.special_method(&items, "__iter__").is_some() {
            return Err(self.mismatch(&items, "a tuple, a generator or `iter(...)` of a sequence"));
        }
        Ok(Some(items))
    }

    /// `len(value)`.
    pub fn length(&mut self, value: &Value) -> Outcome<ExprId> {
        if let Some(deferred) = value.deferred() {
            return Ok(deferred.shape[0].leaves()[0]);
        }
        match value {
            Value::View(view) if !view.axes.is_empty() => Ok(view.axes[0].length),
            Value::Group(Kind::Tuple | Kind::List | Kind::Array, items) => {
                Ok(self.ir.int(items.len() as i64))
            }
            Value::Group(Kind::Rows { pool, .. }, _) => {
                Ok(self.ir.int(self.pool_shape(*pool)[0] as i64))
            }

            Value::Group(Kind::Growing { .. }, _) => self.list_length(value),
            Value::Group(Kind::Range, _) => {
                let [start, stop, step] = range_bounds(value);
                Ok(self.range_length(start, stop, step))
            }
            Value::Group(Kind::Enumerate | Kind::Reversed, parts) => self.length(&parts[0]),
            Value::Group(Kind::Zip, parts) if !parts.is_empty() => {
                let first = self.length(&parts[0])?;
                parts[1..].iter().try_fold(first, |least, part| {
                    let length = self.length(part)?;
                    Ok(self.ir.op(Min, least, length))
                })
            }
            _ => match self.as_tuple(value) {
                Some(tuple) => self.length(&tuple),
                None => Err(self.mismatch(value, "a range, tuple, list or array")),
            },
        }
    }

    pub fn range_length(&mut self, start: ExprId, stop: ExprId, step: ExprId) -> ExprId {
        let distance = self.ir.op(Sub, start, stop);
        let length = if self.ir.as_int(step) == Some(1) {
            self.ir.op(Sub, stop, start)
        } else {
            let negated = self.ir.op(FloorDiv, distance, step);
            self.ir.exprs().unary(granum_ir::UnaryOp::Neg, negated)
        };
        self.ir.op_with(Max, length, 0)
    }

    /// The length, if it is a constant or that of a slice such as `a[i:i + 3]`.
    pub fn known_length(&mut self, value: &Value) -> Option<usize> {
        let length =
            Some(value).filter(|it| !it.is_growing()).and_then(|it| self.length(it).ok())?;
        let constant = self.ir.as_int(length).and_then(|length| length.try_into().ok());
        constant.or_else(|| match value {
            Value::View(view) if view.root.is_none() => view.axes.first()?.nominal,
            _ => None,
        })
    }

    /// Whether a list of something's items is better made by a loop.
    pub fn is_long(&mut self, iterable: &Value) -> bool {
        if let Some(class) = self.class_of(iterable) {
            return class.host.is_none() && class.name() == "Flat";
        }
        iterable.parts(Kind::Tuple).is_none()
            && self.known_length(iterable).is_none_or(|length| length > MAX_LISTED)
    }

    /// The length that a value must have for its items to be taken one by one.
    pub fn fixed_length(&mut self, value: &Value) -> Outcome<usize> {
        let unknown = self.length(value)?;
        let nominal = match value {
            Value::View(view) => view.axes.first().and_then(|axis| axis.nominal),
            _ => None,
        };
        let Some(length) = self.known_length(value).or(nominal) else {
            self.fix_extents(&[unknown], MAX_FIXED_EXTENT)?;
            let help = match value {
                Value::View(_) => "slice it to a fixed length, as in `a[i, :3]`, or write a loop",
                _ => "use a literal or a global number for its length, or write a loop",
            };
            let subject = self.describe(value);
            return Err(Code::NotConstant
                .says(format!("the length of {subject} must be known before the kernel runs"))
                .help(help));
        };
        self.inputs.pin(value);
        self.expect_length(value, length)?;
        Ok(length)
    }

    /// Makes sure that a value has this many items, at run time if need be.
    pub fn expect_length(&mut self, value: &Value, expected: usize) -> Outcome<()> {
        if expected > MAX_ITEMS {
            return Err(too_many_items());
        }
        self.spend(expected)?;
        let length = self.length(value)?;
        if let Some(found) = self.ir.as_int(length).filter(|&found| found != expected as i128) {
            return Err(
                Code::Shape.says(format!("expected {expected} items, but there are {found}"))
            );
        }
        let fits = self.ir.op_with(Eq, length, expected as i128);
        let text = format!("expected {expected} items, but there are {{}}");
        self.require(fits, "ValueError", &text, &[length]);
        Ok(())
    }

    /// All the items of a value of fixed length.
    pub fn items(&mut self, value: &Value) -> Outcome<Vec<Value>> {
        if let Value::Generator(position) = *value {
            return self.nested_in(|this| this.generated_items(position));
        }
        if let Some(items) = self.own_items(value)? {
            return self.nested_in(|this| this.items(&items));
        }
        let length = self.fixed_length(value)?;
        self.first_items(value, length)
    }

    pub fn first_items(&mut self, value: &Value, count: usize) -> Outcome<Vec<Value>> {
        self.items_at(value, count, |_, position| position)
    }

    /// `count` items. `place` turns each one's number into its position.
    pub fn items_at(
        &mut self,
        value: &Value,
        count: usize,
        place: impl Fn(&mut Self, ExprId) -> ExprId,
    ) -> Outcome<Vec<Value>> {
        let value = match value.sequence_kind() {
            Some(_) if matches!(value, Value::Group(..)) => value.clone(),
            _ => self.ir.share_value(value),
        };
        let item = |position| {
            let number = self.ir.int(position as i64);
            let position = place(self, number);
            self.item_at(&value, position)
        };
        (0..count).map(item).collect()
    }

    /// The item at a position that is known to be in range.
    pub fn item_at(&mut self, value: &Value, position: ExprId) -> Outcome<Value> {
        match value {
            Value::Group(Kind::Deferred, _) => {
                self.select_part(value, |this, all| Ok(this.fix_axis(all, 0, position)))
            }
            Value::Group(Kind::Growing { .. }, _) => self.list_item(value, position),
            Value::View(view) if !view.axes.is_empty() => {
                let part = self.fix_axis(view, 0, position);
                self.read(part)
            }
            Value::Group(Kind::Rows { .. }, _) => {
                let (rows, pool) = self.item_rows(value)?;
                let row = self.item_at(&rows, position)?;
                Ok(self.pooled(pool, row.leaves()[0]))
            }

            Value::Group(Kind::Range, _) => {
                let [start, _, step] = range_bounds(value);
                let offset = self.ir.op(Mul, position, step);
                Ok(Value::weak(self.ir.op(Add, start, offset)))
            }
            Value::Group(Kind::Enumerate, parts) => {
                let first = self.integer(&parts[1])?;
                let count = Value::weak(self.ir.op(Add, first, position));
                Ok(Value::group(Kind::Tuple, [count, self.item_at(&parts[0], position)?]))
            }
            Value::Group(Kind::Zip, parts) => {
                let items = parts.iter().map(|part| self.item_at(part, position));
                Ok(Value::Group(Kind::Tuple, items.collect::<Outcome<_>>()?))
            }
            Value::Group(Kind::Reversed, parts) => {
                let length = self.length(&parts[0])?;
                let last = self.ir.op_with(Sub, length, 1);
                let position = self.ir.op(Sub, last, position);
                let position = self.ir.share(position);
                self.item_at(&parts[0], position)
            }
            Value::Group(_, items) => match self.ir.as_int(position) {
                Some(at) => items.get(at as usize).cloned().ok_or(Stop::Silent),
                None if self.fixed_shape(value).is_some() => {
                    let table = self.table(value)?;
                    self.item_at(&table, position)
                }
                None => match self.ragged_row(items, position)? {
                    Some(row) => Ok(row),
                    None => self.choose(items, 0, position),
                },
            },
            _ => {
                let tuple = self.as_tuple(value).ok_or(Stop::Silent)?;
                self.item_at(&tuple, position)
            }
        }
    }

    /// Picks among separate values by halving. `first` is the position of `items[0]`.
    fn choose(&mut self, items: &[Value], first: usize, position: ExprId) -> Outcome<Value> {
        if items.len() <= 1 {
            let empty = || Code::BadIndex.says("this sequence is empty");
            return items.first().cloned().ok_or_else(empty);
        }
        let (low, high) = items.split_at(items.len() / 2);
        let is_low = self.ir.op_with(Lt, position, (first + low.len()) as i128);
        self.branch(is_low, &mut |this, is_low| match is_low {
            true => this.choose(low, first, position),
            false => this.choose(high, first + low.len(), position),
        })
    }
}
