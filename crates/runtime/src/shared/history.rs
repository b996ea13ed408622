//! Forecasts how long a launch will take from the earlier launches of its program.
//!
//! Size alone says nothing, as 64 iterations can be heavy, and any argument can be a trip count.
//! So a launch is compared with earlier ones by the magnitudes of all its numbers, and assumed to
//! slow down with each that has grown. A forecast only affects speed, never results.

use granum_ir::Launch;
use smallvec::SmallVec;

const CAPACITY: usize = 8;
/// Launches whose numbers differ by less than this factor count as the same.
const SIMILAR: f32 = 1.25;
/// For how many launches a lone thread's time outweighs lower guesses from several threads.
const TRUSTED_FOR: u8 = 64;

pub(crate) struct Magnitudes(SmallVec<[f32; 24]>);

impl Magnitudes {
    pub fn of(launch: &Launch) -> Self {
        let mut values = SmallVec::new();
        let mut push = |value: f32| {
            values.push(if value.is_finite() { value.abs().max(1.0) } else { f32::MAX })
        };
        push(launch.space.size() as f32);
        launch.inputs.iter().for_each(|input| push(input.as_f64() as f32));
        launch
            .arrays
            .iter()
            .flat_map(|array| &array.extents)
            .for_each(|&extent| push(extent as f32));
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
    seconds: f32,
    trust: u8,
}

/// The newest sample is last.
#[derive(Default)]
pub(crate) struct History(Vec<Sample>);

impl History {
    /// The seconds that one thread would need; infinite if nothing is known.
    pub fn forecast(&self, launch: &Magnitudes) -> f32 {
        let scaled = |sample: &Sample| sample.seconds * launch.growth_since(&sample.magnitudes);
        match self.position(launch) {
            Some(position) => self.0[position].seconds,
            None => self.0.iter().map(scaled).fold(f32::INFINITY, f32::min),
        }
    }

    /// `seconds` is one thread's time: measured if `was_alone`, and otherwise a guess.
    pub fn record(&mut self, launch: Magnitudes, seconds: f32, was_alone: bool) {
        let trust = if was_alone { TRUSTED_FOR } else { 0 };
        let mut sample = Sample { magnitudes: launch, seconds, trust };
        let Some(position) = self.position(&sample.magnitudes) else {
            if self.0.len() == CAPACITY {
                self.0.remove(0);
            }
            return self.0.push(sample);
        };
        let earlier = &mut self.0[position];
        if !was_alone && earlier.trust > 0 {
            (sample.seconds, sample.trust) = (seconds.max(earlier.seconds), earlier.trust - 1);
        }
        *earlier = sample;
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

    #[test]
    fn any_number_that_grows_may_be_a_trip_count() {
        let mut history = History::default();
        assert_eq!(history.forecast(&launch(64.0, 100.0)), f32::INFINITY);
        history.record(launch(64.0, 100.0), 1.0, true);
        assert_eq!(history.forecast(&launch(64.0, 101.0)), 1.0);
        assert_eq!(history.forecast(&launch(8.0, 800.0)), 8.0);
        assert_eq!(history.forecast(&launch(128.0, 800.0)), 16.0);
    }

    #[test]
    fn a_measurement_outlasts_guesses_for_a_while() {
        let mut history = History::default();
        history.record(launch(64.0, 1.0), 4.0, true);
        for _ in 0..=TRUSTED_FOR {
            assert_eq!(history.forecast(&launch(64.0, 1.0)), 4.0);
            history.record(launch(64.0, 1.0), 1.0, false);
        }
        assert_eq!(history.forecast(&launch(64.0, 1.0)), 1.0);
    }
}
