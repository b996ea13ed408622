//! Arrays in the heap: all those of a whole function, and the work arrays of a kernel.
//!
//! A view of one carries its [`Root`] as ordinary numbers. So it can be assigned, swapped and
//! returned like any value, and which memory it means may depend on the path taken.

use granum_ir::BinaryOp::{Add, And, Le, Max, Mul};
use granum_ir::{
    Array, ArrayId, Const, Contents, Descriptor, ExprId, MAX_RANK, Scalar, Service, StmtKind,
    Storage,
};

use crate::fault::{Code, Outcome};
use crate::source::annotation::Element;
use crate::state::variables::Home;
use crate::translator::Translator;
use crate::types::{RealType, Type};
use crate::value::{Birth, Root, Store, Value, View};

/// No larger size is asked for, so that no size overflows.
const MOST_BYTES: f64 = (1_u64 << 56) as f64;

/// The type of each real number in memory, and how many an element has.
fn parts_of(element: Element) -> (RealType, usize) {
    match element {
        Element::Number(ty) => (RealType::Scalar(ty.scalar), 1),
        Element::Complex(ty) => (RealType::Scalar(ty.scalar), 2),
        Element::Half(half) => (RealType::Half(half), 1),
        Element::Any | Element::Real => (RealType::Scalar(Scalar::F64), 1),
    }
}

pub fn element_bytes(element: Element) -> usize {
    let (ty, parts) = parts_of(element);
    ty.stored().bytes() * parts
}

impl Translator<'_, '_> {
    pub fn heap_name(&mut self, name: &str, element: Scalar) -> ArrayId {
        let array = Array { name: name.to_owned(), element, rank: 0, storage: Storage::Heap };
        self.ir.kernel.arrays.push(array)
    }

    /// A view of all that a descriptor describes.
    pub fn heap_view(
        &mut self,
        name: &str,
        element: Element,
        descriptor: Descriptor,
        birth: Birth,
    ) -> View {
        let (ty, parts) = parts_of(element);
        let array = self.heap_name(name, ty.stored());
        self.note_element_type(array, ty);
        let mut view = self.whole(array, &descriptor.extents);
        if parts == 2 {
            view.store = Store::Complex([array; 2]);
        }
        View { root: Some(Root { descriptor, birth, is_rebased: false }), ..view }
    }

    /// Memory that nothing else refers to.
    pub fn allocate_bytes(&mut self, bytes: ExprId, contents: Contents) -> ExprId {
        let text = match self.is_serial() {
            true => "cannot allocate {} bytes for an array",
            false => {
                "there is no room for a work array of {} bytes; pass an array in which each \
                 iteration has a part of its own"
            }
        };
        let service = Service::Allocate { contents, failure: self.implied("MemoryError", text) };
        let call = |local| StmtKind::Call { service, arguments: vec![bytes], result: Some(local) };
        self.ir.define("memory", Scalar::U64, call)
    }

    /// A new row-major array. No length is negative.
    pub fn heap_array(
        &mut self,
        name: &str,
        element: Element,
        lengths: &[ExprId],
        is_zeroed: bool,
    ) -> Outcome<View> {
        if self.ir.kernel.has_teams {
            return Err(Code::NotConstant
                .says("in a team's kernel, the shape of a local array must be known before it runs")
                .help("use scratch memory, as in `pk.ScratchView1D(team.team_scratch(0), n)`"));
        }
        if lengths.len() > MAX_RANK {
            return Err(Code::TooLarge.says(format!("an array has at most {MAX_RANK} axes")));
        }
        let extents: Vec<_> = lengths.iter().map(|&length| self.ir.keep(length)).collect();
        let (mut bytes, mut strides) = (self.ir.int(element_bytes(element) as i64), Vec::new());
        // A float cannot overflow unseen. An empty axis counts as one, since strides must fit too.
        let mut rough = self.cast(bytes, Scalar::F32);
        for &extent in extents.iter().rev() {
            strides.insert(0, bytes);
            let (larger, factor) =
                (self.ir.op(Mul, bytes, extent), self.ir.op_with(Max, extent, 1));
            let factor = self.cast(factor, Scalar::F32);
            (bytes, rough) = (self.ir.keep(larger), self.ir.op(Mul, rough, factor));
        }
        let most = self.ir.exprs().constant(Const::float(Scalar::F32, MOST_BYTES));
        let fits = self.ir.op(Le, rough, most);
        self.require(fits, "MemoryError", "this array is too large for any memory", &[]);

        let by_runtime = is_zeroed && self.is_serial();
        let contents = if by_runtime { Contents::Zeros } else { Contents::Anything };
        let (memory, offset) = (self.allocate_bytes(bytes, contents), self.ir.int(0));
        let descriptor =
            Descriptor { memory, offset, extents: extents.into(), strides: strides.into() };
        let birth = self.naming.next_birth();
        let view = self.heap_view(name, element, descriptor, birth);
        if is_zeroed && !by_runtime {
            let zero = Value::weak(self.ir.int(0));
            self.write_everywhere(&view, &zero)?;
        }
        Ok(view)
    }

    /// The descriptor of exactly the elements of a view in the heap.
    pub fn descriptor_of(&mut self, view: &View, root: &Descriptor) -> Descriptor {
        let mut offset = root.offset;
        for (&first, &stride) in view.origin.iter().zip(&root.strides) {
            let distance = self.ir.op(Mul, first, stride);
            offset = self.ir.op(Add, offset, distance);
        }
        let strides = view.axes.iter().map(|axis| match root.strides.get(axis.along) {
            Some(&stride) => self.ir.op(Mul, axis.step, stride),
            None => self.ir.int(0),
        });
        let strides = strides.collect();
        Descriptor { memory: root.memory, offset, extents: view.lengths().into(), strides }
    }

    /// A view of the same memory, name and type, with another descriptor.
    pub fn redescribed(&mut self, view: &View, descriptor: Descriptor) -> View {
        let array = view.arrays()[0];
        let View { origin, axes, .. } = self.whole(array, &descriptor.extents);
        let root = Root { descriptor, birth: view.birth(), is_rebased: false };
        View { origin, axes, root: Some(root), ..view.clone() }
    }

    /// The same elements as an array of their own.
    pub fn rebased(&mut self, view: &View) -> View {
        let Some(root) = &view.root else { return view.clone() };
        let descriptor = self.descriptor_of(view, &root.descriptor);
        self.redescribed(view, descriptor)
    }

    /// The view that can be either of two in the heap, with what differs in `home`.
    pub fn widen_in_heap(
        &mut self,
        home: Home,
        a: &View,
        b: &View,
        must_move: bool,
    ) -> Option<View> {
        let key = |this: &Self, view: &View| {
            (this.array_element(&view.clone().into()), view.axes.len(), view.kind, view.atomic)
        };
        if key(self, a).0.is_none() || key(self, a) != key(self, b) {
            return None;
        }
        let along = |view: &View| Vec::from_iter(view.axes.iter().map(|axis| axis.along));
        let is_rebased =
            a.root.as_ref()?.is_rebased || (a.origin.len(), along(a)) != (b.origin.len(), along(b));
        let (mut view, other) =
            if is_rebased { (self.rebased(a), self.rebased(b)) } else { (a.clone(), b.clone()) };
        for (axis, other) in view.axes.iter_mut().zip(&other.axes) {
            axis.nominal = axis.nominal.filter(|_| axis.nominal == other.nominal);
        }
        for (at, (leaf, other)) in view.leaves_mut().zip(other.leaves()).enumerate() {
            if *leaf != other || ((must_move || is_rebased) && !self.ir.is_fixed(other)) {
                let local = self.home_local(home.child(at), self.ir.ty(other));
                *leaf = self.ir.kernel.read(local);
            }
        }
        let root = view.root.as_mut()?;
        (root.birth, root.is_rebased) = (root.birth.join(b.birth()), is_rebased);
        Some(view)
    }

    /// Whether all of several pairs of numbers are equal.
    pub fn all_equal(&mut self, pairs: impl IntoIterator<Item = (ExprId, ExprId)>) -> ExprId {
        pairs.into_iter().fold(self.ir.exprs().bool(true), |all, (a, b)| {
            let is_equal = self.ir.op(granum_ir::BinaryOp::Eq, a, b);
            self.ir.op(And, all, is_equal)
        })
    }

    /// The type of an array's elements.
    pub fn array_element(&self, array: &Value) -> Option<Element> {
        if let Some(half) = self.half_of(array) {
            return Some(Element::Half(half));
        }
        let ty = self.element_type(array)?;
        Some(if self.holds_complex(array) { Element::Complex(ty) } else { Element::Number(ty) })
    }

    /// The same with a Python number's type made NumPy's, and float64 for an array with no elements.
    pub fn numpy_element(&self, array: &Value) -> Element {
        match self.array_element(array) {
            Some(Element::Number(ty)) => Element::Number(Type::strong(ty.scalar)),
            Some(Element::Complex(ty)) => Element::Complex(Type::strong(ty.scalar)),
            other => other.unwrap_or(Element::Number(Type::strong(Scalar::F64))),
        }
    }
}
