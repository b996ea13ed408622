//! Outlining: makes each parallel loop a kernel, and a call that launches it.
//!
//! A launch costs microseconds, so on a CPU the loop also stays in place for when it has little work.
//!
//! ```text
//!                              if n * weight < LEAST_WORK:
//! parallel i in range(n):          for i in range(n): y@[i] = a * x@[i]
//!     y@[i] = a * x@[i]  =>    else:
//!                                  launch(0, n, a, y's descriptor, x's descriptor)
//! ```
//!
//! A kernel's arrays are fixed for a launch. A loop that picks among arrays as it goes stays serial.

use granum_ir::{
    Accumulator, Array, ArrayId, BinaryOp, Block, Const, Descriptor, Element, Expr, ExprId, Input,
    InputId, Kernel, Launching, Level, LocalId, Nested, Scalar, Service, Span, Stmt, StmtKind,
    Storage, exposed_locals, statements,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::work::Classes;
use super::{Independent, speculate};
use crate::analysis::{Definitions, Mentions, code_size};
use crate::{Races, edit, simplify};

/// The statements, over all iterations, from which a launch pays.
const LEAST_WORK: f64 = 200e3;
/// A plain loop needs more, and this many trips, since its launch also costs a test and a build.
const LEAST_SPECULATIVE_WORK: f64 = 400e3;
const LEAST_TRIPS: i64 = 32;
/// The trips assumed for a loop of unknown length inside a plain loop.
const FEW_TRIPS: f64 = 8.0;
/// The statements that a long operation, such as `exp`, counts as.
const CALL_WEIGHT: usize = 16;
/// The trips assumed for a loop of unknown length inside an operation on arrays.
const UNKNOWN_TRIPS: f64 = 32.0;

pub struct Outlined {
    pub kernel: Kernel,
    /// Boolean inputs that decide subscripts or overlap, each value of which is worth its own build.
    pub switches: Vec<InputId>,
    /// Whether the user wrote the loop, so that it may have races.
    pub is_users: bool,
    /// Whether it is a plain loop, whose launch may be declined. The word after its totals says
    /// whether it ran.
    pub is_speculative: bool,
}

impl Outlined {
    /// The kernel for these values of its switches.
    pub fn with_switches(&self, values: &[bool]) -> Kernel {
        let mut kernel = self.kernel.clone();
        let value = |input| Some(values[self.switches.iter().position(|&it| it == input)?]);
        crate::run(&mut kernel, "set switches", |kernel, body| {
            edit::rewrite(kernel, body, &mut |exprs, id| match exprs[id] {
                Expr::Input(input) => value(input).map_or(id, |value| exprs.bool(value)),
                _ => id,
            });
        });
        kernel
    }
}

pub fn outline(
    main: &mut Kernel,
    body: &mut Block,
    keeps_small: bool,
) -> (Vec<Outlined>, Independent) {
    let (kernels, independent) = Default::default();
    let mut pass =
        Outline { mentions: Mentions::of(main, body), main, keeps_small, kernels, independent };
    pass.block(body);
    (pass.kernels, pass.independent)
}

struct Outline<'a> {
    main: &'a mut Kernel,
    mentions: Mentions,
    keeps_small: bool,
    kernels: Vec<Outlined>,
    independent: Independent,
}

impl Outline<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            let Some(nested) = stmt.as_nested() else {
                let has_run = self.speculate(&stmt, block);
                stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
                block.push(match has_run {
                    Some(has_run) => stmt.only_if(self.main.exprs.not(has_run)),
                    None => stmt,
                });
                continue;
            };
            let (span, mut serial) = (stmt.span, vec![stmt.clone()]);
            simplify::serialise_teams(self.main, &mut serial);
            if let Some(obstacle) = self.obstacle(&stmt) {
                self.main.remark(span, "launched", Err(obstacle.to_owned()));
                block.extend(serial);
                continue;
            }
            let launch = self.launch(nested, span);
            let Some(is_small) = self.is_small(nested, &stmt) else {
                self.main.applied(span, "launched", "it is a kernel of its own");
                block.extend(launch);
                continue;
            };
            self.main.applied(
                span,
                "launched",
                "it is a kernel of its own, unless it has little work",
            );
            let last =
                nested.axes.last().map(|axis| axis.index).filter(|_| nested.final_pass.is_none());
            for stmt in statements(&serial)
                .filter(|it| it.is_loop() && it.assigned().first() == last.as_ref())
            {
                self.independent
                    .extend(last.and(stmt.exit()).map(|exit| (exit, nested.accumulators.clone())));
            }
            match self.main.exprs.as_int(is_small) {
                Some(known) => block.extend(if known == 1 { serial } else { launch }),
                None => block.push(
                    StmtKind::If { condition: is_small, then: serial, otherwise: launch }.at(span),
                ),
            }
        }
    }

    /// Adds an attempt to launch a plain loop, and gives the condition that it succeeded.
    fn speculate(&mut self, stmt: &Stmt, block: &mut Block) -> Option<ExprId> {
        (self.keeps_small && stmt.is_loop() && self.obstacle(stmt).is_none()).then_some(())?;
        let parallel = speculate::as_parallel(self.main, stmt, &self.mentions)?;
        let (span, nested) = (stmt.span, parallel[0].as_nested()?);
        let work = self.work(stmt.alone(), &Definitions::of(stmt.alone(), &[]), Some(FEW_TRIPS))?;
        let (least, exprs) = (self.float(LEAST_SPECULATIVE_WORK), &mut self.main.exprs);
        let (trips, enough) =
            (exprs.sub(nested.axes[0].end, nested.axes[0].begin), exprs.int(LEAST_TRIPS));
        let tests = [exprs.le(enough, trips), exprs.le(least, work)];
        let is_large = Some(exprs.all(tests)).filter(|&it| exprs.as_int(it) != Some(0))?;

        let mut attempt = self.launch(nested, span);
        self.kernels.last_mut()?.is_speculative = true;
        let (service, flag) =
            (Service::Word(attempt.len() - 1), self.main.add_local("has_run", Scalar::Bool));
        let has_run = self.main.read(flag);
        attempt
            .push(StmtKind::Call { service, arguments: Vec::new(), result: Some(flag) }.at(span));
        if parallel.len() > 1 {
            attempt.push(StmtKind::when(has_run, parallel[1..].to_vec()).at(span));
        }
        block.extend([self.main.clear(flag, span), StmtKind::when(is_large, attempt).at(span)]);
        let how = "it is a kernel of its own, if it has much work and its trips prove independent";
        self.main.applied(span, "launched", how);
        Some(has_run)
    }

    fn obstacle(&self, stmt: &Stmt) -> Option<&'static str> {
        let (main, inside) = (&*self.main, Definitions::of(stmt.alone(), &[]));
        let classes = Classes::of(main, stmt.alone());
        // The memory that comes from anywhere but an allocation in the loop.
        let outer = exposed_locals(main, stmt.alone()).into_iter();
        let loaded = statements(stmt.alone()).filter(|it| it.is_load()).flat_map(Stmt::assigned);
        let is_input = |&(_, value): &(_, ExprId)| {
            main.exprs.any(value, |it| matches!(main.exprs[it], Expr::Input(_)))
        };
        let given = statements(stmt.alone())
            .filter_map(Stmt::as_assignment)
            .filter(is_input)
            .map(|it| it.0);
        let foreign: FxHashSet<_> =
            outer.chain(loaded).chain(given).map(|local| classes.find(local)).collect();
        let own_arrays = Mentions::of(main, stmt.alone());
        statements(stmt.alone()).find_map(|inner| match (&inner.kind, inner.element()) {
            (
                StmtKind::Call {
                    service: Service::Allocate { contents: granum_ir::Contents::Anything, .. },
                    ..
                },
                _,
            ) => None,
            (StmtKind::Call { .. }, _) => Some("it makes or changes a list, or calls NumPy"),
            (_, Some(element)) if main.is_heap(element.array) => {
                let (descriptor, _) = Descriptor::of(element);
                let is_work = |local| !foreign.contains(&classes.find(local));
                let is_fit = descriptor.words().all(|word| inside.is_outer(&main.exprs, word))
                    || main.exprs.as_local(descriptor.memory).is_some_and(is_work);
                (!is_fit).then_some(
                    "it uses a list, or an array whose memory or shape differs between its trips",
                )
            }
            (_, Some(element)) if main.is_private(element.array) => {
                (self.mentions.uses(element.array) > own_arrays.uses(element.array))
                    .then_some("it shares a list with the code around it")
            }
            _ => None,
        })
    }

    /// The call that launches a pattern, and those that take its results.
    fn launch(&mut self, nested: &Nested, span: Span) -> Block {
        let mut copier = Copier::new(self.main, nested, span);
        copier.copy_body(nested, span);
        let Copier { kernel, inputs, descriptors, switches, .. } = copier;
        let bounds = nested.axes.iter().flat_map(|axis| [axis.begin, axis.end]);
        let arguments =
            bounds.chain(inputs).chain(descriptors.iter().flat_map(|it| it.1.words())).collect();
        let mut block =
            vec![StmtKind::call(Service::Launch(self.kernels.len()), arguments).at(span)];
        for (position, local) in
            granum_ir::accumulator_locals(&nested.accumulators).into_iter().enumerate()
        {
            let (service, arguments) = (Service::Word(position), Vec::new());
            block.push(StmtKind::Call { service, arguments, result: Some(local) }.at(span));
        }
        let is_users = nested.level == Level::Launch(Launching::Loop);
        self.kernels.push(Outlined { kernel, switches, is_users, is_speculative: false });
        block
    }

    /// Whether the kernel that was outlined last has too little work for a launch, if that can be told.
    fn is_small(&mut self, nested: &Nested, stmt: &Stmt) -> Option<ExprId> {
        let Outlined { kernel, is_users, .. } = self.kernels.last().filter(|_| self.keeps_small)?;
        // Only a launch gives race warnings.
        let may_race = || {
            let mut kernel = kernel.clone();
            crate::optimise(&mut kernel);
            Races::of(&kernel).has_suspects()
        };
        if nested.level == Level::Launch(Launching::RareStatement) || (*is_users && may_race()) {
            return None;
        }
        let guess = (!is_users).then_some(UNKNOWN_TRIPS);
        let work = self.work(stmt.alone(), &Definitions::of(stmt.alone(), &[]), guess)?;
        let least = self.float(LEAST_WORK);
        Some(self.main.exprs.lt(work, least))
    }

    fn float(&mut self, value: f64) -> ExprId {
        self.main.exprs.constant(Const::float(Scalar::F64, value))
    }

    /// The statements that a block runs. A loop whose length is not known before it has `guess` trips.
    fn work(&mut self, block: &[Stmt], inside: &Definitions, guess: Option<f64>) -> Option<ExprId> {
        let (loops, straight): (Vec<_>, Vec<_>) =
            block.iter().partition(|stmt| stmt.contains(|it| it.is_loop() || it.is_collective()));
        let size: usize = straight
            .iter()
            .map(|stmt| code_size(&self.main.exprs, stmt.alone(), CALL_WEIGHT))
            .sum();
        let mut total = self.float(size as f64);
        for stmt in loops {
            let ranges = match &stmt.kind {
                StmtKind::For { start, stop, .. } => vec![Some((*start, *stop))],
                StmtKind::Nested(nested) => {
                    nested.axes.iter().map(|it| Some((it.begin, it.end))).collect()
                }
                StmtKind::Loop { .. } => vec![None],
                _ => Vec::new(),
            };
            for inner in stmt.blocks() {
                let mut work = self.work(inner, inside, guess)?;
                for range in &ranges {
                    let exprs = &mut self.main.exprs;
                    let trips = range
                        .map(|(start, stop)| exprs.sub(stop, start))
                        .filter(|&it| inside.is_outer(exprs, it));
                    let trips = match trips {
                        Some(trips) => {
                            let one = exprs.int(1);
                            let trips = exprs.binary(BinaryOp::Max, trips, one);
                            exprs.cast(trips, Scalar::F64)
                        }
                        None => self.float(guess?),
                    };
                    work = self.main.exprs.mul(work, trips);
                }
                total = self.main.exprs.add(total, work);
            }
        }
        Some(total)
    }
}

/// Copies a pattern's body into a kernel of its own.
struct Copier<'a> {
    main: &'a Kernel,
    inside: Definitions,
    kernel: Kernel,
    /// What the launch passes for each input and array, as expressions of `main`.
    inputs: Vec<ExprId>,
    descriptors: Vec<(Scalar, Descriptor, ArrayId)>,
    switches: Vec<InputId>,
    exprs: FxHashMap<ExprId, ExprId>,
    locals: FxHashMap<LocalId, LocalId>,
    arrays: FxHashMap<ArrayId, ArrayId>,
}

impl<'a> Copier<'a> {
    fn new(main: &'a Kernel, nested: &Nested, span: Span) -> Self {
        let line = main.sources[span.source].line_of(span.start);
        let kernel = Kernel {
            exits: main.exits.clone(),
            messages: main.messages.clone(),
            sources: main.sources.clone(),
            ..Kernel::new(format!("{}:{line}", main.name), span, main.options)
        };
        let inside = Definitions::of(StmtKind::Nested(nested.clone()).at(span).alone(), &[]);
        let (inputs, descriptors, switches, exprs, locals, arrays) = Default::default();
        Self { main, inside, kernel, inputs, descriptors, switches, exprs, locals, arrays }
    }

    fn copy_body(&mut self, nested: &Nested, span: Span) {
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
pub(super) fn stretch_condition(exprs: &granum_ir::Exprs, id: ExprId) -> Option<ExprId> {
    match exprs[id] {
        Expr::Select(condition, _, zero)
            if exprs.ty(id) == Scalar::I64 && exprs.as_int(zero) == Some(0) =>
        {
            Some(condition)
        }
        _ => None,
    }
}
