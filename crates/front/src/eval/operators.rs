//! What an operator means for each kind of operand: numbers, records, sequences, arrays and text.

use granum_ir::{BinaryOp, ExprId};
use rustpython_parser::ast::{CmpOp, Operator, UnaryOp};

use crate::ClassKind;
use crate::data::sequences::MAX_LISTED;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::eval::text;
use crate::fault::{Code, Outcome, Stop};
use crate::library::Operation;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Num, Value};

/// An operator's symbol, and the stem of its special methods.
pub fn spelling(op: Operator) -> (&'static str, &'static str) {
    match op {
        Operator::Add => ("+", "add"),
        Operator::Sub => ("-", "sub"),
        Operator::Mult => ("*", "mul"),
        Operator::MatMult => ("@", "matmul"),
        Operator::Div => ("/", "truediv"),
        Operator::FloorDiv => ("//", "floordiv"),
        Operator::Mod => ("%", "mod"),
        Operator::Pow => ("**", "pow"),
        Operator::LShift => ("<<", "lshift"),
        Operator::RShift => (">>", "rshift"),
        Operator::BitOr => ("|", "or"),
        Operator::BitXor => ("^", "xor"),
        Operator::BitAnd => ("&", "and"),
    }
}

impl Translator<'_, '_> {
    pub fn binary(&mut self, op: Operator, a: &Value, b: &Value) -> Outcome<Value> {
        if let (Value::Num(a), Value::Num(b)) = (a, b) {
            return self.arithmetic(op, *a, *b).map(Value::Num);
        }
        let (symbol, stem) = spelling(op);
        if !a.is_array() && !b.is_array() {
            self.require_one_kind(a).and(self.require_one_kind(b))?;
        }
        if (a.is_array() || b.is_array()) && self.class_of(a).is_none() {
            return match op {
                Operator::MatMult => self.call_prelude("numpy_matmul", [a.clone(), b.clone()]),
                _ => self.operate_on_each(Operation::Binary(op), &[a.clone(), b.clone()]),
            };
        }
        if let Some(result) =
            self.overloaded([&format!("__{stem}__"), &format!("__r{stem}__")], a, b)?
        {
            return Ok(result);
        }
        match (op, (a, a.sequence_kind()), (b, b.sequence_kind())) {
            (Operator::Mod, (Value::Text(template), _), _) => {
                let arguments = b.parts(Kind::Tuple).unwrap_or(std::slice::from_ref(b));
                self.percent_format(template, arguments)
            }
            (Operator::Add, ..) if text::is_text(a) && text::is_text(b) => {
                self.spend(a.weight(MAX_ITEMS) + b.weight(MAX_ITEMS))?;
                text::limited(text::concatenation(vec![a.clone(), b.clone()]))
            }
            (Operator::Add, (_, Some(_)), (_, Some(_))) if a.is_open_list() || b.is_open_list() => {
                self.call_prelude("list_sum", [a.clone(), b.clone()])
            }
            // A list of the running program is a tuple here, so the two kinds mix.
            (Operator::Add, (_, Some(left)), (_, Some(right))) => {
                let kind = if left == right { left } else { Kind::List };
                let items = [self.items(a)?, self.items(b)?].concat();
                self.sequence(kind, items)
            }
            (Operator::Mult, (_, Some(kind)), (Value::Num(_), _)) => self.repeated(kind, a, b),
            (Operator::Mult, (Value::Num(_), _), (_, Some(kind))) => self.repeated(kind, b, a),
            _ => match (self.number(a), self.number(b)) {
                (Ok(a), Ok(b)) => self.arithmetic(op, a, b).map(Value::Num),
                (Err(Stop::Silent), _) | (_, Err(Stop::Silent)) => Err(Stop::Silent),
                _ => Err(self.bad_operands(symbol, a, b)),
            },
        }
    }

    fn bad_operands(&mut self, symbol: &str, a: &Value, b: &Value) -> Stop {
        let (left, right) = (self.describe(a), self.describe(b));
        let fault =
            Code::TypeMismatch.says(format!("`{symbol}` does not apply to {left} and {right}"));
        if a.sequence_kind().or(b.sequence_kind()).is_some() {
            fault.help("for arithmetic on each item, make an array with `np.array(...)`")
        } else if self.class_of(a).or(self.class_of(b)).is_some() {
            fault.help("define the operator's special method in the class")
        } else {
            fault
        }
    }

    /// The result of the left operand's method or of the right one's reflection, if either takes the other.
    fn overloaded(&mut self, names: [&str; 2], a: &Value, b: &Value) -> Outcome<Option<Value>> {
        for (name, receiver, other) in [(names[0], a, b), (names[1], b, a)] {
            if let Some(method) = self.special_method(receiver, name) {
                let result = self.call_with(&method, [other.clone()])?;
                if result != Value::known("builtins.NotImplemented") {
                    return Ok(Some(result));
                }
            }
        }
        Ok(None)
    }

    fn repeated(&mut self, kind: Kind, sequence: &Value, times: &Value) -> Outcome<Value> {
        let count = self.integer(times)?;
        let is_long = self.ir.as_int(count).is_none_or(|count| count > MAX_LISTED as i128);
        if self.is_serial() && kind == Kind::List && (is_long || sequence.is_open_list()) {
            return self.call_prelude("list_product", [sequence.clone(), times.clone()]);
        }
        let times = self.constant_integer(times, "the length of a list")?.max(0) as usize;
        let mut items = self.items(sequence)?;
        if items.len().saturating_mul(times) > MAX_ITEMS {
            return Err(too_many_items());
        }
        for item in &mut items {
            // The repeats of an inner list are one list, as in Python.
            *item = self.settle(item, "row")?;
            *item = self.ir.share_value(item);
        }
        let length = items.len() * times;
        self.sequence(kind, items.into_iter().cycle().take(length).collect())
    }

    pub fn unary(&mut self, op: UnaryOp, value: &Value) -> Outcome<Value> {
        if value.is_array() {
            return self.operate_on_each(Operation::Unary(op), std::slice::from_ref(value));
        }
        let name = match op {
            UnaryOp::USub => "__neg__",
            UnaryOp::UAdd => "__pos__",
            UnaryOp::Invert | UnaryOp::Not => "__invert__",
        };
        if let Some(method) = self.special_method(value, name) {
            return self.call_with(&method, []);
        }
        let num = self.number(value)?;
        self.negate_or_invert(op, num).map(Value::Num)
    }

    pub fn compare(&mut self, op: CmpOp, a: Value, b: Value) -> Outcome<Value> {
        let is_negated = matches!(op, CmpOp::IsNot | CmpOp::NotIn | CmpOp::NotEq);
        let is_equality = matches!(op, CmpOp::Eq | CmpOp::NotEq);
        let holds = if a == Value::Unknown || b == Value::Unknown {
            return Err(Stop::Silent);
        } else if (is_equality || op.is_is() || op.is_is_not())
            && (a == Value::None || b == Value::None)
        {
            let (is_present, _) = self.presence(if a == Value::None { &b } else { &a });
            let is_present = self.truth(&is_present)?;
            self.ir.exprs().not(is_present)
        } else {
            let (a, b) = (self.plain(a)?, self.plain(b)?);
            match op {
                CmpOp::Is | CmpOp::IsNot => self.identical(&a, &b)?,
                CmpOp::In | CmpOp::NotIn => self.contains(&b, &a)?,
                _ => match self.ordered(op, &a, &b)? {
                    Some(result) => return Ok(result),
                    None if is_equality => self.equal(&a, &b)?,
                    None => return Err(self.bad_operands(op.as_str(), &a, &b)),
                },
            }
        };
        Ok(Value::weak(if is_negated { self.ir.exprs().not(holds) } else { holds }))
    }

    /// A comparison of numbers, arrays, tuples in order, or records that define it.
    fn ordered(&mut self, op: CmpOp, a: &Value, b: &Value) -> Outcome<Option<Value>> {
        if let (Value::Num(a), Value::Num(b)) = (a, b) {
            return Ok(Some(self.compare_numbers(op, *a, *b).into()));
        }
        if a.is_array() || b.is_array() {
            return self
                .operate_on_each(Operation::Comparison(op), &[a.clone(), b.clone()])
                .map(Some);
        }
        let names = match op {
            CmpOp::Lt => ["__lt__", "__gt__"],
            CmpOp::LtE => ["__le__", "__ge__"],
            CmpOp::Gt => ["__gt__", "__lt__"],
            CmpOp::GtE => ["__ge__", "__le__"],
            CmpOp::NotEq => ["__ne__"; 2],
            _ => ["__eq__"; 2],
        };
        if let Some(result) = self.overloaded(names, a, b)? {
            return Ok(Some(result));
        }
        if let (Ok(a), Ok(b)) = (self.number(a), self.number(b)) {
            return Ok(Some(self.compare_numbers(op, a, b).into()));
        }
        if matches!(op, CmpOp::Eq | CmpOp::NotEq) {
            return Ok(None);
        }
        let [a, b] = &[a, b].map(|side| self.sort_key(side).unwrap_or_else(|| side.clone()));
        if a.sequence_kind().is_none() || a.sequence_kind() != b.sequence_kind() {
            return Ok(None);
        }
        let (low, high) = if matches!(op, CmpOp::Lt | CmpOp::LtE) { (a, b) } else { (b, a) };
        let or_equal = self.ir.boolean(matches!(op, CmpOp::LtE | CmpOp::GtE));
        self.call_prelude("precedes", [low.clone(), high.clone(), or_equal]).map(Some)
    }

    /// `a == b` for anything but two numbers.
    fn equal(&mut self, a: &Value, b: &Value) -> Outcome<ExprId> {
        if let Some(result) = self.overloaded(["__eq__"; 2], a, b)? {
            return self.truth(&result);
        }
        let (left, right) = match (self.class_of(a), self.class_of(b)) {
            (Some(x), Some(y)) if x.is(&y) && self.compares_fields(&x) => {
                (self.compared_fields(a)?, self.compared_fields(b)?)
            }
            _ => {
                let [a, b] = [a, b].map(|side| {
                    self.as_tuple(side)
                        .or_else(|| self.enum_text(side))
                        .unwrap_or_else(|| side.clone())
                });
                if a.sequence_kind().and(b.sequence_kind()).is_none() {
                    return self.identical(&a, &b);
                }
                if a.is_open_list() || b.is_open_list() {
                    let are_equal = self.call_prelude("list_equals", [a, b])?;
                    return self.truth(&are_equal);
                }
                (self.items(&a)?, self.items(&b)?)
            }
        };
        let mut all = self.ir.exprs().bool(left.len() == right.len());
        for (x, y) in left.into_iter().zip(right) {
            let same = self.nested_in(|this| this.compare(CmpOp::Eq, x, y))?;
            let (same, before) = (self.truth(&same)?, self.ir.share(all));
            all = self.ir.op(BinaryOp::And, before, same);
        }
        Ok(all)
    }

    fn identical(&mut self, a: &Value, b: &Value) -> Outcome<ExprId> {
        let is_bool = |this: &Self, value: &Value| matches!(value, Value::Num(num) if this.type_of(*num).scalar == granum_ir::Scalar::Bool);
        if let (Some(x), Some(y)) = (self.class_of(a), self.class_of(b))
            && x.kind() == ClassKind::Enum
        {
            return if x.is(&y) { self.equal(a, b) } else { Ok(self.ir.exprs().bool(false)) };
        }
        if let (Some(Value::Num(x)), Some(Value::Num(y))) = (self.label(a), self.label(b)) {
            return Ok(self.compare_numbers(CmpOp::Eq, x, y).expr);
        }
        // A member of an `IntEnum` is an `int` that came from the host.
        let is_member = |num: &Num, other: &Num| {
            num.origins != 0 && [num, other].iter().all(|num| self.type_of(**num) == Type::INT)
        };
        let is_same = match (a, b) {
            (Value::Num(x), Value::Num(y))
                if (is_bool(self, a) && is_bool(self, b)) || is_member(x, y) || is_member(y, x) =>
            {
                return Ok(self.compare_numbers(CmpOp::Eq, *x, *y).expr);
            }

            (Value::Known(_), Value::Known(_)) => {
                let (x, y) = (self.number_type(a), self.number_type(b));
                a == b || (x.is_some() && x == y)
            }
            _ if std::mem::discriminant(a) != std::mem::discriminant(b)
                && self.class_of(a).and(self.class_of(b)).is_none() =>
            {
                false
            }
            _ if a == b && !matches!(a, Value::Num(_)) => true,
            _ => {
                let (left, right) = (self.describe(a), self.describe(b));
                return Err(Code::Unsupported
                    .says(format!("a kernel cannot tell whether {left} and {right} are one object"))
                    .help("compare numbers with `==`, and records by their fields"));
            }
        };
        Ok(self.ir.exprs().bool(is_same))
    }

    fn contains(&mut self, container: &Value, item: &Value) -> Outcome<ExprId> {
        let result = if let Some(method) = self.special_method(container, "__contains__") {
            self.call_with(&method, [item.clone()])?
        } else if let Some([start, stop, step]) = container.parts(Kind::Range) {
            self.call_prelude("in_range", [item, start, stop, step].map(Value::clone))?
        } else {
            self.call_prelude("contains", [container.clone(), item.clone()])?
        };
        self.truth(&result)
    }
}
