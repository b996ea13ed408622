//! The OpenCL back end: any device with a driver for OpenCL 1.2.
//!
//! Drivers are loaded one by one and called through their own function tables, with no ICD loader
//! between. A loader would load every driver at once, the broken and the slow among them; it would
//! miss one that pip installed; and some GPU hosts have none.
//!
//! `search` lists libraries, `probe` tries each in a child process before `library` loads it here,
//! and `drivers` stops at the first one that serves. `backend` is the device in use.

mod api;
mod backend;
mod device;
mod drivers;
mod handles;
mod library;
mod pocl;
mod probe;
mod queue;
mod report;
mod search;
mod signals;
mod symbols;
mod trial;

pub(crate) use drivers::Drivers;
pub use probe::{PROBE_COMMAND, serve_probe};
pub(crate) use report::{examine, install_advice};
pub(crate) use search::is_simulated;
