//! Generated source, and the calls that run it.

use std::sync::Arc;

use granum_ir::{BinaryOp, Const, Exprs, Kernel, Launch, Reducer, Scalar, Span};
use granum_launch::{Alternative, Dispatch, Module, Target};
use smallvec::SmallVec;

use crate::context::Unfit;
use crate::lower::Lowered;
use crate::parameters::{Param, ParamSet, Params, Word};
use crate::work::Work;
use crate::{cpu, gpu};

#[derive(Clone, Debug)]
pub struct Program {
    pub module: Arc<Module>,
    /// The Python behind each line of the source.
    pub lines: Vec<Option<Span>>,
    words: Vec<Word>,
    /// By each of the module's entries.
    params_read: Vec<ParamSet>,
    geometry: Geometry,
    work: Option<Arc<Work>>,
    results: Results,
}

/// What a schedule remembers of its code, to lay out launches.
#[derive(Clone, Debug)]
pub(crate) enum Geometry {
    Cpu(cpu::Geometry),
    Gpu(gpu::Geometry),
}

/// The source, and the Python behind each of its lines.
pub(crate) fn module_of(lowered: &Lowered, target: &Target) -> (Arc<Module>, Vec<Option<Span>>) {
    let source = granum_emit::emit(&lowered.module, target);
    let module = Module {
        source: source.text,
        build_options: source.build_options,
        entries: source.entries,
        has_indirect_words: source.has_indirect_words,
        parameters: lowered.parameters.clone(),
        can_fail: lowered.can_fail,
        prints: lowered.prints,
        has_work_arrays: lowered.kernel.has_work_arrays()
            || lowered.words.contains(&Word::Param(Param::CopiesStart)),
    };
    (Arc::new(module), source.lines)
}

impl Program {
    pub(crate) fn new(
        lowered: Lowered,
        geometry: Geometry,
        work: Option<Work>,
        target: &Target,
    ) -> Self {
        let (source, lines) = module_of(&lowered, target);
        let Lowered { kernel, module, words, .. } = lowered;
        let params_read = |function: &granum_ir::low::Function| {
            let (mut is_read, mut read) =
                (vec![false; module.variables.len()], ParamSet::default());
            function.variables(&mut |var| is_read[var.id.index()] = true);
            for (word, var) in words.iter().zip(&module.arguments) {
                if let (Word::Param(param), true) = (*word, is_read[var.id.index()]) {
                    read.insert(param);
                }
            }
            read
        };
        Self {
            module: source,
            lines,
            work: work.map(Arc::new),
            params_read: module.functions.iter().map(params_read).collect(),
            words,
            geometry,
            results: Results::of(&kernel),
        }
    }

    /// Lays out `launch` to use status slot number `slot` and, on the CPU schedule, at most
    /// `workers` threads. Results do not depend on `workers`.
    pub fn dispatch(
        &self,
        launch: &Launch,
        slot: usize,
        workers: usize,
    ) -> Result<Dispatch, Unfit> {
        if i64::try_from(launch.space.size()).is_err() {
            return Err(Unfit {
                message: "the range has 2**63 iterations or more".to_owned(),
                span: None,
            });
        }
        let (mut dispatch, mut params) = (Dispatch::default(), Params::new());
        params.set(Param::Size, launch.space.size());
        let work = self.work.as_ref().map(|work| (work, work.bytes(launch)));
        let most_threads = work.map_or(u64::MAX, |(work, bytes)| work.most_threads(bytes));
        match &self.geometry {
            Geometry::Cpu(it) => it.lay_out(launch, workers, &mut dispatch, &mut params),
            Geometry::Gpu(it) => it.lay_out(launch, most_threads, &mut dispatch, &mut params)?,
        }
        if let Some((work, bytes)) = work {
            let lanes = match &self.geometry {
                Geometry::Cpu(it) => Some(it.lanes.first().copied().unwrap_or(1)),
                Geometry::Gpu(_) if work.interleave(bytes, &mut dispatch, &mut params) => None,
                Geometry::Gpu(_) => Some(1),
            };
            if let Some(lanes) = lanes {
                work.lay_out(bytes, (launch.space.size(), lanes), &mut dispatch, &mut params);
            }
        }
        for step in &dispatch.steps {
            self.check_params(step.entry, &params)?;
        }
        dispatch.words.extend(self.words.iter().map(|word| word.value(launch, slot, &params)));
        if self.params_read[0].contains(Param::IsScalar) {
            let switch = self.words.iter().position(|&it| it == Word::Param(Param::IsScalar));
            dispatch.alternatives.extend(switch.map(Alternative::Word));
        }
        Ok(dispatch)
    }

    pub(crate) fn refinement(&self, launch: &Launch) -> Option<usize> {
        if let Geometry::Gpu(it) = &self.geometry { it.refinement(launch) } else { None }
    }

    fn check_params(&self, entry: usize, params: &Params) -> Result<(), Unfit> {
        let read = self.params_read[entry];
        if params.covers(read) {
            return Ok(());
        }
        let missing = self.words.iter().filter_map(|word| match *word {
            Word::Param(it) if read.contains(it) && params.get(it).is_none() => {
                Some(it.to_string())
            }
            _ => None,
        });
        let names = missing.collect::<Vec<_>>().join(", ");
        let message = format!("this is a bug in granum: the launch gives no value for {names}");
        Err(Unfit { message, span: None })
    }

    /// Joins partial results into the parts of each accumulator, in order. No words give the
    /// identities.
    pub fn results(&self, words: &[u64]) -> SmallVec<[Const; 2]> {
        let identity = |&(reducer, ty): &(Reducer, Scalar)| reducer.identity(ty);
        let mut totals: SmallVec<[_; 2]> = self.results.0.iter().map(identity).collect();
        let mut words = words.iter().copied().peekable();
        while words.peek().is_some() && !totals.is_empty() {
            for (&(reducer, _), total) in self.results.0.iter().zip(&mut totals) {
                let read = |(part, word): (&Const, u64)| Const::from_bits(part.ty(), word);
                let new: SmallVec<[Const; 2]> = total.iter().zip(&mut words).map(read).collect();
                join(reducer, total, &new);
            }
        }
        totals.into_iter().flatten().collect()
    }
}

/// The kernel's accumulators. A partial result is a word for each of their parts, in order.
#[derive(Clone, Debug)]
struct Results(Vec<(Reducer, Scalar)>);

impl Results {
    fn of(kernel: &Kernel) -> Self {
        Self(
            kernel
                .accumulators
                .iter()
                .map(|acc| (acc.reducer, kernel.locals[acc.value].ty))
                .collect(),
        )
    }
}

fn join(reducer: Reducer, total: &mut [Const], new: &[Const]) {
    if reducer == Reducer::Sum {
        total[0] = total[0].binary(BinaryOp::Add, new[0]);
        return;
    }
    // Most partial results of a minimum or maximum lose outright, and folding is slow.
    let loses = match reducer {
        Reducer::Min | Reducer::MinLoc => total[0].binary(BinaryOp::Lt, new[0]).is_true(),
        Reducer::Max | Reducer::MaxLoc => new[0].binary(BinaryOp::Lt, total[0]).is_true(),
        _ => false,
    };
    if !loses {
        let mut exprs = Exprs::default();
        let [held, new] = [&*total, new]
            .map(|parts| parts.iter().map(|&part| exprs.constant(part)).collect::<Vec<_>>());
        for (part, joined) in total.iter_mut().zip(reducer.join(&mut exprs, &held, &new)) {
            *part = exprs.as_const(joined).unwrap_or(*part);
        }
    }
}
