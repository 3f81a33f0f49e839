//! Corrects the compiler's estimates of a program's times by what its batches really took.

use std::time::Duration;

use parking_lot::Mutex;

/// A batch teaches nothing if it was predicted to take less than this and did: its time is mostly fixed costs.
const INFORMATIVE: Duration = Duration::from_millis(2);
/// What is left of a slowdown after a batch that was much faster. It falls in steps, because the slow kernel of a
/// program may be in only some of its batches.
const DECAY: f64 = 0.5;
/// No prediction is longer, so that predictions can be added up.
const LONGEST: Duration = Duration::from_secs(3600);

/// How many times longer than estimated one program's kernels take on this device.
///
/// It is never below 1: longer batches gain nothing, and one that is misjudged may be killed.
pub struct Pace(Mutex<f64>);

impl Pace {
    pub fn new(slowdown: f64) -> Pace {
        Pace(Mutex::new(slowdown.max(1.0)))
    }

    /// The time that work with this estimate is likely to take.
    pub fn predict(&self, estimate: Duration) -> Duration {
        let seconds = estimate.as_secs_f64() * *self.0.lock();
        Duration::from_secs_f64(seconds.min(LONGEST.as_secs_f64()))
    }

    /// Takes note of a finished batch, whose estimate is not zero.
    pub fn learn(&self, estimate: Duration, measured: Duration) {
        if measured.max(self.predict(estimate)) >= INFORMATIVE {
            let mut slowdown = self.0.lock();
            *slowdown = measured.div_duration_f64(estimate).max(*slowdown * DECAY).max(1.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_rises_at_once_and_falls_in_steps_to_the_estimate() {
        let (pace, second) = (Pace::new(1.0), Duration::from_secs(1));
        pace.learn(Duration::from_micros(1), Duration::from_micros(100));
        assert_eq!(pace.predict(second), second);
        pace.learn(second, 8 * second);
        for expected in [8, 4, 2, 1, 1] {
            assert_eq!(pace.predict(second), expected * second);
            pace.learn(second, second / 10);
        }
    }
}
