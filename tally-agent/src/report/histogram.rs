//! Percentiles in bounded memory.

/// Up to this many values are kept as they are.
const EXACT_VALUES: usize = 512;
/// Each power of two is split into 2^6 buckets, whose middles are within 0.8% of their values.
const PRECISION_BITS: u32 = 6;

/// A distribution whose percentiles are exact up to 512 values, and within 0.8% beyond.
///
/// It takes 512 bytes for each doubling between its least and greatest value: 30 KiB at most.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The values themselves while they are few, then a count per bucket from `first_bucket` on.
    slots: Vec<u64>,
    first_bucket: usize,
    count: u64,
    min: u64,
    max: u64,
}

impl Histogram {
    pub fn record(&mut self, value: u64) {
        self.min = if self.count == 0 { value } else { self.min.min(value) };
        self.max = self.max.max(value);
        if self.count == EXACT_VALUES as u64 {
            self.first_bucket = bucket_of(self.min);
            std::mem::take(&mut self.slots).into_iter().for_each(|kept| self.count_in_bucket(kept));
        }
        self.count += 1;
        if self.is_exact() { self.slots.push(value) } else { self.count_in_bucket(value) }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The greatest value, exactly.
    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    /// The least value that `percent` percent of the values do not exceed.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let rank = (self.count * u64::from(percent)).div_ceil(100).max(1);
        if rank >= self.count {
            return self.max();
        }
        if self.is_exact() {
            return Some(*self.slots.clone().select_nth_unstable(rank as usize - 1).1);
        }
        let mut below = 0;
        let index = self.slots.iter().position(|count| {
            below += count;
            below >= rank
        })?;
        Some(middle_of(self.first_bucket + index).clamp(self.min, self.max))
    }

    fn is_exact(&self) -> bool {
        self.count <= EXACT_VALUES as u64
    }

    fn count_in_bucket(&mut self, value: u64) {
        let bucket = bucket_of(value);
        if bucket < self.first_bucket {
            self.slots.reserve_exact(self.first_bucket - bucket);
            self.slots.splice(..0, std::iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        }
        let index = bucket - self.first_bucket;
        if index >= self.slots.len() {
            self.slots.reserve_exact(index + 1 - self.slots.len());
            self.slots.resize(index + 1, 0);
        }
        self.slots[index] += 1;
    }
}

fn bucket_of(value: u64) -> usize {
    let dropped_bits = (value | 1).ilog2().saturating_sub(PRECISION_BITS);
    ((dropped_bits as usize) << PRECISION_BITS) + (value >> dropped_bits) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let dropped_bits = (bucket >> PRECISION_BITS).saturating_sub(1);
    let kept_bits = (bucket - (dropped_bits << PRECISION_BITS)) as u64;
    (kept_bits << dropped_bits) + (1 << dropped_bits) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_match_a_sorted_list() {
        let mut random = fastrand::Rng::with_seed(1);
        assert_eq!(Histogram::default().percentile(50), None);
        for count in [1, 2, 100, 512, 513, 20_000] {
            let mut values: Vec<_> =
                (0..count).map(|_| random.u64(..) >> random.u32(..64)).collect();
            let mut histogram = Histogram::default();
            values.iter().for_each(|&value| histogram.record(value));
            values.sort_unstable();
            for percent in 1..=100 {
                let exact = values[(count * percent as usize).div_ceil(100) - 1];
                let allowed = if count <= EXACT_VALUES { 0 } else { exact / 128 };
                let found = histogram.percentile(percent).unwrap();
                assert!(
                    found.abs_diff(exact) <= allowed,
                    "p{percent} of {count}: {found}, {exact}"
                );
            }
            assert!(histogram.slots.capacity() * 8 <= 30 << 10);
        }
    }
}
