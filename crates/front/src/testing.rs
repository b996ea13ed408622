//! Translates source text with no Python running, for the tests of this and later stages.

use granum_ir::{Options, Scalar};

use crate::source::offline::Offline;
use crate::source::syntax;
use crate::{Call, ElementType, Host, Pattern, Refusal, Request, Translation};

/// The launch of a text's function `kernel`, or else of its first. `math`, `np` and `pk` need no import.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'t> {
    pub pattern: Pattern,
    pub rank: usize,
    pub has_teams: bool,
    pub options: Options,
    /// Each keyword with its type: `int`, `float`, a NumPy name such as `float32`, or an array such
    /// as `int32[:]` or `float64[:, :]`.
    pub arguments: &'t [(&'t str, &'t str)],
}

impl<'t> Launch<'t> {
    /// A launch over one axis.
    pub fn new(pattern: Pattern, arguments: &'t [(&'t str, &'t str)]) -> Self {
        Self { pattern, rank: 1, has_teams: false, options: Options::default(), arguments }
    }

    pub fn translate(self, text: &str) -> Result<Translation, Refusal> {
        self.with_call(text, |call, resolver| {
            let Self { pattern, rank, has_teams, options, .. } = self;
            let request = Request { pattern, rank, has_teams, options, calls: vec![call] };
            crate::entry::translate(&request, resolver)
        })
    }

    /// Translates a call of the function as `pk.jit` does.
    pub fn translate_function(self, text: &str, is_on_gpu: bool) -> Result<Translation, Refusal> {
        self.with_call(text, |call, resolver| {
            crate::entry::translate_function(&call, self.options, is_on_gpu, resolver)
        })
    }

    fn with_call(
        self,
        text: &str,
        translate: impl FnOnce(Call, &mut Offline) -> Result<Translation, Refusal> + Send,
    ) -> Result<Translation, Refusal> {
        crate::on_large_stack(|| {
            let refuse = |reason: &str| Refusal::Argument(reason.to_owned());
            let module = syntax::parse(text).map_err(|_| refuse("the text cannot be parsed"))?;
            let imports = [("math", "math"), ("np", "numpy"), ("pk", "granum")];
            let mut resolver = Offline::new("kernel.py", text, &module, &imports);
            let found = resolver
                .functions
                .iter()
                .find(|found| found.name == "kernel")
                .or(resolver.functions.first());
            let workunit = found.ok_or_else(|| refuse("the text has no function"))?.function;
            let keywords = self
                .arguments
                .iter()
                .map(|(name, ty)| ((*name).to_owned(), resolver.add(described(ty))))
                .collect();
            translate(Call { keywords, ..Call::of(workunit) }, &mut resolver)
        })
    }
}

fn described(ty: &str) -> Host {
    let (name, axes) = ty.split_once('[').unwrap_or((ty, ""));
    let number = |ty, weak| Host::Number { ty, weak, constant: None };
    let array = |element| Host::Array { element, rank: axes.matches(':').count(), atomic: false };
    match (name, Scalar::from_name(name)) {
        ("int", _) => number(Scalar::I64, true),
        ("float", _) => number(Scalar::F64, true),
        ("complex128", _) => array(ElementType::Complex(Scalar::F64)),
        (_, Some(scalar)) if axes.is_empty() => number(scalar, false),
        (_, Some(scalar)) => array(ElementType::Scalar(scalar)),
        _ => Host::Opaque(ty.to_owned()),
    }
}
