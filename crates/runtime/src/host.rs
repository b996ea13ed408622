//! What the runtime asks of the program that calls it.

use granum_codegen::status::Record;
use granum_ir::Kernel;

/// Methods are called on the calling thread, and may call back into the runtime.
pub trait Host {
    /// Whether to give up. A long wait asks every few tens of milliseconds, and a short one never.
    fn is_interrupted(&mut self) -> bool;

    /// Takes what the launch printed, before it returns or fails. `is_cut` means some was lost.
    fn print(&mut self, kernel: &Kernel, records: Vec<Record>, is_cut: bool);

    /// Takes a warning for the user. Each comes once in a process.
    fn warn(&mut self, message: &str);
}
