//! Copies a parallel loop out of a program. What it reads from outside becomes the kernel's inputs,
//! and each descriptor one of its arrays.

use granum_ir::{
    Accumulator, Array, ArrayId, BinaryOp, Descriptor, Element, Expr, ExprId, Input, InputId,
    Kernel, LocalId, Nested, Scalar, Span, Stmt, StmtKind, Storage, exposed_locals, statements,
};
use rustc_hash::FxHashMap;

use crate::analysis::Definitions;

/// Copies a pattern's body into a kernel of its own.
pub(super) struct Copier<'a> {
    main: &'a Kernel,
    inside: Definitions,
    pub kernel: Kernel,
    /// What the launch passes for each input and array, as expressions of `main`.
    pub inputs: Vec<ExprId>,
    pub descriptors: Vec<(Scalar, Descriptor, ArrayId)>,
    pub switches: Vec<InputId>,
    exprs: FxHashMap<ExprId, ExprId>,
    locals: FxHashMap<LocalId, LocalId>,
    arrays: FxHashMap<ArrayId, ArrayId>,
}

impl<'a> Copier<'a> {
    pub fn new(main: &'a Kernel, nested: &Nested, span: Span) -> Self {
        let line = main.sources[span.source].line_of(span.start);
        let kernel = Kernel {
            exits: main.exits.clone(),
            messages: main.messages.clone(),
            sources: main.sources.clone(),
            ..Kernel::new(format!("{}:{line}", main.name), span, main.options)
        };
        let inside =
            Definitions::of(&main.exprs, StmtKind::Nested(nested.clone()).at(span).alone(), &[]);
        let (inputs, descriptors, switches, exprs, locals, arrays) = Default::default();
        Self { main, inside, kernel, inputs, descriptors, switches, exprs, locals, arrays }
    }

    pub fn copy_body(&mut self, nested: &Nested, span: Span) {
        self.kernel.indices = nested.axes.iter().map(|axis| self.local(axis.index)).collect();
        self.kernel.final_pass = nested.final_pass.map(|flag| self.local(flag));
        for &Accumulator { reducer, value, location } in &nested.accumulators {
            let (value, location) = (self.local(value), location.map(|it| self.local(it)));
            self.kernel.accumulators.push(Accumulator { reducer, value, location });
        }
        // First, so that the extents are known for what they are wherever they are read.
        statements(&nested.body)
            .filter_map(Stmt::element)
            .for_each(|element| _ = self.launch_array(element));
        let mut body = nested.body.clone();
        granum_ir::walk_mut(&mut body, &mut |stmt| {
            if let Some(element) = stmt.element_mut() {
                *element = match self.launch_array(element) {
                    Some(array) => Element { array, indices: Descriptor::of(element).1.into() },
                    None => Element {
                        array: self.own_array(element.array),
                        indices: element.indices.clone(),
                    },
                };
            }
            stmt.operands_mut().into_iter().for_each(|operand| *operand = self.expr(*operand));
            stmt.assigned_mut().into_iter().for_each(|local| *local = self.local(*local));
        });
        // A read on a path that the front end knows is not taken may still come before an assignment.
        let given = [
            self.kernel.indices.clone(),
            self.kernel.accumulator_locals(),
            Vec::from_iter(self.kernel.final_pass),
        ]
        .concat();
        for local in
            exposed_locals(&self.kernel, &body).into_iter().filter(|it| !given.contains(it))
        {
            body.insert(0, self.kernel.clear(local, span));
        }
        self.kernel.body = body;
    }

    fn local(&mut self, local: LocalId) -> LocalId {
        *self
            .locals
            .entry(local)
            .or_insert_with(|| self.kernel.locals.push(self.main.locals[local].clone()))
    }

    fn own_array(&mut self, array: ArrayId) -> ArrayId {
        *self
            .arrays
            .entry(array)
            .or_insert_with(|| self.kernel.arrays.push(self.main.arrays[array].clone()))
    }

    /// The launch's array that an element is in, unless it is in one of the kernel's own.
    fn launch_array(&mut self, element: &Element) -> Option<ArrayId> {
        let own = &self.main.arrays[element.array];
        let (descriptor, _) = self.main.is_heap(element.array).then(|| Descriptor::of(element))?;
        if !descriptor.words().all(|word| self.is_outer(word)) {
            return None;
        }
        if let Some(known) =
            self.descriptors.iter().find(|it| (it.0, &it.1) == (own.element, &descriptor))
        {
            return Some(known.2);
        }
        let (rank, storage) = (descriptor.extents.len(), Storage::Input(self.descriptors.len()));
        let array = self.kernel.arrays.push(Array { rank, storage, ..own.clone() });
        for (axis, &extent) in descriptor
            .extents
            .iter()
            .enumerate()
            .filter(|it| self.main.exprs.as_const(*it.1).is_none())
        {
            self.exprs.entry(extent).or_insert_with(|| self.kernel.exprs.extent(array, axis));
        }
        self.descriptors.push((own.element, descriptor, array));
        Some(array)
    }

    fn is_outer(&self, id: ExprId) -> bool {
        self.inside.is_outer(&self.main.exprs, id)
    }

    fn input(&mut self, id: ExprId) -> ExprId {
        let name = match self.main.exprs[id] {
            Expr::Local(local) => &self.main.locals[local].name,
            Expr::Input(input) => &self.main.inputs[input].name,
            _ => "holds",
        };
        let (ty, known) = (self.main.exprs.ty(id), self.inputs.iter().position(|&it| it == id));
        let input = known.map_or_else(
            || self.kernel.inputs.push(Input { name: name.to_owned(), ty }),
            InputId::new,
        );
        self.inputs.extend(known.is_none().then_some(id));
        self.kernel.exprs.intern(Expr::Input(input), ty)
    }

    fn switch(&mut self, id: ExprId) -> ExprId {
        let copy = self.input(id);
        if let Expr::Input(input) = self.kernel.exprs[copy] {
            self.switches.extend(Some(input).filter(|it| !self.switches.contains(it)));
        }
        copy
    }

    fn expr(&mut self, id: ExprId) -> ExprId {
        if let Some(&known) = self.exprs.get(&id) {
            return known;
        }
        let (exprs, ty) = (&self.main.exprs, self.main.exprs.ty(id));
        let copy = match exprs[id].clone() {
            Expr::Const(value) => self.kernel.exprs.constant(value),
            Expr::Local(local) if self.inside.is_assigned(local) => {
                let local = self.local(local);
                self.kernel.read(local)
            }
            Expr::Local(_) | Expr::Input(_) => self.input(id),
            // Addresses change with each call, and would make each launch look like a new one.
            Expr::Binary(BinaryOp::Ne, memory, _)
                if exprs.ty(memory) == Scalar::U64 && self.is_outer(id) =>
            {
                self.switch(id)
            }
            node => {
                let is_switched = stretch_condition(exprs, id)
                    .filter(|&it| self.is_outer(it) && !self.is_outer(id));
                let copy = |(position, operand)| {
                    if position == 0 && is_switched.is_some() {
                        self.switch(operand)
                    } else {
                        self.expr(operand)
                    }
                };
                let operands: Vec<_> = node.operands().into_iter().enumerate().map(copy).collect();
                self.kernel.exprs.build(&node, ty, &operands)
            }
        };
        self.exprs.insert(id, copy);
        copy
    }
}

/// For a subscript that is zero if its array is stretched by broadcasting, the condition that it is not.
pub fn stretch_condition(exprs: &granum_ir::Exprs, id: ExprId) -> Option<ExprId> {
    match exprs[id] {
        Expr::Select(condition, _, zero)
            if exprs.ty(id) == Scalar::I64 && exprs.as_int(zero) == Some(0) =>
        {
            Some(condition)
        }
        _ => None,
    }
}
