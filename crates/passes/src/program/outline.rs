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
    BinaryOp, Block, Const, Descriptor, Expr, ExprId, InputId, Kernel, Launching, Level, Nested,
    Scalar, Service, Span, Stmt, StmtKind, exposed_locals, statements,
};
use rustc_hash::FxHashSet;

use super::copier::Copier;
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
        let work = self.work(
            stmt.alone(),
            &Definitions::of(&self.main.exprs, stmt.alone(), &[]),
            Some(FEW_TRIPS),
        )?;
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
        let (main, inside) = (&*self.main, Definitions::of(&self.main.exprs, stmt.alone(), &[]));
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
        let work =
            self.work(stmt.alone(), &Definitions::of(&self.main.exprs, stmt.alone(), &[]), guess)?;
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
