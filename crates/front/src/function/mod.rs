//! Whole functions, which become programs: serial code with parallel loops in it.
//!
//! They have the language of kernels. Outside their parallel loops, every array lies in the heap, lists
//! can grow, and each operation on whole arrays is a parallel loop of its own.

pub mod decoration;
pub mod launches;
mod prange;

use granum_ir::BinaryOp::Ne;
use granum_ir::{Descriptor, ExprId, InputId, Launching, LocalId, Scalar, Service, Span, StmtKind};

use crate::data::structure::Structure;
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::value::{Birth, Kind, Value, View};
use crate::{ArrayFacts, Call, Host, HostId, Refusal};

/// How a program and the running Python exchange values.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub arrays: Vec<Described>,
    pub result: Structure,
    pub library: Vec<LibraryCall>,
    /// What the program calls the uint64 words of its growing lists, some of which are addresses.
    pub list_addresses: Option<granum_ir::ArrayId>,
}

/// An array of the running program. The words of its descriptor are the inputs from `first` on.
#[derive(Clone, Debug)]
pub struct Described {
    pub object: HostId,
    pub name: String,
    pub first: InputId,
    pub rank: usize,
    pub element_bytes: usize,
    /// What the translation assumed of it.
    pub facts: ArrayFacts,
    pub may_be_written: bool,
}

/// A call of one of NumPy's own functions.
#[derive(Clone, Debug)]
pub struct LibraryCall {
    /// Within NumPy, such as `linalg.solve`.
    pub name: String,
    pub span: Span,
    pub arguments: Vec<Structure>,
    /// The names of the last arguments.
    pub keywords: Vec<String>,
    pub result: Structure,
}

#[derive(Default)]
pub struct FunctionState {
    pub interface: Interface,
    /// Whether parallel loops run on a device that has its own memory.
    pub is_on_gpu: bool,
    is_differentiated: bool,
    /// Whether the code is inside a parallel loop.
    is_in_launch: bool,
    statements: Option<Launching>,
    /// Of each of [`Interface::arrays`].
    memories: Vec<ExprId>,
    /// The call of `prange` that was evaluated last.
    last_prange: Option<Span>,
    /// The counters of the `prange` loops inside the open parallel loop.
    inner_pranges: Vec<LocalId>,
    /// What the variables that the open `prange` assigns held when it started.
    shared: Vec<Value>,
}

impl FunctionState {
    pub fn new(is_on_gpu: bool, is_differentiated: bool) -> Self {
        Self { is_on_gpu, is_differentiated, ..Self::default() }
    }
}

impl Translator<'_, '_> {
    /// Whether a whole function is being translated, rather than a workunit.
    pub fn is_whole(&self) -> bool {
        self.function.is_some()
    }

    /// Whether this is a whole function's code outside its parallel loops.
    pub fn is_serial(&self) -> bool {
        self.function.as_ref().is_some_and(|function| !function.is_in_launch)
    }

    /// Whether this is a whole function whose derivative will be taken.
    pub fn is_differentiated(&self) -> bool {
        self.function.as_ref().is_some_and(|function| function.is_differentiated)
    }

    pub fn in_launch<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let was_serial = self.is_serial();
        self.function.iter_mut().for_each(|function| function.is_in_launch = true);
        let result = translate(self);
        self.function.iter_mut().for_each(|function| function.is_in_launch = !was_serial);
        result
    }

    pub fn statement_kind(&self) -> Launching {
        self.function
            .as_ref()
            .and_then(|function| function.statements)
            .unwrap_or(Launching::Statement)
    }

    /// Translates code whose array statements are of this kind.
    pub fn launching_as<T>(
        &mut self,
        kind: Launching,
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.function.as_mut().and_then(|function| function.statements.replace(kind));
        let result = translate(self);
        self.function.iter_mut().for_each(|function| function.statements = outer);
        result
    }

    /// Translates one call of a whole function.
    pub fn call_function(&mut self, call: &Call) -> Result<(), Refusal> {
        match &*self.host.describe(call.workunit) {
            Host::Function(Ok(_)) => {}
            Host::Function(Err(missing)) => return Err(Refusal::NoSource(missing.clone())),
            _ => {
                return Err(Refusal::Argument("only a Python function can be compiled".to_owned()));
            }
        }
        let Some(workunit) = self.workunit(call.workunit, None) else { return Ok(()) };
        let name = self.ir.kernel.name.clone();
        let mut arguments = Arguments::default();
        for (position, &object) in call.positional.iter().enumerate() {
            let parameter = workunit.parameters[..workunit.room].get(position);
            let parameter = parameter.map_or("args", |(parameter, _)| parameter.def.arg.as_str());
            arguments.positional.push(self.function_argument(&name, object, parameter)?);
        }
        for (keyword, object) in &call.keywords {
            arguments
                .keywords
                .push((keyword.clone(), self.function_argument(&name, *object, keyword)?));
        }
        if !self.is_elementwise(workunit.function)
            && let Err(Stop::Fault(fault)) = self.bind(workunit.function, arguments.clone())
            && fault.code == Code::BadCall
        {
            let help = fault.help.map(|help| format!("; {help}")).unwrap_or_default();
            return Err(Refusal::Argument(fault.message + &help));
        }
        let result = self.inline(workunit.function, arguments);
        if let Err(stop) = result.and_then(|result| self.return_to_python(&result)) {
            self.record(stop);
        }
        Ok(())
    }

    fn function_argument(
        &mut self,
        function: &str,
        object: HostId,
        name: &str,
    ) -> Result<Value, Refusal> {
        let refuse = |why| Refusal::Argument(format!("`{function}` cannot take `{name}`: {why}"));
        if let Some(array) = self.host.resolver().list_as_array(object)
            && let Ok(Value::View(view)) = self.import(array, name)
        {
            return Ok(View { kind: Kind::List, weak: true, ..View::clone(&view) }.into());
        }
        let value = match self.import(object, name) {
            Err(Stop::Fault(fault)) => return Err(refuse(fault.message)),
            other => other.unwrap_or(Value::Unknown),
        };
        if matches!(*self.host.describe(object), Host::Opaque(_))
            && self.number_type(&value).is_none()
        {
            let found = self.describe(&value);
            return Err(refuse(format!(
                "it is {found}, and not a number, an array, a tuple, a record or a function"
            )));
        }
        Ok(value)
    }

    fn return_to_python(&mut self, result: &Value) -> Outcome<()> {
        let mut words = Vec::new();
        let structure = self.take_apart(result, &mut words)?;
        self.function.iter_mut().for_each(|function| function.interface.result = structure.clone());
        self.ir.emit(StmtKind::call(Service::Return, words));
        Ok(())
    }

    /// An array of the running program, in a whole function.
    pub fn import_described(
        &mut self,
        object: HostId,
        name: &str,
        element: Element,
        rank: usize,
    ) -> View {
        let facts = self.host.resolver().facts(object);
        let element_bytes = crate::data::heap::element_bytes(element);
        let first = InputId::new(self.ir.kernel.inputs.len());
        let mut add = |part: String, ty| {
            self.inputs.add_word(&mut self.ir.kernel, object, &format!("{name}.{part}"), ty)
        };
        let (memory, offset) =
            (add("memory".to_owned(), Scalar::U64), add("offset".to_owned(), Scalar::I64));
        let [extents, strides] = ["shape", "strides"].map(|part| {
            (0..rank).map(|axis| add(format!("{part}[{axis}]"), Scalar::I64)).collect()
        });
        let mut descriptor = Descriptor { memory, offset, extents, strides };
        for (axis, extent) in descriptor.extents.iter_mut().enumerate() {
            let learnt = self.session.lessons.extents.get(&(object, axis)).copied();
            if let Some(known) = learnt.or(facts.short_rows.filter(|_| axis + 1 == rank)) {
                *extent = self.ir.int(known as i64);
            }
        }
        if let Some(stride) = descriptor.strides.last_mut().filter(|_| facts.has_unit_stride) {
            *stride = self.ir.int(element_bytes as i64);
        }
        if let Some(function) = &mut self.function {
            function.interface.arrays.push(Described {
                object,
                name: name.to_owned(),
                first,
                rank,
                element_bytes,
                facts,
                may_be_written: false,
            });
            function.memories.push(memory);
        }
        self.heap_view(name, element, descriptor, Birth::Argument)
    }

    /// The array and the axis whose extent an input is, if it is one.
    pub fn extent_behind(&self, input: InputId) -> Option<(HostId, usize)> {
        self.function.as_ref()?.interface.arrays.iter().find_map(|array| {
            let axis = input.index().checked_sub(array.first.index() + 2)?;
            (axis < array.rank).then_some((array.object, axis))
        })
    }

    /// Notes which arguments a store to a view may change, and checks that none is read-only.
    pub fn note_argument_store(&mut self, view: &View) {
        let (Some(function), Some(root)) = (&mut self.function, &view.root) else { return };
        let (memory, mut read_only) = (root.descriptor.memory, Vec::new());
        let is_known = function.memories.contains(&memory);
        for (array, &own) in function.interface.arrays.iter_mut().zip(&function.memories) {
            if root.birth.may_be(Birth::Argument) && (own == memory || !is_known) {
                array.may_be_written |= !array.facts.is_read_only;
                read_only.extend(array.facts.is_read_only.then_some(own));
            }
        }
        for own in read_only {
            let differs = self.ir.op(Ne, memory, own);
            self.require(differs, "ValueError", "assignment destination is read-only", &[]);
        }
    }

    /// Calls one of NumPy's own functions.
    pub fn call_numpy(
        &mut self,
        name: &str,
        result: Structure,
        arguments: Arguments,
    ) -> Outcome<Value> {
        if !self.is_whole() {
            return Err(Code::Unsupported
                .says(format!("a kernel cannot call `np.{name}`"))
                .help("call it in a `pk.jit` function, outside the parallel loop"));
        }
        let (keywords, named): (Vec<_>, Vec<_>) = arguments.keywords.into_iter().unzip();
        let mut words = Vec::new();
        let all =
            arguments.positional.iter().chain(&named).map(|it| self.take_apart(it, &mut words));
        let arguments = all.collect::<Outcome<_>>()?;
        let call = LibraryCall {
            name: name.to_owned(),
            span: self.ir.span,
            arguments,
            keywords,
            result: result.clone(),
        };
        let library = &mut self.function.as_mut().ok_or(Stop::Silent)?.interface.library;
        library.push(call);
        let service = Service::Library(library.len() - 1);
        self.ir.emit(StmtKind::call(service, words));
        let (birth, mut positions) = (self.naming.next_birth(), 0..);
        let mut value = self.put_together(&result, birth, (0, &[]), &mut |this, ty| {
            let service = Service::Word(positions.next().unwrap_or(0));
            this.ir.define("t", ty, |local| StmtKind::Call {
                service,
                arguments: Vec::new(),
                result: Some(local),
            })
        });
        if let Value::Group(Kind::Tuple, _) = value {
            value = self.ir.share_value(&value);
        }
        Ok(value)
    }
}
