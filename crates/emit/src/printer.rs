//! What is known while a module is being printed.

use granum_ir::Id;
use granum_ir::low::{AddressSpace, Label, Module, Type, Var, Variable};
use granum_launch::Target;
use rustc_hash::FxHashSet;

use crate::library::Library;
use crate::names::Names;
use crate::types;
use crate::writer::Writer;

pub(crate) struct Printer<'a> {
    pub module: &'a Module,
    pub target: &'a Target,
    pub library: Library<'a>,
    pub names: Names,
    pub out: Writer,
    /// The fields of the argument struct.
    pub arguments: FxHashSet<Id<Variable>>,
    /// The variables that are assigned after their declaration. The others are `const`.
    pub assigned: FxHashSet<Id<Variable>>,
    pub innermost_loop: Option<Label>,
    /// The labels that a `goto` has named.
    pub jumped_to: FxHashSet<Label>,
}

impl<'a> Printer<'a> {
    pub fn new(module: &'a Module, target: &'a Target) -> Self {
        Self {
            module,
            target,
            library: Library::new(module.options, target),
            names: Names::default(),
            out: Writer::default(),
            arguments: module.arguments.iter().map(|var| var.id).collect(),
            assigned: FxHashSet::default(),
            innermost_loop: None,
            jumped_to: FxHashSet::default(),
        }
    }

    pub fn declare(&mut self, var: Var) -> String {
        self.names.declare(var.id, &self.module.variables[var.id])
    }

    pub fn type_name(&mut self, ty: Type) -> String {
        match ty.space {
            Some(space) => format!("{} {} *", types::qualifier(space), self.element_name(ty)),
            None => self.library.type_name(ty),
        }
    }

    /// The name of what a pointer points to. C supposes that pointers to different types never
    /// meet, which is false for `x` and `x.view(np.int64)`.
    pub fn element_name(&mut self, pointer: Type) -> String {
        let may_alias = self.module.options.may_alias
            && pointer.space == Some(AddressSpace::Global)
            && pointer.lanes == 1;
        match may_alias {
            true => self.library.attributed("aliased", pointer.pointee(), "may_alias"),
            false => self.library.type_name(pointer.pointee()),
        }
    }
}
