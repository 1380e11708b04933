//! Where a process faults most, from a bounded tally of samples.

use crate::event::{FaultSite, Text};

const TRACKED: usize = 32;
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Sites(Vec<FaultSite>);

impl Sites {
    pub fn add(&mut self, mapping: &Text, faults: u64) {
        if let Some(site) = self.0.iter_mut().find(|site| site.mapping == *mapping) {
            site.faults += faults;
            return;
        }
        if self.0.len() == TRACKED {
            self.sort();
            self.0.pop();
        }
        self.0.push(FaultSite { mapping: mapping.clone(), faults });
    }

    /// A sample stands for a whole period of its CPU's faults, which can be more than a short
    /// process took. The estimates are scaled down to the kernel's count where they exceed it.
    pub fn top(mut self, all_faults: u64) -> Option<Vec<FaultSite>> {
        let estimated: u64 = self.0.iter().map(|site| site.faults).sum();
        self.sort();
        self.0.truncate(SHOWN);
        if estimated > all_faults {
            let scale = all_faults as f64 / estimated as f64;
            self.0.iter_mut().for_each(|site| site.faults = (site.faults as f64 * scale) as u64);
            self.0.retain(|site| site.faults > 0);
        }
        Some(self.0).filter(|sites| !sites.is_empty())
    }

    fn sort(&mut self) {
        self.0.sort_by_key(|site| std::cmp::Reverse(site.faults));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_heavy_site_wins_and_estimates_stay_within_the_true_count() {
        let mut sites = Sites::default();
        (0..100).for_each(|file| sites.add(&format!("/lib/{file}").into(), 10));
        (0..69).for_each(|_| sites.add(&"[anon]".into(), 10));
        let top = sites.top(500).unwrap();
        assert_eq!(top[0], FaultSite { mapping: "[anon]".into(), faults: 345 });
        assert_eq!(top.len(), SHOWN);
    }
}
