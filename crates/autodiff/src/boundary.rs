//! What a derivative exchanges with its caller: the function's arguments, further inputs, and results.

use granum_front::{
    ArrayFacts, Described, ElementType, HostId, Interface, LibraryCall, Refusal, Structure,
    Translation,
};
use granum_ir::{
    ArrayId, BinaryOp, Block, Descriptor, Expr, ExprId, Input, InputId, Kernel, LocalId, Scalar,
    Service, Stmt, StmtKind,
};
use granum_passes::edit;

use crate::Request;
use crate::analysis::has_distinct_elements;
use crate::build::Builder;

/// An array that the function is given, or finds in a global.
#[derive(Clone)]
pub struct Given {
    /// The value that holds its address.
    pub address: LocalId,
    /// All its words are inputs.
    pub descriptor: Descriptor,
    /// From the address to the end of its last element.
    pub bytes: ExprId,
    pub is_written: bool,
}

/// An argument that the derivative is taken with respect to.
#[derive(Clone)]
pub struct Source {
    pub structure: Structure,
    /// The address of an array. A number has a value for each type that the function takes it as.
    pub locals: Vec<LocalId>,
}

pub struct Boundary {
    pub arrays: Vec<Given>,
    pub wanted: Vec<Source>,
    pub library: Vec<LibraryCall>,
    pub list_addresses: Option<ArrayId>,
    /// Of the words that the program's `Return` now has.
    pub result: Structure,
    /// The object behind each input.
    pub objects: Vec<HostId>,
    pub described: Vec<Described>,
    pub next_object: HostId,
}

pub fn is_return(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Call { service: Service::Return, .. })
}

/// The parts of a value that have no parts themselves, each with the position of its first word.
pub fn leaves(structure: &Structure) -> Vec<(usize, &Structure)> {
    let (mut next, items): (usize, Vec<_>) = match structure {
        Structure::Tuple(items) | Structure::FixedList(items) => (0, items.iter().collect()),
        Structure::Record(_, fields) => (0, fields.iter().map(|field| &field.1).collect()),
        Structure::Optional(value) => (1, vec![value]),
        leaf => return vec![(0, leaf)],
    };
    let mut all = Vec::new();
    for item in items {
        all.extend(leaves(item).into_iter().map(|(position, leaf)| (next + position, leaf)));
        next += item.word_count();
    }
    all
}

/// The type of a float, or of the elements of an array of floats.
pub fn float_type(leaf: &Structure) -> Option<Scalar> {
    match *leaf {
        Structure::Number(ty) => Some(ty.scalar),
        Structure::Array { element: ElementType::Scalar(ty), .. } => Some(ty),
        _ => None,
    }
    .filter(|ty| ty.is_float())
}

/// The positions of the words that are floats, or the addresses of floats.
pub fn float_words(structure: &Structure) -> Vec<usize> {
    let words = |(position, leaf): (usize, &Structure)| match leaf {
        Structure::Complex(_) => position..position + 2,
        Structure::Array { element: ElementType::Complex(_), .. } => position..position + 1,
        _ => position..position + usize::from(float_type(leaf).is_some()),
    };
    leaves(structure).into_iter().flat_map(words).collect()
}

/// Whether a result is made of real numbers and arrays, in tuples and in lists of fixed length.
pub fn is_plain(structure: &Structure) -> bool {
    match structure {
        Structure::Tuple(items) | Structure::FixedList(items) => items.iter().all(is_plain),
        Structure::Array { element, .. } => matches!(element, ElementType::Scalar(_)),
        other => matches!(
            other,
            Structure::Number(_) | Structure::None | Structure::Unknown | Structure::Text(_)
        ),
    }
}

pub fn input(b: &mut Builder, position: usize) -> ExprId {
    let input = InputId::new(position);
    let ty = b.kernel.inputs[input].ty;
    b.intern(Expr::Input(input), ty)
}

fn descriptor_at(b: &mut Builder, array: &Described) -> Descriptor {
    let words = 0..Descriptor::word_count(array.rank);
    Descriptor::from_words(&Vec::from_iter(words.map(|it| input(b, array.first.index() + it))))
}

/// The bytes from an array's memory to the end of its last element.
fn reach(b: &mut Builder, descriptor: &Descriptor, element_bytes: usize) -> ExprId {
    let mut end = b.plus(descriptor.offset, element_bytes as i64);
    for (&extent, &stride) in descriptor.extents.iter().zip(&descriptor.strides) {
        let (last, stride) = (b.plus(extent, -1), b.with(BinaryOp::Max, stride, 0));
        let distance = b.mul(last, stride);
        end = b.add(end, distance);
    }
    let (count, none) = (b.product(descriptor.extents.iter().copied()), b.int(0));
    let has_elements = b.lt(none, count);
    b.select(has_elements, end, none)
}

impl Boundary {
    /// Starts a body by checking its arrays, and by giving locals to its addresses and sources.
    pub fn enter(
        b: &mut Builder,
        function: &Translation,
        request: &Request,
        body: &mut Block,
    ) -> Result<Self, Refusal> {
        let Interface { arrays: described, result, library, list_addresses } =
            function.interface.clone();
        if !is_plain(&result) {
            return Err(Refusal::Argument(format!(
                "`{}` has no derivative, since its result is not made of real numbers, arrays and tuples",
                b.kernel.name
            )));
        }
        let mut locals = vec![None; function.inputs.len()];
        let mut local_for = |b: &mut Builder, position: usize| {
            let Input { name, ty } = b.kernel.inputs[InputId::new(position)].clone();
            *locals[position].get_or_insert_with(|| b.kernel.add_local(&name, ty))
        };
        let mut arrays = Vec::new();
        for array in &described {
            let (address, descriptor) =
                (local_for(b, array.first.index()), descriptor_at(b, array));
            let bytes = reach(b, &descriptor, array.element_bytes);
            arrays.push(Given { address, descriptor, bytes, is_written: array.may_be_written });
        }
        let mut wanted = Vec::new();
        for (object, structure) in &request.arguments {
            let mut own = Vec::from_iter(
                (0..function.inputs.len()).filter(|&it| function.inputs[it] == *object),
            );
            if own.is_empty() {
                let reason = "an argument that must be known at translation has no derivative";
                return Err(Refusal::Argument(reason.to_owned()));
            }
            match structure {
                Structure::Array { .. } => own.truncate(1),
                _ => own.retain(|&it| b.kernel.inputs[InputId::new(it)].ty.is_float()),
            }
            let locals = own.into_iter().map(|position| local_for(b, position)).collect();
            wanted.push(Source { structure: structure.clone(), locals });
        }

        let (objects, next_object) = (function.inputs.clone(), request.first_extra);
        let boundary = Self {
            arrays,
            wanted,
            library,
            list_addresses,
            result,
            objects,
            described,
            next_object,
        };
        edit::rewrite(&mut b.kernel, body, &mut |exprs, id| match exprs[id] {
            Expr::Input(input) => {
                locals[input.index()].map_or(id, |it| exprs.intern(Expr::Local(it), exprs.ty(id)))
            }
            _ => id,
        });
        let mut start = boundary.checks(b);
        for (position, local) in locals.into_iter().enumerate() {
            let value = input(b, position);
            start.extend(local.map(|local| b.assign(local, value)));
        }
        body.splice(..0, start);
        Ok(boundary)
    }

    /// If a store to one element changed another, neither would have a derivative of its own.
    fn checks(&self, b: &mut Builder) -> Block {
        let (mut checks, all) = (Block::new(), || self.arrays.iter().zip(&self.described));
        for (position, (array, Described { name, .. })) in all().enumerate() {
            if array.is_written || self.sources().any(|it| it == array.address) {
                let holds = has_distinct_elements(b, &array.descriptor);
                let text =
                    format!("elements of `{name}` share memory; a derivative needs a copy of it");
                checks.push(b.require(holds, &text));
            }
            for (other, described) in
                all().take(position).filter(|it| it.0.is_written || array.is_written)
            {
                let smaller = b.binary(BinaryOp::Min, array.bytes, other.bytes);
                let is_empty = b.with(BinaryOp::Eq, smaller, 0);
                let is_apart =
                    b.binary(BinaryOp::Ne, array.descriptor.memory, other.descriptor.memory);
                let (holds, other) = (b.binary(BinaryOp::Or, is_apart, is_empty), &described.name);
                let text = format!(
                    "`{other}` and `{name}` share memory that is written; a derivative needs a copy of one"
                );
                checks.push(b.require(holds, &text));
            }
        }
        checks
    }

    pub fn sources(&self) -> impl Iterator<Item = LocalId> {
        self.wanted.iter().flat_map(|source| source.locals.iter().copied())
    }

    pub fn array_at(&self, address: LocalId) -> Option<&Given> {
        self.arrays.iter().find(|array| array.address == address)
    }

    pub fn new_object(&mut self) -> HostId {
        self.next_object.0 += 1;
        HostId(self.next_object.0 - 1)
    }

    fn add_input(&mut self, b: &mut Builder, object: HostId, name: &str, ty: Scalar) -> ExprId {
        self.objects.push(object);
        let id = b.kernel.inputs.push(Input { name: name.to_owned(), ty });
        input(b, id.index())
    }

    /// Makes the program take one more number.
    pub fn take_number(&mut self, b: &mut Builder, name: &str, ty: Scalar) -> ExprId {
        let object = self.new_object();
        self.add_input(b, object, name, ty)
    }

    /// Makes the program take one more array, which it only reads.
    pub fn take_array(
        &mut self,
        b: &mut Builder,
        name: &str,
        ty: Scalar,
        rank: usize,
    ) -> Descriptor {
        let (object, first) = (self.new_object(), InputId::new(self.objects.len()));
        for word in 0..Descriptor::word_count(rank) {
            self.add_input(b, object, name, if word == 0 { Scalar::U64 } else { Scalar::I64 });
        }
        let (name, element_bytes, facts) = (name.to_owned(), ty.bytes(), ArrayFacts::default());
        let array =
            Described { object, name, first, rank, element_bytes, facts, may_be_written: false };
        let descriptor = descriptor_at(b, &array);
        self.described.push(array);
        descriptor
    }

    /// The same for an array that must have the shape of another. `out` gets the check.
    pub fn take_array_like(
        &mut self,
        b: &mut Builder,
        (name, owner): (&str, &str),
        (like, ty): (&Descriptor, Scalar),
        out: &mut Block,
    ) -> Descriptor {
        let given = self.take_array(b, name, ty, like.extents.len());
        let pairs = given.extents.iter().zip(&like.extents);
        let tests = Vec::from_iter(pairs.map(|(&own, &other)| b.binary(BinaryOp::Eq, own, other)));
        let holds = b.all(tests);
        let text = format!("a {name} must have the shape of {owner}");
        out.push(b.require(holds, &text));
        given
    }

    /// Ends a body by returning the function's result and then a second value.
    pub fn return_pair(&mut self, b: &Builder, second: Structure, words: Vec<ExprId>) -> Stmt {
        self.result = Structure::Tuple(vec![std::mem::take(&mut self.result), second]);
        StmtKind::call(Service::Return, words).at(b.kernel.span)
    }

    pub fn into_translation(self, kernel: Kernel, function: Translation) -> Translation {
        let interface = Interface {
            arrays: self.described,
            result: self.result,
            library: self.library,
            ..function.interface
        };
        Translation { kernel, inputs: self.objects, interface, ..function }
    }
}
