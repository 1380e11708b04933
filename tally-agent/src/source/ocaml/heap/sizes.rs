//! The result of a walk. Sizes are signed, since the same types say what changed between two.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::event::Text;

const WORD_BYTES: i64 = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heap {
    #[serde(default)]
    pub pid: i32,
    /// The one module that was walked, if not all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    #[serde(flatten)]
    pub sizes: Sizes,
    /// Largest first. A shared block is charged to the first module that reaches it.
    pub modules: Vec<Module>,
    /// How long the process was paused, over all attempts.
    #[serde(default)]
    pub pause_ns: u64,
    #[serde(default)]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub depth_limit_reached: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_reason: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub name: Text,
    #[serde(flatten)]
    pub sizes: Sizes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    pub data_words: i64,
    /// One per block.
    pub header_words: i64,
    /// The greatest depth at which a block was first met. A root's value is at 0.
    pub depth: i64,
    pub data_bytes: i64,
    /// With headers.
    pub total_bytes: i64,
    pub tags: Vec<Tag>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub tag: u8,
    pub name: Text,
    pub count: i64,
    /// Without headers.
    pub words: i64,
}

impl Heap {
    pub(super) fn of(modules: Vec<Module>) -> Self {
        let tags = modules.iter().flat_map(|module| module.sizes.tags.iter().cloned());
        let depth = modules.iter().map(|module| module.sizes.depth).max().unwrap_or(0);
        Self { sizes: Sizes::new(tags, depth), modules: largest_first(modules), ..Self::default() }
    }

    /// What grew or shrank since `earlier`: in total, and in each module that changed.
    pub fn growth_since(&self, earlier: &Self) -> (Sizes, Vec<Module>) {
        let nothing = Sizes::default();
        let mut pairs = BTreeMap::new();
        for (side, heap) in [self, earlier].into_iter().enumerate() {
            for module in &heap.modules {
                pairs.entry(&module.name).or_insert([&nothing; 2])[side] = &module.sizes;
            }
        }
        let modules = pairs
            .into_iter()
            .map(|(name, [now, then])| Module { name: name.clone(), sizes: now.minus(then) })
            .filter(|module| !module.sizes.tags.is_empty());
        (self.sizes.minus(&earlier.sizes), largest_first(modules.collect()))
    }
}

fn largest_first(mut modules: Vec<Module>) -> Vec<Module> {
    modules.sort_by_key(|module| std::cmp::Reverse(module.sizes.total_bytes));
    modules
}

impl Sizes {
    /// Sums `parts`, among which a tag may recur.
    pub(super) fn new(parts: impl Iterator<Item = Tag>, depth: i64) -> Self {
        let mut sums = [(0i64, 0i64); 256];
        for part in parts {
            let (count, words) = &mut sums[usize::from(part.tag)];
            (*count, *words) = (count.saturating_add(part.count), words.saturating_add(part.words));
        }
        let used = (0..=u8::MAX).zip(sums).filter(|&(_, sum)| sum != (0, 0));
        let tags: Vec<_> = used.map(|(tag, (count, words))| Tag::new(tag, count, words)).collect();
        let data_words = tags.iter().map(|tag| tag.words).fold(0, i64::saturating_add);
        let header_words = tags.iter().map(|tag| tag.count).fold(0, i64::saturating_add);
        let data_bytes = data_words.saturating_mul(WORD_BYTES);
        let total_bytes = data_words.saturating_add(header_words).saturating_mul(WORD_BYTES);
        Self { data_words, header_words, depth, data_bytes, total_bytes, tags }
    }

    fn minus(&self, other: &Self) -> Self {
        let negate =
            |it: &Tag| Tag::new(it.tag, it.count.saturating_neg(), it.words.saturating_neg());
        let parts = self.tags.iter().cloned().chain(other.tags.iter().map(negate));
        Self::new(parts, self.depth.saturating_sub(other.depth))
    }
}

impl Tag {
    pub(super) fn new(tag: u8, count: i64, words: i64) -> Self {
        let name = match tag {
            0..=243 => "block",
            244 => "forcing",
            245 => "continuation",
            246 => "lazy",
            247 => "closure",
            248 => "object",
            249 => "infix",
            250 => "forward",
            251 => "abstract",
            252 => "string",
            253 => "float",
            254 => "float_array",
            255 => "custom",
        };
        Self { tag, name: Text::new_static(name), count, words }
    }
}
