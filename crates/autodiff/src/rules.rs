//! The partial derivatives of single operations. Both modes multiply by these.

use granum_ir::{BinaryOp, BuiltinId, Derivative, Expr, ExprId, Scalar, UnaryOp};

use crate::build::Builder;

/// How much a result changes with one operand.
#[derive(Clone, Copy)]
pub struct Partial {
    pub operand: ExprId,
    /// It has the result's type.
    pub factor: ExprId,
    /// Where this is false the derivative is zero, even if the factor is not finite.
    pub condition: ExprId,
}

fn derivative(expr: &Expr) -> Derivative {
    let of = |name| BuiltinId::named(name).map_or(Derivative::Unknown, |it| it.row().derivative);
    Derivative::Partials(match expr {
        Expr::Unary(UnaryOp::Neg, _) => &["-1"],
        Expr::Cast(_) => &["1"],
        Expr::Binary(BinaryOp::Add, ..) => &["1", "1"],
        Expr::Binary(BinaryOp::Sub, ..) => &["1", "-1"],
        Expr::Binary(BinaryOp::Mul, ..) => &["b", "a"],
        // A divisor that has overflowed, as in `1 / (1 + exp(800))`, no longer changes the result.
        Expr::Binary(BinaryOp::Div, ..) => &["1 / b", "-r * (1 / b) if 1 / b != 0"],
        Expr::Binary(BinaryOp::Mod, ..) => return of("fmod"),
        Expr::Binary(BinaryOp::Pow, ..) => return of("pow"),
        Expr::Binary(BinaryOp::Min | BinaryOp::Max, ..) => return of("fmin"),
        Expr::Call(builtin, _) => return builtin.row().derivative,
        _ => return Derivative::Zero,
    })
}

/// The name of the function that an operation calls, if it has no known derivative.
pub fn unknown_function(b: &Builder, operation: ExprId) -> Option<&'static str> {
    let Expr::Call(builtin, _) = b[operation] else { return None };
    let row = builtin.row();
    (row.derivative == Derivative::Unknown).then(|| *row.python.first().unwrap_or(&row.name))
}

/// The float operands that the value of one operation changes with.
pub fn influences(b: &Builder, operation: ExprId) -> Vec<ExprId> {
    let mut operands = b[operation].operands().to_vec();
    match (&b[operation], derivative(&b[operation])) {
        (Expr::Local(_), _) => operands.push(operation),
        (Expr::Select(..), _) | (_, Derivative::Unknown) => {}
        (_, Derivative::Zero) => operands.clear(),
        (_, Derivative::Partials(formulas)) => {
            let mut formulas = formulas.iter();
            operands.retain(|_| formulas.next() != Some(&"0"));
        }
    }
    operands.retain(|&operand| b.ty(operand).is_float());
    operands
}

/// The partial derivatives of a float `operation`, whose value is `result`.
pub fn partials(b: &mut Builder, operation: ExprId, result: ExprId) -> Vec<Partial> {
    let (ty, expr) = (b.ty(operation), b[operation].clone());
    let (factor, always) = (b.float(ty, 1.0), b.bool(true));
    let chosen = |operand, condition| Partial { operand, factor, condition };
    match (&expr, derivative(&expr)) {
        (Expr::Local(_), _) => vec![chosen(operation, always)],
        (&Expr::Select(test, yes, no), _) => vec![chosen(yes, test), chosen(no, b.not(test))],
        (_, Derivative::Partials(formulas)) => {
            let operands = expr.operands();
            let partial = |(&operand, text): (&ExprId, &&str)| {
                let (factor, condition) =
                    Formula { b, ty, operands: &operands, result, text }.whole();
                Partial { operand, factor, condition }
            };
            operands.iter().zip(formulas).filter(|it| *it.1 != "0").map(partial).collect()
        }
        _ => Vec::new(),
    }
}

/// `value * factor`, with no multiplication by 1 or -1.
pub fn scale(b: &mut Builder, value: ExprId, factor: ExprId) -> ExprId {
    match b.as_const(factor).map(|it| it.as_f64()) {
        Some(1.0) => value,
        Some(-1.0) => b.unary(UnaryOp::Neg, value),
        _ => b.mul(value, factor),
    }
}

/// Whether zero times this is sure to be zero.
pub fn is_finite(b: &Builder, factor: ExprId) -> bool {
    b.as_const(factor).is_some_and(|it| it.as_f64().is_finite())
}

/// Reads the text of a [`Derivative::Partials`]. A test reads each, so a mistake in one may panic.
struct Formula<'a> {
    b: &'a mut Builder,
    ty: Scalar,
    operands: &'a [ExprId],
    result: ExprId,
    text: &'a str,
}

impl Formula<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.text.trim_start().strip_prefix(token).map(|rest| self.text = rest).is_some()
    }

    fn whole(mut self) -> (ExprId, ExprId) {
        let factor = self.level(0);
        let condition = if self.take("if") { self.level(0) } else { self.b.bool(true) };
        assert!(self.text.is_empty(), "a derivative's formula goes on with `{}`", self.text);
        (factor, condition)
    }

    /// Operators that bind at least as tightly as those of this level.
    fn level(&mut self, level: usize) -> ExprId {
        use BinaryOp::{Add, Div, Eq, Mul, Ne, Sub};
        let levels = [[("==", Eq), ("!=", Ne)], [("+", Add), ("-", Sub)], [("*", Mul), ("/", Div)]];
        let Some(operators) = levels.get(level) else { return self.atom() };
        let mut left = self.level(level + 1);
        while let Some(&(_, op)) = operators.iter().find(|(token, _)| self.take(token)) {
            let right = self.level(level + 1);
            left = self.b.binary(op, left, right);
        }
        left
    }

    fn atom(&mut self) -> ExprId {
        if self.take("-") {
            let operand = self.atom();
            return self.b.unary(UnaryOp::Neg, operand);
        }
        let text = self.text.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(text.len());
        let (word, mut arguments) = (&text[..end], Vec::new());
        self.text = &text[end..];
        if self.take("(") {
            while !self.take(")") {
                arguments.push(self.level(0));
                self.take(",");
            }
        }
        match (word, BuiltinId::named(word)) {
            ("", _) => self.b.cast(arguments[0], self.ty),
            ("a", _) => self.operands[0],
            ("b", _) => self.operands[1],
            ("c", _) => self.operands[2],
            ("r", _) => self.result,
            (_, Some(builtin)) => self.b.call(builtin, &arguments),
            _ => self.b.float(self.ty, word.parse().expect("a number in a derivative's formula")),
        }
    }
}

#[test]
fn each_formula_of_the_table_can_be_read() {
    let span = granum_ir::Span { source: granum_ir::Id::new(0), start: 0, end: 0 };
    let mut b = Builder::new(granum_ir::Kernel::new(String::new(), span, Default::default()));
    let x = b.variable("x", Scalar::F64);
    let x = b.read(x);
    for row in granum_ir::BUILTINS {
        let Derivative::Partials(formulas) = row.derivative else { continue };
        assert_eq!(formulas.len(), row.arity, "{}", row.name);
        let call = b.call(BuiltinId::named(row.name).unwrap(), &vec![x; row.arity]);
        for Partial { factor, condition, .. } in partials(&mut b, call, x) {
            assert_eq!([b.ty(factor), b.ty(condition)], [Scalar::F64, Scalar::Bool]);
        }
    }
}
