//! Puts a module together: preamble, argument struct, helpers and entries.

use granum_ir::Scalar;
use granum_launch::Module;

use super::writer::Writer;
use super::{CType, Printer, Word, names};
use crate::parameters::ParamSet;
use crate::program::{Geometry, Results};
use crate::{Parameter, Program, Schedule};

pub(super) struct Entry {
    name: String,
    attributes: String,
    body: Writer,
    params: ParamSet,
}

/// A parameter after the argument struct.
struct Pointer {
    parameter: Parameter,
    name: String,
    ty: String,
    is_exclusive: bool,
}

const PREAMBLE: &str = "\
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#define HELPER static inline __attribute__((always_inline))
#define RARE(condition) __builtin_expect((condition) != 0, 0)
#define IN_ORDER _Pragma(\"clang loop vectorize(disable) interleave(disable) unroll(disable)\")";

impl Printer<'_> {
    /// Makes everything printed since the last entry the body of a kernel function. In it `args`,
    /// `status` (this launch's slot), `workspace` and the input arrays are ready to use.
    pub fn end_entry(&mut self, role: &str, attributes: &str) {
        let name = format!("{}_{role}_", names::stem(&self.kernel.name));
        let body = std::mem::take(&mut self.out);
        self.declared.clear();
        let params = std::mem::take(&mut self.params_read);
        self.entries.push(Entry { name, attributes: attributes.to_owned(), body, params });
    }

    fn pointers(&mut self) -> Vec<Pointer> {
        let own = [
            (Parameter::Status, "status", "__global", true),
            (Parameter::Workspace, "workspace", "__global", true),
            (
                Parameter::Output,
                "output",
                "__global",
                self.prints || crate::gpu::posts_results(self),
            ),
            (Parameter::Local, "local_memory", "__local", self.uses_local_memory),
        ];
        let mut pointers = Vec::new();
        for (parameter, name, space, _) in own.into_iter().filter(|row| row.3) {
            let ty = format!("{space} ulong *");
            pointers.push(Pointer { parameter, name: name.to_owned(), ty, is_exclusive: false });
        }
        for (array, position) in self.kernel.input_arrays().collect::<Vec<_>>() {
            let is_written = self.written.contains(&array);
            let element = self.element_type(array);
            // `restrict` would let accesses move across a barrier.
            let is_shared = is_written && self.kernel.has_teams && self.uses_local_memory;
            pointers.push(Pointer {
                parameter: Parameter::Array(position),
                name: self.array_name(array),
                ty: format!("__global {}{element} *", if is_written { "" } else { "const " }),
                is_exclusive: !self.variant.overlapping && !is_shared,
            });
        }
        pointers
    }

    pub fn finish(mut self, geometry: Geometry) -> Program {
        let pointers = self.pointers();
        let mut setup = Vec::new();
        for pointer in &pointers {
            let start = match pointer.parameter {
                Parameter::Status => self.word(Word::Slot),
                Parameter::Array(position) => self.word(Word::Offset(position)),
                _ => continue,
            };
            setup.push(format!("{} += {start};", pointer.name));
        }

        let options = self.kernel.options;
        let mut out = Writer::default();
        out.line(PREAMBLE);
        out.line(&format!(
            "#pragma OPENCL FP_CONTRACT {}\n",
            if options.contract { "ON" } else { "OFF" }
        ));
        out.line("typedef struct {");
        self.fields().iter().for_each(|field| out.line(field));
        for pointer in pointers.iter().filter(|pointer| self.travels_as_address(pointer)) {
            out.line(&format!("{} {}_address;", CType::of(Scalar::U64), pointer.name));
        }
        out.line("} Arguments;\n");
        out.append(&self.helpers.text);
        let has_indirect_words = self.has_indirect_words(&pointers);
        for entry in &self.entries {
            self.write_entry(&mut out, entry, &pointers, &setup.join("\n"));
        }

        let mut build_options = "-cl-std=CL1.2 -w".to_owned();
        if options.fastmath {
            build_options += " -cl-fast-relaxed-math";
        } else if self.target.has_exact_float32 {
            build_options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        if !self.target.has_float64 {
            build_options += " -cl-single-precision-constant";
        }
        let module = Module {
            source: out.lines.iter().flat_map(|(text, _)| [text, "\n"]).collect(),
            build_options,
            entries: self.entries.iter().map(|entry| entry.name.clone()).collect(),
            parameters: pointers.iter().map(|pointer| pointer.parameter).collect(),
            can_fail: self.can_fail,
            prints: self.prints,
            has_indirect_words,
        };
        Program {
            module: module.into(),
            lines: out.lines.iter().map(|(_, span)| *span).collect(),
            words: self.words.iter().map(|(word, _)| *word).collect(),
            params_read: self.entries.iter().map(|entry| entry.params).collect(),
            results: Results::of(&self.kernel),
            geometry,
        }
    }

    /// Whether the argument struct and the pointers would pass the device's limit on parameters.
    fn has_indirect_words(&self, pointers: &[Pointer]) -> bool {
        8 * (self.words.len() + pointers.len()) > self.target.parameter_bytes
    }

    fn travels_as_address(&self, pointer: &Pointer) -> bool {
        self.target.shares_memory && pointer.parameter != Parameter::Local
    }

    fn write_entry(&self, out: &mut Writer, entry: &Entry, pointers: &[Pointer], setup: &str) {
        let Entry { name, attributes, body, .. } = entry;
        let declare = |pointer: &Pointer| {
            let Pointer { ty, name, is_exclusive, .. } = pointer;
            format!(", {ty}{}{name}", if *is_exclusive { "restrict " } else { "" })
        };
        let all: String = pointers.iter().map(declare).collect();
        let (first, fetch) = match (self.has_indirect_words(pointers), self.target.shares_memory) {
            (false, _) => ("const Arguments args", ""),
            (true, false) => {
                ("__global const Arguments *restrict given", "\nconst Arguments args = *given;")
            }
            (true, true) => {
                ("ulong given", "\nconst Arguments args = *(__global const Arguments *)given;")
            }
        };
        let kernel = format!("__kernel {attributes} void {name}({first}");
        if self.target.shares_memory {
            // PoCL analyses a kernel function path by path, which a few dozen branches make endless.
            // It leaves other functions alone unless they ask for a work-item's ids.
            let linkage = if self.variant.schedule == Schedule::Cpu {
                "static __attribute__((noinline))"
            } else {
                "HELPER"
            };
            out.line(&format!("{linkage} void {name}body(const Arguments given{all}) {{"));
            // Intel's compiler reads a parameter's fields again in each trip of a loop, but not a copy's.
            out.line("const Arguments args = given;");
        } else {
            out.line(&format!("{kernel}{all}) {{{fetch}"));
        }
        out.line(setup);
        out.append(body);
        out.line("}\n");
        if self.target.shares_memory {
            let real = pointers.iter().filter(|pointer| !self.travels_as_address(pointer));
            let pass = |pointer: &Pointer| match self.travels_as_address(pointer) {
                true => format!(", ({})args.{}_address", pointer.ty, pointer.name),
                false => format!(", {}", pointer.name),
            };
            out.line(&format!("{kernel}{}) {{{fetch}", real.map(declare).collect::<String>()));
            out.line(&format!(
                "{name}body(args{});\n}}\n",
                pointers.iter().map(pass).collect::<String>()
            ));
        }
    }
}
