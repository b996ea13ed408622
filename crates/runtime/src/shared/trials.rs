//! Chooses among forms of a kernel that give the same bits, by timing them.
//!
//! Launches start with form 0, which is the compiler's choice. Now and then a round of launches tries
//! each other form, and the fastest becomes the favourite. The interval between rounds grows with what
//! the last one lost.

/// The first launch meets cold caches, so it takes a second to know the favourite's time.
const FIRST_INTERVAL: u32 = 2;
const LONGEST_INTERVAL: u32 = 4096;
/// A trial of a launch with this many seconds waits longer, since a program makes few of those.
const LONG: f32 = 0.05;
const FIRST_INTERVAL_IF_LONG: u32 = 8;
/// The share of the favourite's time that a trial must beat. A wrong change by chance loses little.
const MARGIN: f32 = 0.96;
/// Trials add about one part in this many to the time.
const PATIENCE: f32 = 32.0;

pub(super) struct Trials {
    favourite: usize,
    /// The threads of its last launches, and their seconds, newest first.
    threads: usize,
    recent: [f32; 2],
    /// Its launches since the last round, and how many there must be before the next.
    launches: u32,
    interval: u32,
    /// Each form that the present round has tried, with its seconds.
    tried: Vec<(usize, f32)>,
}

impl Trials {
    pub fn new(favourite: usize) -> Self {
        let (recent, tried) = ([f32::INFINITY; 2], Vec::new());
        Self { favourite, threads: 0, recent, launches: 0, interval: FIRST_INTERVAL, tried }
    }

    /// Which of this many forms the next launch should take.
    pub fn next(&self, forms: usize, threads: usize) -> usize {
        let least = if self.best() > LONG { FIRST_INTERVAL_IF_LONG } else { 0 };
        let is_trial = self.launches >= self.interval.max(least) && threads == self.threads;
        (self.favourite + if is_trial { 1 + self.tried.len() } else { 0 }) % forms
    }

    pub fn record(&mut self, (form, forms): (usize, usize), seconds: f32, threads: usize) {
        if form == self.favourite {
            let before = if threads == self.threads { self.recent[0] } else { f32::INFINITY };
            (self.threads, self.recent) = (threads, [seconds, before]);
            self.launches = self.launches.saturating_add(1);
            return;
        }
        self.tried.push((form, seconds));
        if self.tried.len() + 1 >= forms {
            self.end_round();
        }
    }

    fn end_round(&mut self) {
        let (tried, best) = (std::mem::take(&mut self.tried), self.best());
        let fastest = tried.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some(&(form, _)) = fastest.filter(|it| it.1 < MARGIN * best) {
            *self = Self::new(form);
            return;
        }
        let lost: f32 = tried.iter().map(|&(_, seconds)| seconds / best - 1.0).sum();
        self.interval = (2 * self.interval).max((PATIENCE * lost) as u32).min(LONGEST_INTERVAL);
        self.launches = 0;
    }

    fn best(&self) -> f32 {
        self.recent[0].min(self.recent[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of some launches, given that of each form.
    fn mean(trials: &mut Trials, launches: usize, seconds: &[f32]) -> f32 {
        let launch = |_| {
            let form = trials.next(seconds.len(), 4);
            trials.record((form, seconds.len()), seconds[form], 4);
            seconds[form]
        };
        (0..launches).map(launch).sum::<f32>() / launches as f32
    }

    #[test]
    fn the_fastest_form_soon_takes_nearly_all_launches() {
        for seconds in [&[1e-3][..], &[1e-3, 5e-3], &[1.3e-3, 1e-3], &[3e-3, 2e-3, 1e-3]] {
            assert!(mean(&mut Trials::new(0), 1000, seconds) < 1.03e-3, "{seconds:?}");
        }
    }

    #[test]
    fn the_choice_follows_the_data() {
        let mut trials = Trials::new(0);
        mean(&mut trials, 100, &[2e-3, 1e-3]);
        assert!(mean(&mut trials, 1000, &[1e-3, 2e-3]) < 1.2e-3);
    }

    #[test]
    fn a_few_long_launches_make_no_trial() {
        assert_eq!(mean(&mut Trials::new(0), 8, &[1.0, 5.0]), 1.0);
    }
}
