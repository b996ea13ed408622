//! The serial code of a whole function, ready for the host back end.

use std::sync::Arc;

use granum_ir::{InputId, Kernel, Service, Span};
use granum_launch::{Module, Schedule, Target};
use granum_passes::program::{self, Outlined};

use crate::context::Context;
use crate::lower::Builder;
use crate::parameters::Word;
use crate::program::module_of;
use crate::{cpu, explain};

/// A place where the code calls the runtime. The call passes its position among these.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub service: Service,
    /// How many words it passes.
    pub arguments: usize,
    pub span: Span,
}

pub struct Serial {
    /// The function, with its messages, sources and remarks.
    pub main: Kernel,
    pub module: Arc<Module>,
    pub kernels: Vec<Outlined>,
    pub sites: Vec<Site>,
    /// The most words that a call passes or leaves.
    pub exchange_words: usize,
    /// The input behind each word that the code takes, if there is one.
    words: Vec<Option<InputId>>,
    explanation: String,
}

impl Serial {
    /// `target` is the host's. `is_on_gpu` says whether kernels run on a device with its own memory.
    pub fn new(mut main: Kernel, target: &Target, is_on_gpu: bool) -> Self {
        granum_ir::on_large_stack(|| {
            let prepared = program::prepare(&mut main, is_on_gpu);
            let body = std::mem::take(&mut main.body);
            let mut context =
                Context { kernel: main, target, is_serial: false, has_partial_words: false };
            let lanes = cpu::choose_serial(&mut context, &body, &prepared);
            let explanation = explain::render_serial(&context.kernel, &body);
            let mut builder = Builder::new(context, Schedule::Cpu, &body);
            let (sites, exchange_words) = cpu::lower_serial(&mut builder, &body, &lanes);
            let lowered = builder.finish();
            explain::log(&lowered.kernel);
            let input =
                |word: &Word| if let Word::Input(input) = word { Some(*input) } else { None };
            Self {
                module: module_of(&lowered, target).0,
                words: lowered.words.iter().map(input).collect(),
                main: lowered.kernel,
                kernels: prepared.kernels,
                sites,
                exchange_words,
                explanation,
            }
        })
    }

    /// The words that the code takes, given the bits of the function's inputs.
    #[inline]
    pub fn words<'a>(&'a self, inputs: &'a [u64]) -> impl Iterator<Item = u64> + 'a {
        self.words.iter().map(|input| input.map_or(0, |input| inputs[input.index()]))
    }

    /// For each loop, what is done with it and what stands in the way.
    pub fn explain(&self) -> &str {
        &self.explanation
    }
}
