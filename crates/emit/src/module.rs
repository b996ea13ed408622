//! Puts a module together: preamble, argument struct, tables, library and kernel functions.

use granum_ir::low::{AddressSpace, Buffer, Function, Module, Type, Var};
use granum_ir::{Const, Span};
use granum_launch::Target;

use crate::printer::Printer;
use crate::types::{self, literal};
use crate::writer::Writer;

pub struct Source {
    pub text: String,
    /// The Python behind each line of the text.
    pub lines: Vec<Option<Span>>,
    pub build_options: String,
    /// The name of each function.
    pub entries: Vec<String>,
    /// Whether the arguments are too many to pass by value.
    pub has_indirect_words: bool,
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

pub fn emit(module: &Module, target: &Target) -> Source {
    let mut printer = Printer::new(module, target);
    // Arrays claim their names first, so that they keep the plainest ones.
    module.buffers.iter().for_each(|buffer| _ = printer.declare(buffer.var));
    let mut out = Writer::default();
    out.line(PREAMBLE);
    let contraction = if module.options.contract { "ON" } else { "OFF" };
    out.line(&format!("#pragma OPENCL FP_CONTRACT {contraction}\n"));
    printer.argument_struct(&mut out);
    module.tables.iter().for_each(|(var, values)| printer.table(*var, values, &mut out));
    let entries = module.functions.iter().map(|function| printer.function(function)).collect();
    out.append(&printer.library.text);
    out.append(&printer.out);
    Source {
        text: out.lines.iter().flat_map(|(text, _)| [text, "\n"]).collect(),
        lines: out.lines.iter().map(|(_, span)| *span).collect(),
        build_options: build_options(module, target),
        entries,
        has_indirect_words: printer.has_indirect_words(),
    }
}

fn build_options(module: &Module, target: &Target) -> String {
    let mut options = "-cl-std=CL1.2 -w".to_owned();
    if module.options.fastmath {
        options += " -cl-fast-relaxed-math";
    } else if target.has_exact_float32 {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    if !target.has_float64 {
        options += " -cl-single-precision-constant";
    }
    options
}

impl Printer<'_> {
    /// The arguments travel as one struct of 8-byte words, because a driver call for each would
    /// cost more than a small kernel does. Devices are little-endian, so a narrow value starts its
    /// word.
    fn argument_struct(&mut self, out: &mut Writer) {
        out.line("typedef struct {");
        for &var in &self.module.arguments {
            let (ty, name) = (types::name(var.ty), self.declare(var));
            out.line(&match 8 / var.ty.bytes() - 1 {
                0 => format!("{ty} {name};"),
                spare => format!("{ty} {name}, {name}padding[{spare}];"),
            });
        }
        for buffer in self.module.buffers.iter().filter(|it| self.travels_as_address(it)) {
            out.line(&format!("ulong {}_address;", self.names.get(buffer.var.id)));
        }
        out.line("} Arguments;\n");
    }

    /// NVRTC has no constant expression for NaN or an infinity, so a table that holds one is
    /// written as bits.
    fn table(&mut self, var: Var, values: &[Const], out: &mut Writer) {
        let (element, name) = (var.ty.pointee(), self.declare(var));
        let define = |ty: Type, name: &str, text: &dyn Fn(Const) -> String| {
            let list = values.iter().map(|&value| text(value)).collect::<Vec<_>>().join(", ");
            format!("__constant {} {name}[] = {{{list}}};", types::name(ty))
        };
        if values.iter().all(|value| value.as_f64().is_finite()) {
            return out.line(&define(element, &name, &literal));
        }
        let bits = format!("{name}bits");
        out.line(&define(element.unsigned(), &bits, &|value| format!("{:#x}", value.bits())));
        out.line(&format!("#define {name} (({}){bits})", self.type_name(var.ty)));
    }

    /// Whether the argument struct and the buffers would pass the device's limit on parameters.
    fn has_indirect_words(&self) -> bool {
        8 * (self.module.arguments.len() + self.module.buffers.len()) > self.target.parameter_bytes
    }

    /// Where kernels run on this process's own threads, a buffer is just an address in the struct.
    fn travels_as_address(&self, buffer: &Buffer) -> bool {
        self.target.shares_memory && buffer.var.ty.space != Some(AddressSpace::Local)
    }

    fn buffer_type(&mut self, buffer: &Buffer) -> String {
        let space = buffer.var.ty.space.map_or("", types::qualifier);
        let constness = if buffer.is_written { "" } else { "const " };
        format!("{space} {constness}{} *", self.element_name(buffer.var.ty))
    }

    fn parameter(&mut self, buffer: &Buffer) -> String {
        let exclusivity = if buffer.is_exclusive { "restrict " } else { "" };
        format!(", {}{exclusivity}{}", self.buffer_type(buffer), self.names.get(buffer.var.id))
    }

    /// Prints a kernel function, and gives its name.
    fn function(&mut self, function: &Function) -> String {
        let (buffers, has_workers) = (&self.module.buffers, self.module.options.has_workers);
        let name = format!("{}_{}_", crate::names::stem(&self.module.name), function.role);
        let all: String = buffers.iter().map(|buffer| self.parameter(buffer)).collect();
        let (first, fetch) = match (self.has_indirect_words(), self.target.shares_memory) {
            (false, _) => ("const Arguments args", ""),
            (true, false) => {
                ("__global const Arguments *restrict given", "\nconst Arguments args = *given;")
            }
            (true, true) => {
                ("ulong given", "\nconst Arguments args = *(__global const Arguments *)given;")
            }
        };
        // The hint keeps Intel's runtime from also compiling a version vectorised across
        // work-items.
        let hint = if has_workers { ", vec_type_hint(float4)" } else { "" };
        let size = function.group_size;
        let kernel = format!(
            "__kernel __attribute__((reqd_work_group_size({size}, 1, 1){hint})) void {name}({first}"
        );
        if !self.target.shares_memory {
            self.body(&format!("{kernel}{all}) {{{fetch}"), function);
            return name;
        }

        // PoCL analyses a kernel function path by path, which a few dozen branches make endless.
        // It leaves other functions alone unless they ask for a work-item's ids.
        let linkage = if has_workers { "static __attribute__((noinline))" } else { "HELPER" };
        // Intel's compiler reads a parameter's fields again in each trip of a loop, but not a
        // copy's.
        let heading = format!(
            "{linkage} void {name}body(const Arguments given{all}) {{\nconst Arguments args = given;"
        );
        self.body(&heading, function);
        let (mut parameters, mut passed) = (String::new(), String::new());
        for buffer in buffers {
            let own = self.names.get(buffer.var.id).to_owned();
            if self.travels_as_address(buffer) {
                passed += &format!(", ({})args.{own}_address", self.buffer_type(buffer));
            } else {
                parameters += &self.parameter(buffer);
                passed += &format!(", {own}");
            }
        }
        self.out.line(&format!("{kernel}{parameters}) {{{fetch}\n{name}body(args{passed});\n}}\n"));
        name
    }

    fn body(&mut self, heading: &str, function: &Function) {
        self.out.line(heading);
        self.find_assigned(&function.body);
        self.block(&function.body);
        self.out.line("}\n");
    }
}
