//! From a request to a kernel: attempts, until one learns nothing new.

use granum_ir::Options;

use crate::fault::Code;
use crate::translator::{Session, Translator, Trees};
use crate::{Outline, Refusal, Request, Resolver, Translation};

pub fn translate(request: &Request, resolver: &mut dyn Resolver) -> Result<Translation, Refusal> {
    let trees = Trees::new();
    let mut session = Session::new(resolver, &trees, false);
    attempt(&mut session, request.options, &mut |translator| translator.launch(request))
}

pub fn outline(request: &Request, resolver: &mut dyn Resolver) -> Outline {
    let (trees, mut last) = (Trees::new(), Outline::default());
    let mut session = Session::new(resolver, &trees, false);
    _ = attempt(&mut session, request.options, &mut |translator| {
        let outcome = translator.launch(request);
        last = translator.outline();
        outcome
    });
    last
}

pub fn attempt<'a>(
    session: &mut Session<'a>,
    options: Options,
    build: &mut dyn FnMut(&mut Translator<'a, '_>) -> Result<(), Refusal>,
) -> Result<Translation, Refusal> {
    loop {
        let lessons = session.lessons.clone();
        let mut translator = Translator::new(session, options);
        build(&mut translator)?;
        let is_exhausted =
            translator.diagnostics.iter().any(|found| found.code == Code::TooLarge.name());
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
        self.kernel.body = std::mem::take(&mut self.block);
        self.diagnostics.extend(self.session.unparsed.iter().cloned());
        if self.diagnostics.is_empty() && !self.session.lenient {
            let invalid =
                cfg!(debug_assertions).then(|| granum_ir::validate(&self.kernel).err()).flatten();
            if self.is_incomplete || invalid.is_some() {
                self.span = invalid.as_ref().map_or(self.kernel.span, |invalid| invalid.span);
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
        if !self.diagnostics.is_empty() {
            return Err(Refusal::Invalid { diagnostics: self.diagnostics, sources });
        }
        self.kernel.sources = sources;
        let pinned = self.imports.pinned();
        Ok(Translation {
            kernel: self.kernel,
            inputs: self.imports.inputs,
            arrays: self.imports.arrays,
            pinned,
            notes: self.notes,
        })
    }
}
