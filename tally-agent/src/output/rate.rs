//! A token bucket that holds one second's worth of records.

use std::time::Instant;

pub struct RateLimit {
    per_second: f64,
    tokens: f64,
    refilled: Instant,
}

impl RateLimit {
    pub fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), tokens: per_second.into(), refilled: Instant::now() }
    }

    pub fn refill(&mut self, now: Instant) {
        let earned = (now - self.refilled).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + earned).min(self.per_second);
        self.refilled = now;
    }

    pub fn admit(&mut self) -> bool {
        let admitted = self.tokens >= 1.0;
        self.tokens -= f64::from(admitted);
        admitted
    }
}
