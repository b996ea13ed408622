//! Which objects of the running program the kernel's inputs and constants come from.
//!
//! A number becomes at most one input for each type, or is compiled in as a constant. The host turns
//! a constant that is seen to change into an input, unless it is pinned. To tell which must be, each
//! constant has a bit that values computed from it carry in [`Num::origins`].

use granum_ir::{Array, ArrayId, Expr, ExprId, Input, Kernel, Scalar, Storage};
use rustc_hash::FxHashMap;

use crate::value::{Kind, Num, Value};
use crate::{HostId, Notes, Translation};

#[derive(Default)]
pub struct Inputs {
    /// In the order of the kernel's inputs.
    numbers: Vec<HostId>,
    /// In the order of the kernel's input arrays.
    arrays: Vec<HostId>,
    exprs: FxHashMap<(HostId, Scalar), ExprId>,
    /// The numbers that were compiled in, in the order of their bits.
    constants: Vec<HostId>,
    pinned: u64,
}

fn origin(position: usize) -> u64 {
    1 << position.min(63)
}

/// Adds an input that no object stands behind, as checking a file needs.
pub fn add_input(kernel: &mut Kernel, name: &str, ty: Scalar) -> ExprId {
    let input = kernel.inputs.push(Input { name: name.to_owned(), ty });
    kernel.exprs.intern(Expr::Input(input), ty)
}

impl Inputs {
    /// The input that holds a number as this type, which is added on first use.
    pub fn number(
        &mut self,
        kernel: &mut Kernel,
        object: HostId,
        name: &str,
        ty: Scalar,
    ) -> ExprId {
        *self.exprs.entry((object, ty)).or_insert_with(|| {
            self.numbers.push(object);
            add_input(kernel, name, ty)
        })
    }

    /// Adds an input for one word of an array's descriptor.
    pub fn add_word(
        &mut self,
        kernel: &mut Kernel,
        array: HostId,
        name: &str,
        ty: Scalar,
    ) -> ExprId {
        self.numbers.push(array);
        add_input(kernel, name, ty)
    }

    /// Adds an input array. It has no `object` when a file is only being checked.
    pub fn add_array(
        &mut self,
        kernel: &mut Kernel,
        object: Option<HostId>,
        name: &str,
        element: Scalar,
        rank: usize,
    ) -> ArrayId {
        let storage = Storage::Input(self.arrays.len());
        self.arrays.extend(object);
        kernel.arrays.push(Array { name: name.to_owned(), element, rank, storage })
    }

    /// Notes that `constant` is the value of `object`, and gives it its origin.
    pub fn add_constant(&mut self, object: HostId, constant: Num) -> Num {
        self.constants.push(object);
        Num { origins: origin(self.constants.len() - 1), ..constant }
    }

    pub fn number_at(&self, position: usize) -> Option<HostId> {
        self.numbers.get(position).copied()
    }

    pub fn array_at(&self, position: usize) -> Option<HostId> {
        self.arrays.get(position).copied()
    }

    /// Notes that the kernel's structure depends on the constants in a value, so they must stay constants.
    pub fn pin(&mut self, value: &Value) {
        match value {
            Value::Num(num) => self.pinned |= num.origins,
            Value::Group(
                Kind::Range | Kind::Slice | Kind::Enumerate | Kind::Zip | Kind::Reversed,
                parts,
            ) => {
                parts
                    .iter()
                    .filter(|part| part.sequence_kind().is_none())
                    .for_each(|part| self.pin(part));
            }
            Value::View(view) => self.pinned |= view.origins,
            Value::Group(Kind::Deferred, _) => {
                value.views().into_iter().for_each(|view| self.pinned |= view.origins)
            }
            _ => {}
        }
    }

    /// The finished kernel, with what the host needs to launch it.
    pub fn into_translation(self, kernel: Kernel, notes: Notes) -> Translation {
        let constants = self.constants.into_iter().enumerate();
        let pinned = constants.filter(|(at, _)| self.pinned & origin(*at) != 0);
        let pinned = pinned.map(|(_, object)| object).collect();
        Translation {
            kernel,
            inputs: self.numbers,
            arrays: self.arrays,
            pinned,
            notes,
            interface: Default::default(),
        }
    }
}
