//! Every stage recurses along the nesting of the code, and the caller's thread may have a small
//! stack.

/// Room for the deepest code that the front end lets through. Only the part in use takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Does `work` in a thread with a large stack, while this one waits.
///
/// Where no such thread can be had, the caller's stack serves all but extreme code.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut work = Some(work);
    let mut run = || work.take().expect("a thread that did not start has not run")();
    let joined = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &mut run);
        thread.map(|thread| thread.join())
    });
    match joined {
        Ok(outcome) => outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}
