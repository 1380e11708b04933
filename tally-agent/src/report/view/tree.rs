//! The folded process tree.

use std::io::{self, Write};

use super::Format;
use super::fields::{self, fields};
use super::grid::{Column::*, write_grid};
use crate::report::fold::{Node, Tree};
use crate::report::text::shortened;
use crate::report::units::{duration, share};

const COMMAND_CHARS: usize = 60;

/// A node on the way down from the root.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    node: &'a Node<'a>,
    is_last: bool,
    /// The siblings that this step stands for instead.
    hidden: &'a [usize],
}

/// Writes each node with its `limit` costliest children.
pub fn write(out: &mut impl Write, format: Format, tree: &Tree, limit: usize) -> io::Result<()> {
    if let Format::Data(syntax) = format {
        let row = |path: &[Step], node: &Node| {
            fields![
                "path" => path.iter().map(|step| step.node.name).collect::<Vec<_>>(),
                "count" => node.count,
                "failed" => node.failed,
                "cpu_ns" => node.own_cpu_ns,
                "total_cpu_ns" => node.total_cpu_ns,
                "command" => node.command.filter(|_| !node.children.is_empty()),
            ]
        };
        let mut rows = Vec::new();
        walk(tree, limit, &mut |path, node| rows.extend(node.map(|node| row(path, node))));
        return fields::write(out, syntax, row(&[], tree.root()), rows.into_iter());
    }

    let whole = tree.root().total_cpu_ns;
    let mut rows = Vec::new();
    walk(tree, limit, &mut |path, node| {
        let (total_ns, own, failed, name) = match node {
            Some(node) => {
                (node.total_cpu_ns, duration(node.own_cpu_ns), node.failed.to_string(), title(node))
            }
            None => {
                let hidden = path.last().map_or(&[][..], |step| step.hidden);
                let total_ns = hidden.iter().map(|&index| tree.nodes[index].total_cpu_ns);
                let total_ns = total_ns.fold(0, u64::saturating_add);
                (total_ns, String::new(), String::new(), format!("({} more)", hidden.len()))
            }
        };
        rows.push([
            duration(total_ns),
            share(total_ns, whole),
            own,
            failed,
            branches(path) + &name,
        ]);
    });
    let columns = [Right("cpu"), Right("share"), Right("own"), Right("failed"), Left("tree")];
    write_grid(out, &columns, rows.iter())
}

/// Visits each node before its children, with the path that ends in it. `None` is for siblings
/// past `limit`.
pub fn walk<'a>(
    tree: &'a Tree,
    limit: usize,
    visit: &mut impl FnMut(&[Step<'a>], Option<&'a Node<'a>>),
) {
    fn descend<'a>(
        tree: &'a Tree,
        limit: usize,
        path: &mut Vec<Step<'a>>,
        visit: &mut impl FnMut(&[Step<'a>], Option<&'a Node<'a>>),
    ) {
        let parent = path.last().map_or(tree.root(), |step| step.node);
        let (shown, hidden) = parent.children.split_at(limit.min(parent.children.len()));
        for (place, &index) in shown.iter().enumerate() {
            let node = &tree.nodes[index];
            path.push(Step { node, is_last: place + 1 == parent.children.len(), hidden: &[] });
            visit(path, Some(node));
            descend(tree, limit, path, visit);
            path.pop();
        }
        if !hidden.is_empty() {
            path.push(Step { node: parent, is_last: true, hidden });
            visit(path, None);
            path.pop();
        }
    }
    descend(tree, limit, &mut Vec::new(), visit);
}

fn branches(path: &[Step]) -> String {
    let lines = path.iter().enumerate().skip(1).map(|(depth, step)| {
        match (depth + 1 == path.len(), step.is_last) {
            (true, true) => "└─ ",
            (true, false) => "├─ ",
            (false, true) => "   ",
            (false, false) => "│  ",
        }
    });
    lines.collect()
}

/// A parent's name seldom says which job it was (`sh`, `python3`), so its command follows.
fn title(node: &Node) -> String {
    let count = if node.count > 1 { format!(" ×{}", node.count) } else { String::new() };
    let command = node.command.filter(|&command| !node.children.is_empty() && command != node.name);
    let command = command.map(|command| format!("  ({})", shortened(command, COMMAND_CHARS)));
    format!("{}{count}{}", node.name, command.unwrap_or_default())
}
