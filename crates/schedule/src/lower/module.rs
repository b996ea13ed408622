//! What a kernel function is given: its arguments, its buffers and the kernel's own arrays.

use granum_ir::low::{self, AddressSpace, Buffer, Expr, Function, StmtKind, Type, Value, Var};
use granum_ir::{ArrayId, Const, Kernel, Scalar, Storage};
use granum_launch::Parameter;

use super::builder::{Builder, Name};
use crate::parameters::{Param, Word};

/// A finished module, and what a launch must pass to it.
pub(crate) struct Lowered {
    pub kernel: Kernel,
    pub module: low::Module,
    /// What each of its arguments and buffers is.
    pub words: Vec<Word>,
    pub parameters: Vec<Parameter>,
    pub can_fail: bool,
    pub prints: bool,
}

impl Builder<'_> {
    /// Adds a kernel function, in which the launch's arrays and the private ones are ready to use.
    pub fn function<T>(
        &mut self,
        role: &'static str,
        group_size: usize,
        build: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut result = None;
        self.group_size = group_size;
        let body = self.nested(|b| {
            b.declare_private_arrays(1);
            b.declare_work_arrays();
            result = Some(build(b));
        });
        self.module.functions.push(Function { role, group_size, body });
        result.expect("a built function")
    }

    /// One of the numbers that a launch passes.
    pub fn word(&mut self, word: Word) -> Var {
        if let Some(position) = self.words.iter().position(|&known| known == word) {
            return self.module.arguments[position];
        }
        let own = |b: &mut Self, name: String| b.variable(&name, Scalar::I64);
        let of_array = |b: &mut Self, position, field: String| {
            let name = format!("{} {field}", b.kernel.arrays[b.input_array(position)].name);
            b.kernel_variable(name, Scalar::I64.into())
        };
        let var = match word {
            Word::Input(input) | Word::Float32(input) => {
                let input = self.kernel.inputs[input].clone();
                self.kernel_variable(input.name, Type::stored(input.ty))
            }
            Word::Offset(array) => of_array(self, array, "offset".to_owned()),
            Word::Extent(array, axis) => of_array(self, array, format!("extent{axis}")),
            Word::Stride(array, axis) => of_array(self, array, format!("stride{axis}")),
            Word::Begin(axis) => own(self, format!("begin{axis}")),
            Word::Count(axis) => own(self, format!("count{axis}")),
            Word::Slot => own(self, "slot".to_owned()),
            Word::Param(param) => own(self, param.to_string()),
        };
        self.words.push(word);
        self.module.arguments.push(var);
        var
    }

    pub fn param(&mut self, param: Param) -> Var {
        self.word(Word::Param(param))
    }

    /// The address at which a buffer starts. That of the status is the launch's own slot.
    pub fn buffer(&mut self, parameter: Parameter) -> Var {
        if let Some(&(_, var)) = self.buffers.iter().find(|known| known.0 == parameter) {
            return var;
        }
        let words = |space| Type::from(Scalar::U64).pointer(space);
        let var = match parameter {
            Parameter::Status => self.variable("status", words(AddressSpace::Global)),
            Parameter::Workspace => self.variable("workspace", words(AddressSpace::Global)),
            Parameter::Output => self.variable("output", words(AddressSpace::Global)),
            Parameter::Local => self.variable("local_memory", words(AddressSpace::Local)),
            Parameter::Array(position) => {
                self.array_variable(self.input_array(position), AddressSpace::Global, 1)
            }
        };
        self.buffers.push((parameter, var));
        var
    }

    /// The first 32 bits of one of the launch's status words.
    pub fn status_word(&mut self, word: usize) -> Expr {
        self.buffer(Parameter::Status).at(word).pointing_to(Scalar::U32)
    }

    /// The address of the element of an array whose indices are all zero.
    pub fn array(&mut self, array: ArrayId) -> Var {
        match &self.kernel.arrays[array].storage {
            Storage::Input(position) => self.buffer(Parameter::Array(*position)),
            Storage::Constant { values, .. } if !self.tables.contains_key(&array) => {
                let element = Type::stored(self.kernel.arrays[array].element).scalar;
                let mut values: Vec<_> = values.iter().map(|value| value.cast(element)).collect();
                values.resize(values.len().max(1), Const::int(element, 0));
                let var = self.array_variable(array, AddressSpace::Constant, 1);
                self.module.tables.push((var, values));
                *self.tables.entry(array).or_insert(var)
            }
            Storage::Constant { .. } => self.tables[&array],
            _ => self.get(Name::Array(array)),
        }
    }

    /// Declares an array that is not a parameter, as a pointer with this value.
    pub fn place_array(&mut self, array: ArrayId, start: Expr) -> Var {
        let var = self.array_variable(array, start.ty.space.unwrap_or(AddressSpace::Global), 1);
        self.push(StmtKind::Declare(var, start.to(var.ty)));
        self.bind(Name::Array(array), var);
        var
    }

    /// Makes private room for an array that a loop pass added.
    pub fn declare_temporary(&mut self, array: ArrayId, is_zeroed: bool) -> Var {
        self.declare_own_array(array, 1, is_zeroed)
    }

    /// Makes room for the private arrays, with this many lanes in each element.
    pub fn declare_private_arrays(&mut self, lanes: usize) {
        let used = self.summary.iter().filter_map(|stmt| Some(stmt.element()?.array));
        let mut arrays: Vec<_> = used.filter(|&array| self.kernel.is_private(array)).collect();
        arrays.sort_unstable();
        arrays.dedup();
        arrays.into_iter().for_each(|array| _ = self.declare_own_array(array, lanes, false));
    }

    fn declare_own_array(&mut self, array: ArrayId, lanes: usize, is_zeroed: bool) -> Var {
        let length = match &self.kernel.arrays[array].storage {
            Storage::Private { shape } => shape.iter().product(),
            Storage::Temporary { length } => *length,
            _ => 0,
        };
        let var = self.array_variable(array, AddressSpace::Private, lanes);
        self.push(StmtKind::DeclareArray { var, length: length.max(1), is_zeroed });
        self.bind(Name::Array(array), var);
        var
    }

    pub(super) fn array_variable(
        &mut self,
        array: ArrayId,
        space: AddressSpace,
        lanes: usize,
    ) -> Var {
        let array = &self.kernel.arrays[array];
        self.kernel_variable(
            array.name.clone(),
            Type::stored(array.element).with_lanes(lanes).pointer(space),
        )
    }

    fn input_array(&self, position: usize) -> ArrayId {
        self.kernel
            .input_arrays()
            .find(|array| array.1 == position)
            .expect("one of the launch's arrays")
            .0
    }

    pub fn finish(mut self) -> Lowered {
        let (can_fail, prints) = (self.can_fail(), self.prints());
        let is_used = |it: &Parameter| self.buffers.iter().any(|known| known.0 == *it);
        let mut parameters = vec![Parameter::Status, Parameter::Workspace];
        parameters.extend((prints || is_used(&Parameter::Output)).then_some(Parameter::Output));
        parameters.extend(Some(Parameter::Local).filter(is_used));
        parameters
            .extend(self.kernel.input_arrays().map(|(_, position)| Parameter::Array(position)));
        let prologue = self.nested(|b| parameters.iter().for_each(|&parameter| b.pass(parameter)));
        for function in &mut self.module.functions {
            function.body.splice(..0, prologue.iter().cloned());
        }
        if granum_ir::is_validating()
            && let Err(rule) = low::validate(&self.module)
        {
            panic!("after lowering: {rule}\n{}", self.module);
        }
        Lowered {
            kernel: self.kernel,
            module: self.module,
            words: self.words,
            parameters,
            can_fail,
            prints,
        }
    }

    /// Adds a buffer to the module, and moves its pointer to where this launch's part starts.
    fn pass(&mut self, parameter: Parameter) {
        let var = self.buffer(parameter);
        let (mut buffer, mut start) = (Buffer { var, is_written: true, is_exclusive: false }, None);
        match parameter {
            Parameter::Status => start = Some(self.word(Word::Slot)),
            Parameter::Array(position) => {
                start = Some(self.word(Word::Offset(position)));
                buffer.is_written = self.writes(self.input_array(position));
                // `restrict` would let accesses move across a barrier.
                buffer.is_exclusive =
                    self.kernel.layout.is_disjoint && !(buffer.is_written && self.shares_arrays);
            }
            Parameter::Workspace | Parameter::Output | Parameter::Local => {}
        }
        start.into_iter().for_each(|start| self.assign(var, var.at(start)));
        self.module.buffers.push(buffer);
    }
}
