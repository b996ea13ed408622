//! Which of a site's outer numbers have changed between translations.
//!
//! One that has always had the same value is compiled in. One that has changed becomes an input,
//! so that its next value needs no new translation.

use granum_ir::Const;
use rustc_hash::FxHashMap;

/// What has been seen of a site's outer numbers, by route.
#[derive(Clone, Default)]
pub struct History(FxHashMap<String, Seen>);

#[derive(Clone, Copy)]
enum Seen {
    Always(Const),
    Changing,
    /// Its value shapes the kernel, so each value needs a translation of its own.
    Pinned,
}

impl History {
    /// Notes a number's value, and says whether it may be compiled in.
    pub fn is_steady(&mut self, route: &str, value: Const) -> bool {
        let seen = self.0.entry(route.to_owned()).or_insert(Seen::Always(value));
        if matches!(*seen, Seen::Always(before) if before != value) {
            *seen = Seen::Changing;
        }
        !matches!(seen, Seen::Changing)
    }

    pub fn pin(&mut self, route: &str) {
        self.0.insert(route.to_owned(), Seen::Pinned);
    }
}
