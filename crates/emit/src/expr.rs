//! Expressions, with no more parentheses than a reader needs.

use granum_ir::low::{Access, AtomicOp, Expr, Node, Op, Order, Query, Type};
use granum_ir::{Scalar, Typing};

use crate::printer::Printer;
use crate::types::{self, literal};

/// How loosely an expression holds together. Bitwise operators and shifts count as one level, and
/// their operands always get parentheses, since few readers know C's order for them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Postfix,
    Prefix,
    Product,
    Sum,
    Comparison,
    Bitwise,
    AndThen,
    OrElse,
    Conditional,
}

struct Text(String, Level);

impl Text {
    /// A name, a call, a subscript or a field.
    fn atom(text: String) -> Self {
        Self(text, Level::Postfix)
    }

    fn within(self, loosest: Level) -> String {
        if self.1 > loosest { format!("({})", self.0) } else { self.0 }
    }

    fn cast(self, ty: &str) -> Self {
        Self(format!("({ty}){}", self.within(Level::Prefix)), Level::Prefix)
    }
}

/// C's operator, its level, and the loosest operands that it takes on the left and on the right.
pub(crate) fn infix(op: Op) -> Option<(&'static str, Level, [Level; 2])> {
    use Level::*;
    let product = |symbol| (symbol, Product, [Product, Prefix]);
    let sum = |symbol| (symbol, Sum, [Sum, Product]);
    let comparison = |symbol| (symbol, Comparison, [Sum; 2]);
    let bitwise = |symbol| (symbol, Bitwise, [Prefix; 2]);
    Some(match op {
        Op::Mul => product("*"),
        Op::Div => product("/"),
        Op::Rem => product("%"),
        Op::Add | Op::Offset => sum("+"),
        Op::Sub => sum("-"),
        Op::Eq => comparison("=="),
        Op::Ne => comparison("!="),
        Op::Lt => comparison("<"),
        Op::Le => comparison("<="),
        Op::And => bitwise("&"),
        Op::Or => bitwise("|"),
        Op::Xor => bitwise("^"),
        Op::Shl => bitwise("<<"),
        Op::Shr => bitwise(">>"),
        Op::AndThen => ("&&", AndThen, [AndThen, Comparison]),
        Op::OrElse => ("||", OrElse, [OrElse, Comparison]),
        _ => return None,
    })
}

/// Joins two operands with an operator that [`infix`] lists.
fn join(a: Text, op: Op, b: Text) -> Text {
    let (symbol, level, [left, right]) = infix(op).expect("an infix operator");
    Text(format!("{} {symbol} {}", a.within(left), b.within(right)), level)
}

/// Undoes C's promotion of small scalars to `int`.
fn narrowed(ty: Type, text: Text) -> Text {
    let is_promoted = ty.is_integer() && !ty.is_vector() && ty.bytes() < 4;
    if is_promoted { text.cast(&types::name(ty)) } else { text }
}

impl Printer<'_> {
    /// The C for an expression that stands alone.
    pub fn expr(&mut self, expr: &Expr) -> String {
        self.text(expr).0
    }

    pub fn list(&mut self, all: &[Expr]) -> String {
        all.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    /// What an address holds, as something to read or assign.
    pub fn place(&mut self, address: &Expr, access: Access) -> String {
        self.dereference(address, access).0
    }

    /// An address for an atomic function.
    pub fn volatile(&mut self, address: &Expr) -> String {
        self.qualified(address, Access::Volatile).0
    }

    fn text(&mut self, expr: &Expr) -> Text {
        match &expr.node {
            Node::Const(_) if expr.ty.is_pointer() => Text::atom("0".to_owned()),
            Node::Const(value) if expr.ty.is_vector() => {
                Text::atom(literal(*value)).cast(&self.type_name(expr.ty))
            }
            Node::Const(value) => Text::atom(literal(*value)),
            Node::Var(var) => {
                let owner = if self.arguments.contains(&var.id) { "args." } else { "" };
                Text::atom(format!("{owner}{}", self.names.get(var.id)))
            }
            Node::Op(op, operands) => self.operation(*op, expr.ty, operands),
        }
    }

    fn call(&mut self, function: &str, operands: &[Expr]) -> Text {
        Text::atom(format!("{function}({})", self.list(operands)))
    }

    fn operation(&mut self, op: Op, ty: Type, operands: &[Expr]) -> Text {
        let prefix =
            |symbol, a: Text| Text(format!("{symbol}{}", a.within(Level::Postfix)), Level::Prefix);
        match (op, operands) {
            (_, [a, b]) if infix(op).is_some() => {
                narrowed(ty, join(self.text(a), op, self.text(b)))
            }
            (Op::Neg, [a]) => narrowed(ty, prefix("-", self.text(a))),
            (Op::Not, [a]) if ty.scalar == Scalar::Bool => prefix("!", self.text(a)),
            (Op::Not, [a]) => narrowed(ty, prefix("~", self.text(a))),
            (Op::Min, _) => self.call("min", operands),
            (Op::Max, _) => self.call("max", operands),
            (Op::WrappingAdd, [a, b]) => self.wrapping(a, Op::Add, b),
            (Op::WrappingSub, [a, b]) => self.wrapping(a, Op::Sub, b),
            (Op::WrappingMul, [a, b]) => self.wrapping(a, Op::Mul, b),
            (Op::WrappingShl, [a, b]) => self.wrapping(a, Op::Shl, b),
            (Op::Select, [condition, yes, no]) => self.select(condition, yes, no),
            (Op::Rare, _) => self.call("RARE", operands),
            (Op::Convert, [a]) if ty.is_vector() => {
                self.type_name(ty);
                Text::atom(types::convert(&self.expr(a), ty))
            }
            (Op::Convert | Op::Splat, [a]) => self.text(a).cast(&self.type_name(ty)),
            (Op::Bitcast, _) => {
                let function = format!("as_{}", self.type_name(ty));
                self.call(&function, operands)
            }
            (Op::Compose, _) => {
                Text(format!("({})({})", self.type_name(ty), self.list(operands)), Level::Prefix)
            }
            (Op::Lane, [vector, number]) => self.lane(vector, number),
            (Op::Slice(first), [vector]) => self.slice(vector, first, ty.lanes),
            (Op::Load(Access::Ordered), [address]) => {
                Text::atom(format!("__atomic_load_n({}, __ATOMIC_ACQUIRE)", self.volatile(address)))
            }
            (Op::Load(access), [address]) => self.dereference(address, access),
            (Op::Atomic(op, order), [address, values @ ..]) => {
                self.atomic(op, order, address, values)
            }
            (Op::CallRuntime, _) => Text::atom(format!("granum_call({})", self.list(operands))),
            (Op::Query(query), _) => Text::atom(format!("{}(0)", query_name(query))),
            (Op::WideOffset | Op::OpaqueOffset | Op::ToGlobal, _) => {
                let (name, element) = (self.library.address_macro(op), self.element_name(ty));
                Text::atom(format!("{name}({element}, {})", self.list(operands)))
            }
            _ => {
                let function = self.library.function_for(op, operands[0].ty, ty);
                let call = self.call(&function, operands);
                match op {
                    // OpenCL's scalar predicates give an `int`.
                    Op::Builtin(it) if it.row().typing == Typing::Predicate && !ty.is_vector() => {
                        Text(format!("{} != 0", call.0), Level::Comparison)
                    }
                    _ => call,
                }
            }
        }
    }

    /// Integer arithmetic done in an unsigned type, where overflow is defined.
    fn wrapping(&mut self, a: &Expr, op: Op, b: &Expr) -> Text {
        let (ty, [left, right]) = (a.ty, [a, b].map(|operand| self.text(operand)));
        let (own, unsigned) = (self.type_name(ty), self.type_name(ty.unsigned()));
        let call = |ty: &str, value: Text| Text::atom(format!("as_{ty}({})", value.0));
        match ty.scalar {
            Scalar::U32 | Scalar::U64 => join(left, op, right),
            _ if ty.is_vector() => {
                let right = if b.ty.is_vector() { call(&unsigned, right) } else { right };
                call(&own, join(call(&unsigned, left), op, right))
            }
            Scalar::I64 => join(left.cast("ulong"), op, right).cast(&own),
            _ => join(left.cast("uint"), op, right).cast(&own),
        }
    }

    fn select(&mut self, condition: &Expr, yes: &Expr, no: &Expr) -> Text {
        let ty = yes.ty;
        if ty.is_vector() && !crate::library::is_wide(ty) {
            return self.call("select", &[no, yes, condition].map(Expr::clone));
        }
        let [condition, yes, no] =
            [condition, yes, no].map(|operand| self.text(operand).within(Level::Comparison));
        narrowed(ty, Text(format!("{condition} ? {yes} : {no}"), Level::Conditional))
    }

    fn lane(&mut self, vector: &Expr, number: &Expr) -> Text {
        let whole = self.text(vector).within(Level::Postfix);
        match number.as_int().filter(|_| !crate::library::is_wide(vector.ty)) {
            // CUDA's vectors cannot be indexed.
            Some(number) => Text::atom(format!("{whole}.s{number:x}")),
            None => Text::atom(format!("{whole}[{}]", self.expr(number))),
        }
    }

    fn slice(&mut self, vector: &Expr, first: usize, lanes: usize) -> Text {
        let whole = self.text(vector).within(Level::Postfix);
        if 2 * lanes == vector.ty.lanes && first.is_multiple_of(lanes) {
            return Text::atom(format!("{whole}.{}", if first == 0 { "lo" } else { "hi" }));
        }
        let numbers: String = (first..first + lanes).map(|lane| format!(", {lane}")).collect();
        Text::atom(format!("__builtin_shufflevector({whole}, {whole}{numbers})"))
    }

    fn dereference(&mut self, address: &Expr, access: Access) -> Text {
        let (start, index) = match &address.node {
            Node::Op(Op::Offset, operands) => (&operands[0], Some(&operands[1])),
            _ => (address, None),
        };
        let start = self.qualified(start, access);
        let Some(index) = index else {
            return Text(format!("*{}", start.within(Level::Prefix)), Level::Prefix);
        };
        Text::atom(format!("{}[{}]", start.within(Level::Postfix), self.expr(index)))
    }

    /// An address, as a pointer of the type that an access needs.
    fn qualified(&mut self, address: &Expr, access: Access) -> Text {
        let (ty, pointee) = (address.ty, address.ty.pointee());
        let element = match access {
            Access::Plain | Access::NonTemporal => return self.text(address),
            Access::Volatile | Access::Ordered => format!("volatile {}", types::name(pointee)),
            Access::Unaligned => {
                let alignment = format!("aligned({})", pointee.scalar.bytes());
                self.library.attributed("unaligned", pointee, &alignment)
            }
        };
        let unconverted = match &address.node {
            Node::Op(Op::Convert, operands) => &operands[0],
            _ => address,
        };
        let space = ty.space.map_or("", types::qualifier);
        self.text(unconverted).cast(&format!("{space} {element} *"))
    }

    fn atomic(&mut self, op: AtomicOp, order: Order, address: &Expr, values: &[Expr]) -> Text {
        let (pointer, list) = (self.volatile(address), self.list(values));
        let stem = match op {
            AtomicOp::Exchange => "xchg".to_owned(),
            AtomicOp::CompareExchange => "cmpxchg".to_owned(),
            _ => format!("{op:?}").to_lowercase(),
        };
        Text::atom(match (order, address.ty.scalar) {
            (Order::Acquire | Order::Release, _) => {
                let order = format!("{order:?}").to_uppercase();
                format!("__atomic_fetch_{stem}({pointer}, {list}, __ATOMIC_{order})")
            }
            (_, scalar) if scalar.is_float() || op == AtomicOp::Increment => {
                format!("{}({pointer}, {list})", self.library.ptx_atomic(op, address.ty))
            }
            (_, scalar) if scalar.bytes() == 8 => format!("atom_{stem}({pointer}, {list})"),
            _ => format!("atomic_{stem}({pointer}, {list})"),
        })
    }
}

fn query_name(query: Query) -> &'static str {
    match query {
        Query::LocalId => "get_local_id",
        Query::GroupId => "get_group_id",
        Query::GroupCount => "get_num_groups",
        Query::GlobalId => "get_global_id",
        Query::GlobalSize => "get_global_size",
    }
}
