//! NumPy's broadcasting, for arrays that are written out element by element.

use granum_ir::BinaryOp;

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Value};

type Each<'e, 'a, 's> = &'e mut dyn FnMut(&mut Translator<'a, 's>, &[Value]) -> Outcome<Value>;

impl<'a, 's> Translator<'a, 's> {
    /// The elements of `source`, loaded and stretched to the shape of the view `target`.
    pub fn conform(&mut self, source: &Value, target: &Value) -> Outcome<Value> {
        let Value::View(view) = target else { return Ok(source.clone()) };
        if source.rank() > view.axes.len() {
            let (source, target) = (self.describe(source), view.axes.len());
            let place =
                if target == 0 { "one element".to_owned() } else { format!("a {target}-D array") };
            return Err(Code::Shape.says(format!("{source} cannot be stored in {place}")));
        }
        if view.axes.is_empty() {
            return Ok(source.clone());
        }
        let is_stretched = source.rank() < view.axes.len() || self.known_length(source) == Some(1);
        let model =
            if is_stretched || self.known_length(source).is_none() { target } else { source };
        let length = self.fixed_length(model)?;
        let items = self.stretched(source, view.axes.len(), length)?;
        self.expect_length(target, length)?;
        let first = self.ir.int(0);
        let row = self.fix_axis(view, 0, first).into();
        let rows = items.iter().map(|item| self.conform(item, &row)).collect::<Outcome<_>>()?;
        self.sequence(Kind::Array, rows)
    }

    /// The `length` items that a value contributes along the first of `rank` axes.
    fn stretched(&mut self, value: &Value, rank: usize, length: usize) -> Outcome<Vec<Value>> {
        let repeated = if value.rank() < rank {
            value.clone()
        } else if self.known_length(value) == Some(1) {
            self.items(value)?.remove(0)
        } else if self.is_whole() && length > 1 && self.known_length(value).is_none() {
            return self.stretched_at_run_time(value, length);
        } else {
            self.inputs.pin(value);
            self.expect_length(value, length)?;
            return self.first_items(value, length);
        };
        Ok(vec![self.ir.share_value(&repeated); length])
    }

    /// In a whole function, a length that turns out to be 1 stretches too.
    fn stretched_at_run_time(&mut self, value: &Value, length: usize) -> Outcome<Vec<Value>> {
        self.inputs.pin(value);
        self.spend(length)?;
        let (own, whole, zero) = (self.length(value)?, self.ir.int(length as i64), self.ir.int(0));
        self.require_broadcast(&[vec![(own, None)]], &[whole]);
        let is_whole = self.ir.op(BinaryOp::Eq, own, whole);
        self.items_at(value, length, |this, at| this.ir.exprs().select(is_whole, at, zero))
    }

    /// Applies `each` to corresponding elements, as NumPy does.
    pub fn broadcast(&mut self, values: &[Value], each: Each<'_, 'a, 's>) -> Outcome<Value> {
        let rank = values.iter().map(Value::rank).max().unwrap_or(0);
        if rank == 0 {
            return each(self, values);
        }
        let full: Vec<_> = values.iter().filter(|value| value.rank() == rank).collect();
        let lengths: Vec<_> = full.iter().map(|value| self.known_length(value)).collect();
        let model = (lengths.iter().position(|length| length.is_some_and(|length| length != 1)))
            .or_else(|| lengths.iter().position(Option::is_none));
        let length = match model.and_then(|model| lengths[model]) {
            Some(length) => length,
            None => self.fixed_length(full[model.unwrap_or(0)])?,
        };
        let columns = values
            .iter()
            .map(|value| self.stretched(value, rank, length))
            .collect::<Outcome<Vec<_>>>()?;
        let mut results = Vec::new();
        for position in 0..length {
            let row: Vec<_> = columns.iter().map(|column| column[position].clone()).collect();
            results.push(self.broadcast(&row, each)?);
        }
        self.sequence(Kind::Array, results)
    }
}
