//! Expressions. One operator printer serves scalars and vectors.

use granum_ir::{
    Array, ArrayId, BinaryOp, Element, Expr, ExprId, Scalar, Storage, TeamQuery, Typing, UnaryOp,
};

use super::{CType, Printer, Word, literal, operators};

impl Printer<'_> {
    /// The scalar C of an expression, safe to use as any operand. A schedule with teams declares
    /// `team_rank` and `team_size`.
    pub fn expr(&mut self, id: ExprId) -> String {
        match self.kernel.exprs[id] {
            Expr::Const(value) => literal(value),
            Expr::Local(local) => self.local_name(local),
            Expr::Input(input) => self.word(Word::Input(input)),
            Expr::Extent(array, axis) => self.extent(array, axis),
            Expr::Team(TeamQuery::LeagueSize) => self.word(Word::Count(0)),
            Expr::Team(TeamQuery::TeamRank) => "((long)team_rank)".to_owned(),
            Expr::Team(TeamQuery::TeamSize) => "((long)team_size)".to_owned(),
            ref node => {
                let operands: Vec<_> = node.operands().iter().map(|&a| self.expr(a)).collect();
                self.operation(id, &operands, CType::of(Scalar::Bool))
            }
        }
    }

    /// [`Self::expr`] for a place that needs no parentheses.
    pub fn bare(&mut self, id: ExprId) -> String {
        let text = self.expr(id);
        Self::unwrapped(&text).to_owned()
    }

    /// An expression without the parentheses that enclose all of it.
    pub fn unwrapped(text: &str) -> &str {
        let mut depth = 0;
        let closes_at = text.bytes().position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        match closes_at {
            Some(end) if end > 0 && end == text.len() - 1 => &text[1..end],
            _ => text,
        }
    }

    /// The operation of `id` on printed operands. `truth` is the type of booleans: `bool`, or a
    /// vector of integers that are 0 or -1, in which case all operands have as many lanes.
    pub fn operation(&mut self, id: ExprId, operands: &[String], truth: CType) -> String {
        let exprs = &self.kernel.exprs;
        let node = exprs[id].clone();
        let result = exprs.ty(id);
        let Some(&last) = node.operands().last() else { return self.expr(id) };
        let operand = exprs.ty(last);
        let ty = if operand == Scalar::Bool { truth } else { truth.with(operand) };
        let a = &operands[0];
        match node {
            Expr::Cast(_) => self.cast(a, operand, result, truth),
            Expr::Unary(UnaryOp::Neg, _) if operand.is_float() => format!("(-{a})"),
            Expr::Unary(UnaryOp::Neg, _) => wrapping(ty, &format!("(({ty})0)"), "-", a),
            Expr::Unary(UnaryOp::Not, _) if ty.scalar == Scalar::Bool => format!("(!{a})"),
            Expr::Unary(UnaryOp::Not, _) => narrowed(ty, format!("(~{a})")),
            Expr::Binary(op, ..) => {
                if op == BinaryOp::Pow
                    && operand.is_float()
                    && let Some(power) = exprs.as_const(last)
                    && let Some((stem, code)) = operators::half_power(power.as_f64())
                {
                    let function = self.implement(stem, code, ty, ty, 1);
                    return format!("{function}({})", Self::unwrapped(a));
                }
                let text = self.binary(op, ty, a, &operands[1], exprs.as_int(last));
                if op.is_comparison() { Self::convert(&text, ty.signed(), truth) } else { text }
            }
            Expr::Select(..) if ty.is_vector() => {
                Self::blend(a, truth, &operands[1], &operands[2], ty)
            }
            Expr::Select(..) => narrowed(ty, format!("({a} ? {} : {})", operands[1], operands[2])),
            Expr::Call(builtin, _) => {
                let row = builtin.row();
                let to =
                    if row.typing == Typing::Predicate { ty.signed() } else { ty.with(result) };
                let function = self.implement(row.name, row.code, ty, to, row.arity);
                let arguments: Vec<_> = operands.iter().map(|text| Self::unwrapped(text)).collect();
                let call = format!("{function}({})", arguments.join(", "));
                match row.typing {
                    Typing::Predicate if ty.is_vector() => Self::convert(&call, ty.signed(), truth),
                    Typing::Predicate => format!("({call} != 0)"),
                    _ => call,
                }
            }
            _ => self.expr(id),
        }
    }

    /// `a op b` in type `ty`; `constant` is the value of `b` if that is a known integer.
    /// Comparing vectors gives OpenCL's own mask, as wide as `ty`.
    pub fn binary(
        &mut self,
        op: BinaryOp,
        ty: CType,
        a: &str,
        b: &str,
        constant: Option<i128>,
    ) -> String {
        let power_of_two = constant.filter(|&value| value > 0 && value.count_ones() == 1);
        let shift = constant.filter(|count| (0..ty.scalar.bits().into()).contains(count));
        match (op, power_of_two, shift) {
            (BinaryOp::FloorDiv, Some(value), _) => {
                narrowed(ty, format!("({a} >> {})", value.ilog2()))
            }
            (BinaryOp::Mod, Some(value), _) => narrowed(ty, format!("({a} & ({ty}){})", value - 1)),
            (BinaryOp::Shr, _, Some(count)) => narrowed(ty, format!("({a} >> {count})")),
            (BinaryOp::Shl, _, Some(_)) => wrapping(ty, a, "<<", b),
            _ => match operators::operator(op, ty.scalar, constant) {
                Some((stem, code)) => {
                    let function = self.implement(stem, code, ty, ty, 2);
                    format!("{function}({}, {})", Self::unwrapped(a), Self::unwrapped(b))
                }
                None => infix(op, ty, a, b),
            },
        }
    }

    fn cast(&mut self, value: &str, from: Scalar, to: Scalar, truth: CType) -> String {
        let (source, result) = (truth.with(from), truth.with(to));
        if to == Scalar::Bool {
            Self::convert(&format!("({value} != ({source})0)"), source.signed(), truth)
        } else if from == Scalar::Bool && truth.is_vector() {
            Self::blend(value, truth, &format!("({result})1"), &format!("({result})0"), result)
        } else if from.is_float() && to.is_integer() {
            let wide = truth.with(if to == Scalar::U64 { to } else { Scalar::I64 });
            let function = self.truncate(source, wide);
            Self::convert(&format!("{function}({})", Self::unwrapped(value)), wide, result)
        } else {
            Self::convert(value, source, result)
        }
    }

    /// C's own conversion, lane by lane. A scalar comparison is a `bool` already.
    pub fn convert(value: &str, from: CType, to: CType) -> String {
        match to.is_vector() {
            _ if from == to || to.scalar == Scalar::Bool => value.to_owned(),
            // Some drivers' `convert_` functions split vectors in halves and never rejoin them.
            true => format!("__builtin_convertvector({}, {to})", Self::unwrapped(value)),
            false => format!("(({to}){value})"),
        }
    }

    /// The lanes of `yes` where `mask` is set, and of `no` elsewhere.
    pub fn blend(mask: &str, truth: CType, yes: &str, no: &str, ty: CType) -> String {
        let mask = Self::convert(mask, truth, ty.signed());
        if ty.is_wide() {
            return format!("(({mask}) ? ({yes}) : ({no}))");
        }
        let [no, yes, mask] = [no, yes, &mask].map(Self::unwrapped);
        format!("select({no}, {yes}, {mask})")
    }

    pub fn extent(&mut self, array: ArrayId, axis: usize) -> String {
        match &self.kernel.arrays[array].storage {
            Storage::Input(position) => self.word(Word::Extent(*position, axis)),
            Storage::Private { shape } | Storage::Constant { shape, .. } => {
                format!("{}L", shape[axis])
            }
            Storage::Scratch { .. } => format!("{}extent{axis}", self.array_name(array)),
        }
    }

    /// The distance in elements between neighbours along an axis, or `None` if it is 1.
    pub fn stride(&mut self, array: ArrayId, axis: usize) -> Option<String> {
        if self.variant.unit_axis(&self.kernel, array) == Some(axis) {
            return None;
        }
        let later = axis + 1..self.kernel.arrays[array].rank;
        Some(match self.kernel.arrays[array].storage {
            Storage::Input(position) => self.word(Word::Stride(position, axis)),
            _ => later.map(|axis| self.extent(array, axis)).collect::<Vec<_>>().join(" * "),
        })
    }

    /// The position of an element, counted from the one whose indices are all zero.
    pub fn offset(&mut self, element: &Element) -> String {
        let narrow = if self.variant.is_narrow { "(int)" } else { "" };
        let mut terms = Vec::new();
        for (axis, &index) in element.indices.iter().enumerate() {
            if self.kernel.exprs.as_int(index) != Some(0) {
                let index = self.expr(index);
                terms.push(match self.stride(element.array, axis) {
                    Some(stride) => format!("{narrow}{index} * {narrow}{stride}"),
                    None => format!("{narrow}{index}"),
                });
            }
        }
        if terms.is_empty() { "0".to_owned() } else { terms.join(" + ") }
    }

    /// An element as something to read, assign or take the address of.
    pub fn place(&mut self, element: &Element) -> String {
        format!("{}[{}]", self.array_name(element.array), Self::unwrapped(&self.offset(element)))
    }

    /// The C type through which an array's elements are reached. C supposes that pointers to
    /// different types never meet, which is false for `x` and `x.view(np.int64)`.
    pub fn element_type(&mut self, array: ArrayId) -> String {
        let Array { element, ref storage, .. } = self.kernel.arrays[array];
        let ty = CType::stored(element);
        let differs = |(other, _)| self.kernel.arrays[other].element != element;
        if !(self.variant.overlapping
            && matches!(storage, Storage::Input(_))
            && self.kernel.input_arrays().any(differs))
        {
            return ty.to_string();
        }
        let name = format!("aliased_{ty}");
        self.define(&name, || format!("typedef {ty} __attribute__((may_alias)) {name};"));
        name
    }

    pub fn address_space(&self, array: ArrayId) -> &'static str {
        match self.kernel.arrays[array].storage {
            Storage::Input(_) => "__global",
            Storage::Private { .. } => "__private",
            Storage::Constant { .. } => "__constant",
            Storage::Scratch { level, .. } => self.scratch_spaces[level.min(1)],
        }
    }
}

fn infix(op: BinaryOp, ty: CType, a: &str, b: &str) -> String {
    let (symbol, can_overflow) = match op {
        BinaryOp::Add => ("+", true),
        BinaryOp::Sub => ("-", true),
        BinaryOp::Mul => ("*", true),
        BinaryOp::And => ("&", false),
        BinaryOp::Or => ("|", false),
        BinaryOp::Xor => ("^", false),
        BinaryOp::Eq => ("==", false),
        BinaryOp::Ne => ("!=", false),
        BinaryOp::Lt => ("<", false),
        BinaryOp::Le => ("<=", false),
        // Every other operator has a helper function.
        _ => ("/", false),
    };
    match can_overflow && ty.scalar.is_integer() {
        true => wrapping(ty, a, symbol, b),
        false if op.is_comparison() => format!("({a} {symbol} {b})"),
        false => narrowed(ty, format!("({a} {symbol} {b})")),
    }
}

/// Integer arithmetic done in an unsigned type, where overflow is defined.
fn wrapping(ty: CType, a: &str, symbol: &str, b: &str) -> String {
    let unsigned = ty.unsigned();
    match ty.scalar {
        Scalar::U32 | Scalar::U64 => format!("({a} {symbol} {b})"),
        _ if ty.is_vector() => {
            let [a, b] = [a, b].map(Printer::unwrapped);
            format!("as_{ty}(as_{unsigned}({a}) {symbol} as_{unsigned}({b}))")
        }
        Scalar::I64 => format!("((long)((ulong){a} {symbol} {b}))"),
        _ => format!("(({ty})((uint){a} {symbol} {b}))"),
    }
}

/// Undoes C's promotion of small scalars to `int`.
fn narrowed(ty: CType, text: String) -> String {
    let is_promoted = !ty.is_vector() && ty.scalar.is_integer() && ty.scalar.bytes() < 4;
    if is_promoted { format!("(({ty}){text})") } else { text }
}
