//! Chooses between two forms of a kernel that give the same bits, by timing them.
//!
//! Launches start with the compiler's choice. Now and then one tries the other form, and the faster
//! becomes the favourite. The interval between trials grows with what the last one lost.

/// The first launch meets cold caches, so it takes a second to know the favourite's time.
const FIRST_INTERVAL: u32 = 2;
const LONGEST_INTERVAL: u32 = 4096;
/// A trial of a launch with this many seconds waits longer, since a program makes few of those.
const LONG: f32 = 0.05;
const FIRST_INTERVAL_IF_LONG: u32 = 8;
/// The share of the favourite's time that a trial must beat, which is more than timings vary.
const MARGIN: f32 = 0.9;
/// Trials add about one part in this many to the time.
const PATIENCE: f32 = 32.0;

pub(super) struct Trials {
    /// Whether the favourite is not the compiler's choice.
    has_switched: bool,
    /// The threads of its last launches, and their seconds, newest first.
    threads: usize,
    recent: [f32; 2],
    /// Its launches since the last trial, and how many there must be before the next.
    launches: u32,
    interval: u32,
}

impl Default for Trials {
    fn default() -> Self {
        let recent = [f32::INFINITY; 2];
        Self { has_switched: false, threads: 0, recent, launches: 0, interval: FIRST_INTERVAL }
    }
}

impl Trials {
    /// Whether the next launch on this many threads should take the form that was not chosen.
    pub fn wants_alternative(&self, threads: usize) -> bool {
        let least = if self.best() > LONG { FIRST_INTERVAL_IF_LONG } else { 0 };
        let is_trial = self.launches >= self.interval.max(least) && threads == self.threads;
        self.has_switched != is_trial
    }

    pub fn record(&mut self, is_alternative: bool, seconds: f32, threads: usize) {
        if is_alternative == self.has_switched {
            let before = if threads == self.threads { self.recent[0] } else { f32::INFINITY };
            (self.threads, self.recent) = (threads, [seconds, before]);
            self.launches = self.launches.saturating_add(1);
        } else if seconds < MARGIN * self.best() {
            *self = Self { has_switched: is_alternative, ..Self::default() };
        } else {
            let repaid = (PATIENCE * (seconds / self.best() - 1.0)) as u32;
            self.interval = (2 * self.interval).max(repaid).min(LONGEST_INTERVAL);
            self.launches = 0;
        }
    }

    fn best(&self) -> f32 {
        self.recent[0].min(self.recent[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of some launches, given that of each form.
    fn mean(trials: &mut Trials, launches: usize, seconds: [f32; 2]) -> f32 {
        let launch = |_| {
            let is_alternative = trials.wants_alternative(4);
            trials.record(is_alternative, seconds[usize::from(is_alternative)], 4);
            seconds[usize::from(is_alternative)]
        };
        (0..launches).map(launch).sum::<f32>() / launches as f32
    }

    #[test]
    fn the_faster_form_soon_takes_nearly_all_launches() {
        for seconds in [[1e-3, 5e-3], [5e-3, 1e-3], [1.3e-3, 1e-3]] {
            assert!(mean(&mut Trials::default(), 1000, seconds) < 1.03e-3, "{seconds:?}");
        }
    }

    #[test]
    fn the_choice_follows_the_data() {
        let mut trials = Trials::default();
        mean(&mut trials, 100, [2e-3, 1e-3]);
        assert!(mean(&mut trials, 1000, [1e-3, 2e-3]) < 1.2e-3);
    }

    #[test]
    fn a_few_long_launches_make_no_trial() {
        assert_eq!(mean(&mut Trials::default(), 8, [1.0, 5.0]), 1.0);
    }
}
