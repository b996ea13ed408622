//! Who may refer to a list at this point of the kernel: variables, fields, and the values of
//! expressions that are not finished yet.

use granum_ir::{BinaryOp, ExprId};

use crate::control::state::CellId;
use crate::fault::Outcome;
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
                if self.row_of(list).is_some() { self.keep_value(list) } else { list.clone() };
            self.state.held.push(list);
        }
    }

    /// Stops counting a whole list that was held, since it has got a name.
    pub fn release(&mut self, value: &Value) {
        if matches!(value, Value::View(view) if view.axes.len() == view.origin.len())
            && let Some(held) = self.state.held.iter_mut().rfind(|held| *held == value)
        {
            *held = Value::None;
        }
    }

    /// The variables and fields that can still be read, with their values.
    pub fn live_cells(&mut self) -> Outcome<Vec<(CellId, Value)>> {
        self.spend(self.state.cells.len() / 64)?;
        let live = self.state.cells.iter().filter(|(_, cell)| !cell.is_dead);
        let values = live.filter_map(|(id, cell)| Some((id, cell.slot.value()?)));
        let has_parts =
            |(_, value): &(_, &Value)| matches!(value, Value::View(_) | Value::Group(..));
        Ok(values.filter(has_parts).map(|(id, value)| (id, value.clone())).collect())
    }

    /// Each view and list of references that can still be read, and the condition under which it exists.
    pub fn references(&mut self) -> Outcome<Vec<(Value, ExprId)>> {
        let always = self.exprs().bool(true);
        let mut pending: Vec<_> =
            self.state.held.iter().map(|held| (held.clone(), always)).collect();
        for (cell, value) in self.live_cells()? {
            let flag = self.state.cells[cell].is_assigned;
            let flag = flag.and_then(|flag| self.state.cells[flag].slot.value());
            pending.push((value, flag.map_or(always, |flag| flag.leaves()[0])));
        }
        let mut found = Vec::new();
        while let Some((value, exists)) = pending.pop() {
            match &value {
                Value::View(_) | Value::Group(Kind::Rows { .. }, _) => found.push((value, exists)),
                Value::Group(Kind::Optional, parts) => {
                    let is_present = self.truth(&parts[0])?;
                    pending.push((parts[1].clone(), self.op(BinaryOp::And, exists, is_present)));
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
