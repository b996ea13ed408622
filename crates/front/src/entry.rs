//! Translates a request, repeating the attempt until one adds nothing to the `Lessons`.

use granum_ir::Options;

use crate::Call;
use crate::fault::Code;
use crate::function::FunctionState;
use crate::translator::{Session, Translator, Trees};
use crate::{Outline, Refusal, Request, Resolver, Translation};

pub fn translate(request: &Request, resolver: &mut dyn Resolver) -> Result<Translation, Refusal> {
    let trees = Trees::new();
    let mut session = Session::new(&trees, false);
    attempt(&mut session, resolver, request.options, &mut |translator| translator.launch(request))
}

pub fn translate_function(
    call: &Call,
    options: Options,
    is_on_gpu: bool,
    resolver: &mut dyn Resolver,
) -> Result<Translation, Refusal> {
    let trees = Trees::new();
    attempt(&mut Session::new(&trees, false), resolver, options, &mut |translator| {
        translator.function = Some(FunctionState::new(is_on_gpu, call.is_differentiated));
        translator.call_function(call)
    })
}

pub fn outline(request: &Request, resolver: &mut dyn Resolver) -> Outline {
    let (trees, mut last) = (Trees::new(), Outline::default());
    let mut session = Session::new(&trees, false);
    _ = attempt(&mut session, resolver, request.options, &mut |translator| {
        let outcome = translator.launch(request);
        last = translator.outline();
        outcome
    });
    last
}

pub fn attempt<'a>(
    session: &mut Session<'a>,
    resolver: &mut dyn Resolver,
    options: Options,
    build: &mut dyn FnMut(&mut Translator<'a, '_>) -> Result<(), Refusal>,
) -> Result<Translation, Refusal> {
    loop {
        let lessons = session.lessons.clone();
        let mut translator = Translator::new(session, resolver, options);
        build(&mut translator)?;
        translator.session.budget.charge(translator.ir.take_emitted());
        let is_exhausted = translator.diagnostics.has(Code::TooLarge);
        if translator.session.lessons == lessons || is_exhausted {
            return translator.finish();
        }
    }
}

impl Translator<'_, '_> {
    fn outline(&self) -> Outline {
        Outline { notes: self.notes.clone(), sources: self.session.sources.clone() }
    }

    fn finish(mut self) -> Result<Translation, Refusal> {
        self.ir.close_body();
        if self.diagnostics.count() == 0
            && self.session.unparsed.is_empty()
            && !self.session.lenient
        {
            let invalid = cfg!(debug_assertions)
                .then(|| granum_ir::validate(&self.ir.kernel).err())
                .flatten();
            if self.diagnostics.is_incomplete() || invalid.is_some() {
                self.ir.span = invalid.as_ref().map_or(self.ir.kernel.span, |invalid| invalid.span);
                let reason = invalid
                    .map_or("some of it was left out".to_owned(), |invalid| invalid.to_string());
                self.record(
                    Code::Internal
                        .says(format!("granum failed to translate this: {reason}"))
                        .help("please report this as a bug"),
                );
            }
        }
        let sources = self.session.sources.clone();
        let mut diagnostics = self.diagnostics.take_after(0);
        diagnostics.extend(self.session.unparsed.iter().cloned());
        if !diagnostics.is_empty() {
            return Err(Refusal::Invalid { diagnostics, sources });
        }
        self.ir.kernel.sources = sources;
        let interface = self.function.map(|function| function.interface).unwrap_or_default();
        Ok(Translation { interface, ..self.inputs.into_translation(self.ir.kernel, self.notes) })
    }
}
