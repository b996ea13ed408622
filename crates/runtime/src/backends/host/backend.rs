//! This machine's CPU as a back end.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use granum_launch::{Module, Parameter, Schedule, Step, Target};
use granum_store::Key;

use super::clang::{self, Clang};
use super::cpu::Cpu;
use super::groups::{Call, Entry, Groups};
use super::loader::Image;
use crate::backend::{self, Argument, Backend, Description, Kind, Memory, Result, Split, own};
use crate::caller::Caller;
use crate::error::Error;

const PRELUDE: &str = include_str!("prelude.cl");

pub(crate) struct Host {
    clang: Clang,
    /// For every module. The last defines a macro that nothing reads, to put the prelude in the key.
    options: Vec<String>,
    description: Description,
    target: Target,
}

impl Host {
    pub(super) fn new(clang: Clang, version: String, cpu: Cpu, schedule: Option<Schedule>) -> Self {
        let prelude = format!("-DPRELUDE={:.16}", Key::of_note(PRELUDE.as_bytes()).to_string());
        let options = clang::OPTIONS.iter().chain(&cpu.options).map(|&it| it.to_owned());
        let target = Target {
            schedule: schedule.unwrap_or(Schedule::Cpu),
            vector_bytes: cpu.vector_bytes,
            // It groups teams' partial results, so it must not depend on the thread count.
            compute_units: 32,
            max_group_size: 8192,
            local_bytes: 1 << 20,
            parameter_bytes: usize::MAX,
            has_float64: true,
            has_int64_atomics: true,
            has_exact_float32: true,
            has_vector_math: false,
            has_ptx: false,
            cuda_capability: None,
            shares_memory: true,
        };
        let description = Description {
            name: cpu.name,
            kind: Kind::Cpu,
            driver: "host".to_owned(),
            driver_version: version,
            has_float64: true,
        };
        Self { clang, options: options.chain([prelude]).collect(), description, target }
    }

    fn arguments<'a>(&'a self, module: &'a Module) -> Vec<&'a str> {
        self.options
            .iter()
            .map(String::as_str)
            .chain(module.build_options.split_whitespace())
            .collect()
    }
}

/// The prelude, the module, and for each of its entries a function with the signature of [`Entry`].
fn translation_unit(module: &Module) -> String {
    let local = if module.parameters.contains(&Parameter::Local) { ", local_memory" } else { "" };
    let mut text = PRELUDE.to_owned();
    // A C macro cannot define the `as_` macros, one for each type and width.
    for lane in
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"]
    {
        for width in ["", "2", "4", "8", "16"] {
            _ = writeln!(text, "#define as_{lane}{width}(x) __builtin_astype((x), {lane}{width})");
        }
    }
    _ = writeln!(text, "#line 1 \"kernel\"\n{}", module.source);
    for entry in &module.entries {
        _ = writeln!(
            text,
            "void {}(const Arguments *args, __local ulong *local_memory) {{ {entry}(*args{local}); }}",
            symbol(entry)
        );
    }
    text
}

fn symbol(entry: &str) -> String {
    format!("enter_{entry}")
}

impl Backend for Host {
    fn description(&self) -> &Description {
        &self.description
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn start(&self) -> Result {
        Ok(())
    }

    fn survives_fork(&self) -> bool {
        true
    }

    fn options(&self, module: &Module) -> String {
        self.arguments(module).join(" ")
    }

    fn build(&self, module: &Module, caller: &mut dyn Caller) -> Result<backend::Built> {
        let object =
            self.clang.compile(&self.arguments(module), &translation_unit(module), caller)?;
        Ok((self.load(module, &object)?, Some(object)))
    }

    fn load(&self, _: &Module, bytes: &[u8]) -> Result<Box<dyn backend::Binary>> {
        Ok(Box::new(Binary(Arc::new(Image::load(bytes)?))))
    }

    fn worker(&self) -> Result<Box<dyn backend::Worker>> {
        Ok(Box::new(Worker::default()))
    }

    fn memory(&self) -> Option<&dyn Memory> {
        None
    }
}

struct Binary(Arc<Image>);

impl backend::Binary for Binary {
    fn function(&self, entry: &str) -> Result<Box<dyn backend::Function>> {
        let address = self.0.address(&symbol(entry))?;
        // SAFETY: `translation_unit` gave the symbol this signature, and the image is kept.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(address) };
        let image = self.0.clone();
        Ok(Box::new(Function {
            entry,
            image,
            words: Vec::new(),
            local_bytes: 0,
            next_group: 0.into(),
        }))
    }
}

struct Function {
    entry: Entry,
    image: Arc<Image>,
    words: Vec<u64>,
    local_bytes: usize,
    /// The first work-group that no thread has taken since the arguments were set.
    next_group: AtomicUsize,
}

/// The code of one of this back end's functions. It lives as long as its binary.
pub(crate) fn entry_of(function: &dyn backend::Function) -> Result<Entry> {
    Ok(own::<Function>(function)?.entry)
}

impl backend::Function for Function {
    fn set_argument(&mut self, _: u32, argument: Argument) -> Result {
        match argument {
            Argument::Words(words) => words.clone_into(&mut self.words),
            Argument::Local(bytes) => self.local_bytes = bytes,
            Argument::Buffer(_) => return Err(Error::Device("the host has no buffers".to_owned())),
        }
        *self.next_group.get_mut() = 0;
        Ok(())
    }
}

#[derive(Default)]
struct Worker(Groups);

impl backend::Worker for Worker {
    fn split(&self, step: Step) -> Split {
        Split { threads: step.global[0] / step.local[0], step, can_pause: true }
    }

    unsafe fn run(
        &mut self,
        function: &dyn backend::Function,
        step: &Step,
        stop: &AtomicU64,
    ) -> Result {
        let Function { entry, image, words, local_bytes, next_group } = own(function)?;
        if step.is_pool {
            // SAFETY: the caller vouches for the words, and a pool step has no local memory.
            unsafe { entry(words.as_ptr(), std::ptr::null_mut()) };
            return Ok(());
        }
        let call = Call {
            entry: *entry,
            words: words.as_ptr(),
            local_bytes: *local_bytes,
            stack_bytes: image.has_barrier.then_some(image.stack_bytes),
            group_size: step.local[0],
            groups: step.global[0] / step.local[0],
        };
        // Small groups are taken several at a time, so threads seldom contend for the counter.
        let chunk = (call.groups / 256).clamp(1, (1024 / call.group_size).max(1));
        while stop.load(Relaxed) == 0
            && let first = next_group.fetch_add(chunk, Relaxed)
            && first < call.groups
        {
            // SAFETY: passed on to the caller.
            unsafe { self.0.run(&call, first..call.groups.min(first + chunk)) }?;
        }
        Ok(())
    }
}
