//! Who started what, with siblings of one name folded together.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Process, Processes};

/// Deeper descendants are summed into one node, so that a fork chain cannot outgrow a view.
const MAX_DEPTH: usize = 128;

/// The processes that have one name and the same names above them.
#[derive(Default)]
pub struct Node<'a> {
    pub name: &'a str,
    pub count: u64,
    pub failed: u64,
    pub own_cpu_ns: u64,
    /// With all descendants.
    pub total_cpu_ns: u64,
    /// Of the process whose descendants cost most.
    pub command: Option<&'a str>,
    /// Places in [`Tree::nodes`], the costliest first.
    pub children: Vec<usize>,
    parent: usize,
    depth: usize,
    command_cpu_ns: u64,
}

/// The selected processes and their ancestors.
pub struct Tree<'a> {
    /// The root, which has no name, and then each node after its parent.
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Tree<'a> {
    pub fn new(processes: &'a Processes) -> Self {
        let list = processes.list();
        let lineage = lineage(processes);
        let mut hosts = lineage.iter().map(|&(index, _)| &list[index].host);
        let first_host = hosts.next();
        let has_hosts = hosts.any(|host| Some(host) != first_host);

        let mut tree = Self { nodes: vec![Node::default()] };
        let mut places = HashMap::default();
        let mut node_of = vec![0; list.len()];
        for &(index, parent) in &lineage {
            let process = &list[index];
            let above = match parent {
                Some(parent) => node_of[parent],
                None if has_hosts => tree.child(&mut places, 0, &process.host),
                None => 0,
            };
            node_of[index] = tree.child(&mut places, above, &process.comm);
        }

        let mut cpu_below = vec![0u64; list.len()];
        for &(index, parent) in lineage.iter().rev() {
            let cpu_ns = cpu_below[index].saturating_add(list[index].cpu_ns);
            tree.nodes[node_of[index]].add(&list[index], cpu_ns);
            if let Some(parent) = parent {
                cpu_below[parent] = cpu_below[parent].saturating_add(cpu_ns);
            }
        }
        tree.sum_and_sort();
        tree
    }

    pub fn root(&self) -> &Node<'a> {
        &self.nodes[0]
    }

    fn child(
        &mut self,
        places: &mut HashMap<(usize, &'a str), usize>,
        parent: usize,
        name: &'a str,
    ) -> usize {
        let depth = self.nodes[parent].depth + 1;
        if depth > MAX_DEPTH {
            return parent;
        }
        let name = if depth == MAX_DEPTH { "(deeper)" } else { name };
        *places.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { name, parent, depth, ..Node::default() });
            self.nodes.len() - 1
        })
    }

    fn sum_and_sort(&mut self) {
        let nodes = &mut self.nodes;
        for index in (0..nodes.len()).rev() {
            let mut children = std::mem::take(&mut nodes[index].children);
            children.sort_by_key(|&child| (Reverse(nodes[child].total_cpu_ns), nodes[child].name));
            let below = children.iter().map(|&child| nodes[child].total_cpu_ns);
            let total_cpu_ns = below.fold(nodes[index].own_cpu_ns, u64::saturating_add);
            (nodes[index].children, nodes[index].total_cpu_ns) = (children, total_cpu_ns);
            if index > 0 {
                let parent = nodes[index].parent;
                nodes[parent].children.push(index);
            }
        }
    }
}

impl<'a> Node<'a> {
    fn add(&mut self, process: &'a Process, cpu_with_descendants_ns: u64) {
        self.count = self.count.saturating_add(process.sum_of.unwrap_or(1));
        self.failed = self.failed.saturating_add(process.failed);
        self.own_cpu_ns = self.own_cpu_ns.saturating_add(process.cpu_ns);
        if let Some(details) = &process.details
            && cpu_with_descendants_ns >= self.command_cpu_ns
        {
            (self.command, self.command_cpu_ns) =
                (Some(&*details.command), cpu_with_descendants_ns);
        }
    }
}

/// The selected processes and their ancestors, each after its parent and paired with it.
fn lineage(processes: &Processes) -> Vec<(usize, Option<usize>)> {
    let list = processes.list();
    let mut is_placed = vec![false; list.len()];
    let (mut lineage, mut chain) = (Vec::new(), Vec::new());
    for index in (0..list.len()).filter(|&index| list[index].selected) {
        let mut above = Some(index);
        while let Some(index) = above.filter(|&index| !is_placed[index]) {
            is_placed[index] = true;
            chain.push(index);
            above = list[index].parent.map(|parent| parent as usize);
        }
        // A damaged file can make a process its own ancestor.
        let mut parent = above.filter(|index| !chain.contains(index));
        for index in chain.drain(..).rev() {
            lineage.push((index, parent.replace(index)));
        }
    }
    lineage
}
