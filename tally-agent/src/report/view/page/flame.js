
// The process tree from the top down, each node as wide as the CPU time of all under it.
const flame = (() => {
  const canvas = $("#flame");
  const ROW_HEIGHT = 19;
  const root = { name: null, depth: 0, start: 0, own: 0, total: 0, filled: 0 };
  const rows = [[root]];
  const path = [root];
  for (const [level, name, count, own, total] of data.flame) {
    const parent = path[level];
    const node = { name, depth: level + 1, start: parent.start + parent.filled, own, total, count, filled: 0 };
    parent.filled += total;
    path[node.depth] = node;
    if (total > 0) (rows[node.depth] ??= []).push(node);
  }
  root.total = root.filled;

  let [focus, width] = [root, 1];
  const xOf = (cpu) => ((cpu - focus.start) / (focus.total || 1)) * width;
  const titleOf = (node) => (node === root ? "all" : data.strings[node.name] + (node.count > 1 ? ` ×${node.count}` : ""));
  const sidesOf = (node) => [Math.max(xOf(node.start), 0), Math.min(xOf(node.start + node.total), width)];

  function draw() {
    width = $("#scroller").offsetWidth;
    const isVisible = (node) => sidesOf(node)[1] - sidesOf(node)[0] >= 0.5;
    const visible = rows.map((row) => row.filter(isVisible)).filter((row) => row.length);
    const context = prepare(canvas, width, visible.length * ROW_HEIGHT);
    const [text, line] = ["text", "line"].map(theme);
    for (const node of visible.flat()) {
      const [[left, right], y] = [sidesOf(node), node.depth * ROW_HEIGHT];
      const isFaded = node === root || node.depth < focus.depth || (matching && !matching[node.name]);
      context.fillStyle = isFaded ? line : colourOf(data.strings[node.name]);
      context.fillRect(left, y, Math.max(right - left - 1, 0.5), ROW_HEIGHT - 1);
      const title = `${titleOf(node)}  ${duration(node.total)}`;
      label(context, title, left, y + ROW_HEIGHT / 2, right - left, isFaded ? text : "#111");
    }
  }

  function nodeAt({ offsetX, offsetY }) {
    const row = rows[Math.floor(offsetY / ROW_HEIGHT)] ?? [];
    const node = row[bisect(row.length, (index) => xOf(row[index].start + row[index].total) > offsetX)];
    return node && xOf(node.start) <= offsetX ? node : null;
  }

  canvas.addEventListener("click", (event) => {
    focus = nodeAt(event) ?? focus;
    draw();
  });
  onHover(canvas, (event) => {
    const node = nodeAt(event);
    return node && {
      title: titleOf(node),
      figures: {
        CPU: duration(node.total), share: `${((100 * node.total) / root.total).toFixed(1)}%`,
        own: node === root ? null : duration(node.own),
      },
    };
  });

  return { draw };
})();
