//! Launches of workunits inside a whole function. The workunit is inlined as a parallel loop.

use granum_ir::{BinaryOp, Launching, Level, MAX_RANK};

use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Value};

pub fn is_launch(function: &str) -> bool {
    function == "native.launch" || function.starts_with("granum.parallel_")
}

impl Translator<'_, '_> {
    /// A range with the begin and end of each axis.
    fn launch_range(&mut self, begins: Option<&[Value]>, ends: &[Value]) -> Outcome<Value> {
        if !(1..=MAX_RANK).contains(&ends.len()) || begins.is_some_and(|it| it.len() != ends.len())
        {
            return Err(Code::BadCall
                .says(format!("a range has a begin and an end on each of 1 to {MAX_RANK} axes")));
        }
        let mut bounds = Vec::new();
        for (axis, end) in ends.iter().enumerate() {
            bounds.push(begins.map_or(Ok(self.ir.int(0)), |begins| self.integer(&begins[axis]))?);
            bounds.push(self.integer(end)?);
        }
        let kind = if self.frames.is_user_code() { Launching::Loop } else { Launching::Statement };
        Ok(Value::group(Kind::TeamRange(Level::Launch(kind)), bounds.into_iter().map(Value::weak)))
    }

    /// `pk.RangePolicy(...)` or `pk.MDRangePolicy(...)`. The function's space decides where it runs.
    pub fn policy(&mut self, name: &str, mut arguments: Arguments) -> Outcome<Value> {
        arguments.take_keyword("space");
        arguments.take_keyword("tiling");
        arguments.positional.retain(|value| !matches!(value, Value::Known(_)));
        if name == "granum.RangePolicy" {
            let [begin, end] = arguments.bind(name, ["begin", "end"], 2)?;
            return self.launch_range(Some(&[begin]), &[end]);
        }
        let [begins, ends, _] = arguments.bind(name, ["begin", "end", "tiling"], 2)?;
        let (begins, ends) = (self.items(&begins)?, self.items(&ends)?);
        self.launch_range(Some(&begins), &ends)
    }

    /// The range that a launch's first argument means, where launches are allowed.
    pub fn as_launch_range(&mut self, policy: &Value) -> Outcome<Value> {
        match policy {
            _ if !self.is_whole() && self.frames.is_user_code() => Ok(policy.clone()),
            Value::Num(_) | Value::Group(Kind::Slice | Kind::Range, _) => {
                self.launch_over(std::slice::from_ref(policy))
            }
            Value::Group(Kind::Tuple, axes) => self.launch_over(axes),
            Value::Host(_)
                if self.class_of(policy).is_some_and(|it| it.name().ends_with("RangePolicy")) =>
            {
                let [begin, end] =
                    [self.attribute(policy, "begin")?, self.attribute(policy, "end")?];
                let listed = |bound: &Value| {
                    bound.parts(Kind::Tuple).map_or(vec![bound.clone()], <[_]>::to_vec)
                };
                self.launch_range(Some(&listed(&begin)), &listed(&end))
            }
            Value::Host(_) if self.is_whole() => Err(self
                .mismatch(policy, "a length, a slice, a range or a range policy")
                .help("launch teams from Python, and pass their arrays to this function")),
            _ => Ok(policy.clone()),
        }
    }

    /// A range with an axis for each length, slice or `range`.
    fn launch_over(&mut self, axes: &[Value]) -> Outcome<Value> {
        let (zero, mut begins, mut ends) = (Value::weak(self.ir.int(0)), Vec::new(), Vec::new());
        for axis in axes {
            let (begin, end, step) = match axis.parts(Kind::Slice).or(axis.parts(Kind::Range)) {
                Some([begin, end, step]) => (begin, end, step),
                _ => (&Value::None, axis, &Value::None),
            };
            if *end == Value::None {
                return Err(Code::BadCall
                    .says("the range of a launch needs an end")
                    .help("write it out, as in `kernel[1:n]`"));
            }
            if *step != Value::None {
                let step = self.integer(step)?;
                let is_one = self.ir.op_with(BinaryOp::Eq, step, 1);
                self.require(
                    is_one,
                    "ValueError",
                    "the step of a launch must be 1, not {}",
                    &[step],
                );
            }
            begins.push(if *begin == Value::None { zero.clone() } else { begin.clone() });
            ends.push(end.clone());
        }
        self.launch_range(Some(&begins), &ends)
    }

    /// `workunit[policy]`, if that is what a subscript is.
    pub fn short_launch(&mut self, base: &Value, policy: &Value) -> Option<Value> {
        let is_function = matches!(base, Value::Function(_) | Value::Group(Kind::Method, _));
        (is_function && self.is_whole()).then(|| {
            let given = Value::group(Kind::Tuple, [policy.clone(), base.clone()]);
            Value::group(Kind::Partial, [Value::known("native.launch"), given])
        })
    }
}
