//! Who may refer to a list at this point of the kernel: variables, fields, and the values of
//! expressions that are not finished yet.

use granum_ir::{BinaryOp, ExprId};

use crate::fault::Outcome;
use crate::state::variables::CellId;
use crate::translator::Translator;
use crate::value::{Kind, Value};

impl Value {
    /// The views and the lists of references that this value is or consists of.
    pub fn lists(&self) -> Vec<&Self> {
        match self {
            Self::View(_) | Self::Group(Kind::Rows { .. }, _) => vec![self],
            Self::Group(_, parts) => parts.iter().flat_map(Self::lists).collect(),
            _ => Vec::new(),
        }
    }
}

impl Translator<'_, '_> {
    /// Counts a value that has no name as a reference, until its expression, statement or block ends.
    pub fn hold(&mut self, value: &Value) {
        if self.local_arrays.plans.is_empty() {
            return;
        }
        for list in value.lists() {
            // A variable that the row number is read from may be assigned meanwhile.
            let list =
                if self.row_of(list).is_some() { self.ir.keep_value(list) } else { list.clone() };
            self.held.push(list);
        }
    }

    /// Stops counting a whole list that was held, since it has got a name.
    pub fn release(&mut self, value: &Value) {
        if matches!(value, Value::View(view) if view.axes.len() == view.origin.len())
            && let Some(held) = self.held.iter_mut().rfind(|held| *held == value)
        {
            *held = Value::None;
        }
    }

    /// The variables and fields that can still be read, with their values.
    pub fn live_cells(&mut self) -> Outcome<Vec<(CellId, Value)>> {
        self.spend(self.variables.mark().cells() / 64)?;
        let has_parts =
            |(_, value): &(_, &Value)| matches!(value, Value::View(_) | Value::Group(..));
        Ok(self.variables.live().filter(has_parts).map(|(id, value)| (id, value.clone())).collect())
    }

    /// Each view and list of references that can still be read, and the condition under which it exists.
    pub fn references(&mut self) -> Outcome<Vec<(Value, ExprId)>> {
        let always = self.ir.exprs().bool(true);
        let mut pending: Vec<_> = self.held.iter().map(|held| (held.clone(), always)).collect();
        for (cell, value) in self.live_cells()? {
            let flag = self.variables.flag(cell);
            pending.push((value, flag.map_or(always, |flag| flag.leaves()[0])));
        }
        let mut found = Vec::new();
        while let Some((value, exists)) = pending.pop() {
            match &value {
                Value::View(_) | Value::Group(Kind::Rows { .. }, _) => found.push((value, exists)),
                Value::Group(Kind::Optional, parts) => {
                    let is_present = self.truth(&parts[0])?;
                    pending.push((parts[1].clone(), self.ir.op(BinaryOp::And, exists, is_present)));
                }
                Value::Group(_, parts) => {
                    self.spend(parts.len() / 64)?;
                    pending.extend(parts.iter().map(|part| (part.clone(), exists)));
                }
                _ => {}
            }
        }
        Ok(found)
    }
}
