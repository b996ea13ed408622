//! Forecasts how long a launch will take from the earlier launches of its module.
//!
//! Size alone says nothing, as 64 iterations can be heavy, and any argument can be a trip count.
//! So a launch is compared with earlier ones by the magnitudes of all its numbers, and assumed to
//! slow down with each that has grown. A forecast only affects speed, never results.
//!
//! The time of a brief launch on several threads may be all overhead. So it is tried on one thread
//! now and then, with exponential backoff while that is slower.

use std::ops::RangeInclusive;

use granum_launch::Launch;
use smallvec::SmallVec;

use super::trials::Trials;

const CAPACITY: usize = 16;
/// Launches whose numbers differ by less than this factor count as the same.
const SIMILAR: f32 = 1.25;
/// Roughly the seconds that it costs to involve more threads than one.
const FAN_OUT: f32 = 6e-6;
/// The most seconds that this overhead may reach. A shorter launch counts as brief.
const BRIEF: f32 = 100e-6;
const TRIAL_INTERVAL: RangeInclusive<u32> = 2..=1024;

pub(crate) struct Magnitudes(SmallVec<[f32; 24]>);

impl Magnitudes {
    pub fn of(launch: &dyn Launch) -> Self {
        let mut values = SmallVec::new();
        launch.sizes(&mut |value| {
            values.push(if value.is_finite() { value.abs().max(1.0) } else { f32::MAX })
        });
        Self(values)
    }

    fn pairs(&self, other: &Self) -> impl Iterator<Item = (f32, f32)> {
        self.0.iter().copied().zip(other.0.iter().copied())
    }

    fn is_like(&self, other: &Self) -> bool {
        self.pairs(other).all(|(first, second)| first.max(second) <= SIMILAR * first.min(second))
    }

    fn growth_since(&self, earlier: &Self) -> f32 {
        self.pairs(earlier).filter(|(now, then)| now > then).map(|(now, then)| now / then).product()
    }
}

struct Sample {
    magnitudes: Magnitudes,
    /// For one thread.
    seconds: f32,
    /// The best time of several threads, if it is brief.
    shared_seconds: Option<f32>,
    /// The brief shared launches since one thread last ran alone, and how many trigger a trial.
    shared_launches: u32,
    trial_interval: u32,
    forms: Trials,
}

pub(crate) struct Forecast {
    /// What one thread would need; infinite if nothing is known.
    pub seconds: f32,
    pub is_for_one_thread: bool,
}

impl Sample {
    fn is_quicker_alone(&self) -> bool {
        self.seconds < self.shared_seconds.unwrap_or(0.0).max(2.0 * FAN_OUT)
    }

    fn record_alone(&mut self, seconds: f32) {
        (self.seconds, self.shared_launches) = (seconds, 0);
        self.trial_interval = match self.is_quicker_alone() {
            true => *TRIAL_INTERVAL.start(),
            false => (2 * self.trial_interval).min(*TRIAL_INTERVAL.end()),
        };
    }

    fn record_shared(&mut self, seconds: f32, threads: f32) {
        let guess = ((seconds - FAN_OUT) * threads).max(seconds.min(FAN_OUT));
        self.seconds = self.seconds.max(guess).min(seconds * threads);
        if seconds < BRIEF {
            self.shared_launches += 1;
            self.shared_seconds = Some(seconds.min(self.shared_seconds.unwrap_or(BRIEF)));
        }
    }
}

/// The newest sample is last.
#[derive(Default)]
pub(crate) struct History(Vec<Sample>);

impl History {
    pub fn forecast(&self, launch: &Magnitudes) -> Forecast {
        if let Some(sample) = self.position(launch).map(|position| &self.0[position]) {
            let is_trial = sample.shared_launches >= sample.trial_interval;
            let is_for_one_thread = is_trial || sample.is_quicker_alone();
            return Forecast { seconds: sample.seconds, is_for_one_thread };
        }
        let scaled = |sample: &Sample| sample.seconds * launch.growth_since(&sample.magnitudes);
        let seconds = self.0.iter().map(scaled).fold(f32::INFINITY, f32::min);
        Forecast { seconds, is_for_one_thread: seconds < 2.0 * FAN_OUT }
    }

    /// Which of its forms a launch should take.
    pub fn form(&self, launch: &Magnitudes, forms: usize, threads: usize) -> usize {
        self.position(launch).map_or(0, |at| self.0[at].forms.next(forms, threads))
    }

    /// `form` is the one that it took, and how many it has.
    pub fn record(
        &mut self,
        launch: Magnitudes,
        seconds: f32,
        threads: usize,
        form: (usize, usize),
    ) {
        let position = self.position(&launch).unwrap_or_else(|| {
            if self.0.len() == CAPACITY {
                self.0.remove(0);
            }
            self.0.push(Sample {
                magnitudes: Magnitudes(SmallVec::new()),
                seconds: 0.0,
                shared_seconds: None,
                shared_launches: 0,
                trial_interval: *TRIAL_INTERVAL.start(),
                forms: Trials::new(0),
            });
            self.0.len() - 1
        });
        let sample = &mut self.0[position];
        sample.magnitudes = launch;
        sample.forms.record(form, seconds, threads);
        match threads {
            1 => sample.record_alone(seconds),
            _ => sample.record_shared(seconds, threads as f32),
        }
    }

    fn position(&self, launch: &Magnitudes) -> Option<usize> {
        self.0.iter().rposition(|sample| sample.magnitudes.is_like(launch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(size: f32, input: f32) -> Magnitudes {
        Magnitudes(SmallVec::from_slice(&[size, input]))
    }

    /// How many of 1000 launches one thread runs, given its time and that of sixteen threads.
    fn launches_alone(history: &mut History, alone: f32, shared: f32) -> usize {
        let run = |_: &usize| {
            let is_alone = history.forecast(&launch(64.0, 1.0)).is_for_one_thread;
            let (seconds, threads) = if is_alone { (alone, 1) } else { (shared, 16) };
            history.record(launch(64.0, 1.0), seconds, threads, (0, 1));
            is_alone
        };
        (0..1000).filter(run).count()
    }

    #[test]
    fn any_number_that_grows_may_be_a_trip_count() {
        let mut history = History::default();
        assert_eq!(history.forecast(&launch(64.0, 100.0)).seconds, f32::INFINITY);
        history.record(launch(64.0, 100.0), 1.0, 1, (0, 1));
        assert_eq!(history.forecast(&launch(64.0, 101.0)).seconds, 1.0);
        assert_eq!(history.forecast(&launch(8.0, 800.0)).seconds, 8.0);
        assert_eq!(history.forecast(&launch(128.0, 800.0)).seconds, 16.0);
    }

    #[test]
    fn one_thread_takes_over_where_it_is_quicker() {
        for alone in [1e-6, 20e-6] {
            let mut history = History::default();
            assert!(launches_alone(&mut history, alone, 30e-6) > 990);
            history.record(launch(64.0, 1.0), 5e-3, 1, (0, 1));
            assert!(launches_alone(&mut history, alone, 30e-6) > 990);
        }
    }

    #[test]
    fn trials_of_one_thread_are_rare_and_never_long() {
        assert!(launches_alone(&mut History::default(), 300e-6, 30e-6) < 10);
        assert_eq!(launches_alone(&mut History::default(), 16e-3, 1e-3), 0);
    }
}
