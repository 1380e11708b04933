use std::time::Duration;

use super::*;
use crate::source::ocaml::heap::program::Program;
use crate::source::ocaml::heap::roots;

impl Memory for Vec<u64> {
    fn slot(&mut self, address: u64) -> Option<&mut u64> {
        self.get_mut(address as usize / 8).filter(|_| address.is_multiple_of(8))
    }

    fn is_full(&self) -> bool {
        false
    }
}

/// The root is the first word.
const ROOT: Fields = Fields { address: 0, count: 1 };

fn walk(memory: &mut Vec<u64>, depth_limit: Option<u64>) -> Walk<'_, Vec<u64>> {
    Walk::new(memory, depth_limit, Instant::now() + Duration::from_secs(600), false)
}

/// Blocks by their tags and the indices of the blocks that their fields point to.
type Graph = Vec<(u8, Vec<Option<usize>>)>;

fn lay_out(graph: &Graph) -> Vec<u64> {
    let mut addresses = vec![16];
    for (_, fields) in graph {
        addresses.push(addresses.last().unwrap() + 8 * (1 + fields.len() as u64));
    }
    let mut memory = vec![addresses[0]];
    for (tag, fields) in graph {
        memory.push((fields.len() as u64) << 10 | 3 << 8 | u64::from(*tag));
        memory.extend(fields.iter().map(|field| field.map_or(1, |block| addresses[block])));
    }
    memory
}

/// Each block's depth when first met, by plain recursion.
fn depths(graph: &Graph, block: usize, depth: u64, limit: u64, met: &mut [Option<u64>]) {
    if met[block].is_none() && depth < limit {
        met[block] = Some(depth);
        let (tag, fields) = &graph[block];
        let inner = fields.iter().flatten().filter(|_| *tag < NO_SCAN_TAG);
        inner.for_each(|&inner| depths(graph, inner, depth + 1, limit, met));
    }
}

#[test]
fn shared_and_cyclic_blocks_count_once() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..500 {
        let blocks = random.usize(1..60);
        let block = |_| {
            let tag = [0, 0, 0, 5, 248, 252][random.usize(..6)];
            let fields = 0..random.usize(..6);
            (tag, fields.map(|_| random.bool().then(|| random.usize(..blocks))).collect())
        };
        let graph: Graph = (0..blocks).map(block).collect();
        let limit = random.bool().then(|| random.u64(1..8));
        let mut met = vec![None; blocks];
        depths(&graph, 0, 0, limit.unwrap_or(u64::MAX), &mut met);
        let counted = graph.iter().zip(&met).filter(|(_, depth)| depth.is_some());
        let tags = counted.map(|((tag, fields), _)| Tag::new(*tag, 1, fields.len() as i64));
        let expected = Sizes::new(tags, met.iter().flatten().copied().max().unwrap() as i64);

        let mut memory = lay_out(&graph);
        let mut walk = walk(&mut memory, limit);
        assert_eq!(walk.visit(ROOT), Ok(()));
        assert_eq!((walk.take_sizes(), walk.invalid_pointers), (expected, 0));
        assert!(limit.is_some() || !walk.depth_limit_reached);
    }
}

#[test]
fn a_block_that_a_collection_has_moved_is_noticed() {
    for header in [0, 0x100] {
        let mut memory = vec![16, header, 1];
        let mut walk = Walk { stop_at_invalid: true, ..walk(&mut memory, None) };
        assert_eq!(walk.visit(ROOT), Err(Halt::Invalid));
    }
}

#[test]
fn the_deadline_ends_a_walk() {
    let mut memory = lay_out(&(0..1000).map(|block| (0, vec![Some((block + 1) % 1000)])).collect());
    let mut walk = Walk { deadline: Instant::now(), ..walk(&mut memory, None) };
    assert_eq!(walk.visit(ROOT), Err(Halt::Deadline));
}

#[test]
fn any_memory_can_be_walked() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let word = |_| match random.u8(..8) {
            0 => random.u64(..),
            1 => u64::MAX << random.u32(..64),
            2 | 3 => random.u64(..8) << 10 | [0, 247, 249][random.usize(..3)],
            _ => 8 * random.u64(..64),
        };
        let mut memory: Vec<u64> = (0..64).map(word).collect();
        let mut walk = walk(&mut memory, None);
        assert_eq!(walk.visit(Fields { address: 0, count: u64::MAX }), Ok(()));
        assert!(walk.invalid_pointers > 0 && walk.take_sizes().header_words <= 64);
    }
}

#[test]
fn a_circular_list_of_roots_is_refused() {
    let mut memory = vec![0, 16, 0, 0, 16];
    let program = Program { c_root_lists: vec![8], ..Program::default() };
    assert!(roots::find(&mut memory, &program).is_err());
}
