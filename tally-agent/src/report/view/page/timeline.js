
// The graph of CPUs and the lanes of bars under it, which share one range of time.
const timeline = (() => {
  const [graph, canvas, scroller] = [$("#cpus"), $("#lanes"), $("#scroller")];
  const [GRAPH_HEIGHT, AXIS_HEIGHT, MIN_SPAN] = [104, 18, 10_000];
  const laneHeight = data.lanes > 200 ? 8 : 18;
  const lanes = Array.from({ length: data.lanes }, () => []);
  for (const bar of data.bars) lanes[bar[BAR.lane]].push(bar);
  $("#extent").style.height = `${data.lanes * laneHeight}px`;

  const cpuBefore = new Float64Array(data.cpus.length + 1);
  data.cpus.forEach((cpus, step) => (cpuBefore[step + 1] = cpuBefore[step] + cpus * data.step));

  let [from, span, width] = [0, data.length, 1];
  let selection = null;
  const xOf = (time) => ((time - from) / span) * width;
  const timeAt = (x) => from + (x / width) * span;
  const endOf = (bar) => bar[BAR.start] + bar[BAR.length];
  const isMatch = (bar) => matching[bar[BAR.name]] || matching[bar[BAR.command]];

  function cpusAt(x) {
    const upTo = (time) => {
      const step = Math.max(0, Math.min(Math.floor(time / data.step), data.cpus.length - 1));
      return cpuBefore[step] + data.cpus[step] * (time - step * data.step);
    };
    return (upTo(timeAt(x + 1)) - upTo(timeAt(x))) / (span / width);
  }

  // Round times, about 100 pixels apart.
  function ticks() {
    const seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
    const fractions = [1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8].flatMap((power) => [power, 2 * power, 5 * power]);
    const wanted = (100 * span) / width;
    const step = [...fractions, ...seconds.map((count) => count * 1e9)].find((step) => step >= wanted)
      ?? Math.ceil(wanted / 86400e9) * 86400e9;
    const decimals = Math.max(0, 9 - Math.floor(Math.log10(step)));
    const text = (time) => {
      const [hours, minutes] = [Math.floor(time / 3600e9), Math.floor(time / 60e9) % 60];
      const rest = time % 60e9 || !time ? `${((time % 60e9) / 1e9).toFixed(decimals)}s` : "";
      return (hours ? `${hours}h` : "") + (minutes ? `${minutes}m` : "") + rest;
    };
    const first = Math.ceil(from / step);
    const times = Array.from({ length: Math.floor((from + span) / step) - first + 1 }, (_, n) => (first + n) * step);
    return times.map((time) => [Math.round(xOf(time)), text(time)]);
  }

  function drawGraph(marks) {
    const context = prepare(graph, width, GRAPH_HEIGHT);
    const levels = Array.from({ length: width }, (_, x) => cpusAt(x));
    const most = Math.max(...levels);
    const top = [0.02, 0.1, 0.2, 0.5].find((cpus) => cpus >= most) ?? Math.ceil(most);
    const yOf = (cpus) => GRAPH_HEIGHT - (cpus / top) * (GRAPH_HEIGHT - AXIS_HEIGHT);
    const rule = top <= 4 && top >= 1 ? 1 : top / 2;
    const rules = Array.from({ length: top / rule }, (_, n) => (n + 1) * rule);

    context.fillStyle = theme("line");
    for (const [x] of marks) context.fillRect(x, 0, 1, GRAPH_HEIGHT);
    for (const cpus of rules) context.fillRect(0, Math.round(yOf(cpus)), width, 1);
    context.beginPath();
    context.moveTo(0, GRAPH_HEIGHT);
    levels.forEach((cpus, x) => context.lineTo(x + 0.5, yOf(cpus)));
    context.lineTo(width, GRAPH_HEIGHT);
    Object.assign(context, { fillStyle: theme("accent"), globalAlpha: 0.45 }).fill();
    context.globalAlpha = 0.2;
    if (selection) context.fillRect(selection[0], 0, selection[1] - selection[0], GRAPH_HEIGHT);
    Object.assign(context, { fillStyle: theme("faint"), globalAlpha: 1 });
    for (const [x, text] of marks) context.fillText(text, x + 4, 7);
    context.fillStyle = theme("text");
    for (const cpus of rules) context.fillText(cpus, 4, yOf(cpus) + 8);
  }

  // A lane costs one search and one rectangle per pixel at most, however many bars it has.
  function drawLanes(marks) {
    const height = scroller.clientHeight;
    const context = prepare(canvas, width, height);
    const [text, bad, line] = ["text", "bad", "line"].map(theme);
    context.fillStyle = line;
    for (const [x] of marks) context.fillRect(x, 0, 1, height);
    const firstLane = Math.floor(scroller.scrollTop / laneHeight);
    lanes.slice(firstLane, firstLane + Math.ceil(height / laneHeight) + 1).forEach((bars, row) => {
      const y = (firstLane + row) * laneHeight - scroller.scrollTop;
      const paint = (bars, strength) => {
        let painted = 0;
        const next = () => bisect(bars.length, (index) => xOf(endOf(bars[index])) >= painted);
        for (let bar; painted < width && (bar = bars[next()]); ) {
          const left = Math.max(Math.floor(xOf(bar[BAR.start])), painted);
          painted = Math.min(Math.floor(xOf(endOf(bar))), width) + 1;
          const length = painted - left - (painted - left > 3 ? 1 : 0);
          const busy = Math.min(1, bar[BAR.cpu] / Math.max(bar[BAR.length], 1));
          context.globalAlpha = strength * (matching || length < 4 ? 1 : 0.3 + 0.7 * Math.sqrt(busy));
          context.fillStyle = colourOf(data.strings[bar[BAR.name]]);
          context.fillRect(left, y, length, laneHeight - 2);
          context.globalAlpha = strength;
          context.fillStyle = bad;
          if (bar[BAR.failed]) context.fillRect(left, y + laneHeight - 5, length, 3);
          if (laneHeight > 12 && length > 24) {
            const ink = strength === 1 && (matching || busy > 0.2) ? "#111" : text;
            label(context, titleOf(bar), left, y + laneHeight / 2 - 1, length, ink);
          }
        }
      };
      paint(bars, matching ? 0.15 : 1);
      if (matching) paint(matchesByLane[firstLane + row], 1);
    });
  }

  // The command without its program's directory, after the name if that is another.
  function titleOf(bar) {
    const name = data.strings[bar[BAR.name]];
    const command = data.strings[bar[BAR.command]].slice(0, 600).replace(/^[^ ']*\//, "");
    return command.startsWith(name) ? command : `${name}: ${command}`;
  }

  let matchesByLane = [];
  function search() {
    matchesByLane = matching ? lanes.map((bars) => bars.filter(isMatch)) : [];
    return matchesByLane.flat();
  }

  function draw() {
    width = Math.max(scroller.clientWidth, 1);
    const marks = ticks();
    drawGraph(marks);
    drawLanes(marks);
    $("#reset").disabled = span === data.length;
    $("#range").value = span < data.length ? `${duration(span)} from ${duration(from)}` : "";
  }

  let frame = 0;
  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function show(start, length) {
    span = Math.min(Math.ceil(Math.max(length, MIN_SPAN)), data.length);
    from = Math.min(Math.max(start, 0), data.length - span);
    redraw();
  }

  function zoom(factor, x) {
    const length = Math.max(span * factor, MIN_SPAN);
    show(timeAt(x) - (x / width) * length, length);
  }

  function showBars(bars) {
    if (!bars.length) return;
    const start = bars.reduce((least, bar) => Math.min(least, bar[BAR.start]), Infinity);
    const length = bars.reduce((most, bar) => Math.max(most, endOf(bar)), 0) - start;
    show(start - length * 0.05, length * 1.1);
    const y = bars[0][BAR.lane] * laneHeight - scroller.scrollTop;
    if (y < 0 || y >= scroller.clientHeight) scroller.scrollTop += y;
  }

  function barAt({ offsetX, offsetY }) {
    const lane = Math.floor((offsetY + scroller.scrollTop) / laneHeight);
    const within = (bars = [], slack) => {
      const bar = bars[bisect(bars.length, (index) => xOf(endOf(bars[index])) >= offsetX - slack)];
      return bar && xOf(bar[BAR.start]) <= offsetX + slack ? bar : null;
    };
    return within(matchesByLane[lane], 2) ?? within(lanes[lane], 0) ?? within(lanes[lane], 2);
  }

  function onDrag(target, begin, end = () => {}) {
    target.addEventListener("pointerdown", (down) => {
      if (down.button !== 0) return;
      const [move, origin] = [begin(down), { x: down.clientX, y: down.clientY }];
      target.setPointerCapture(down.pointerId);
      target.onpointermove = (event) => move(event.clientX - origin.x, event.clientY - origin.y);
      target.onlostpointercapture = () => {
        target.onpointermove = null;
        end();
      };
    });
  }

  onDrag(canvas, () => {
    const [start, top] = [from, scroller.scrollTop];
    return (right, down) => {
      scroller.scrollTop = top - down;
      show(start - (right / width) * span, span);
    };
  });
  onDrag(
    graph,
    ({ offsetX }) => (right) => {
      selection = [offsetX, offsetX + right].map((x) => Math.min(Math.max(x, 0), width)).sort((a, b) => a - b);
      redraw();
    },
    () => {
      const [left, right] = selection ?? [0, 0];
      selection = null;
      if (right - left > 3) show(timeAt(left), timeAt(right) - timeAt(left));
      else redraw();
    },
  );
  for (const target of [graph, canvas]) {
    target.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) zoom(2 ** (Math.max(-50, Math.min(event.deltaY, 50)) / 80), event.offsetX);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) show(timeAt(event.deltaX), span);
      else return;
      event.preventDefault();
    }, { passive: false });
  }
  canvas.addEventListener("dblclick", (event) => (barAt(event) ? showBars([barAt(event)]) : show(0, data.length)));
  scroller.addEventListener("scroll", redraw);
  $("#reset").addEventListener("click", () => show(0, data.length));
  addEventListener("keydown", (event) => {
    if (event.target === $("#search") || event.ctrlKey || event.metaKey || event.altKey) return;
    const factor = { w: 0.7, s: 1 / 0.7 }[event.key];
    const shift = { a: -0.15, d: 0.15 }[event.key];
    if (factor) zoom(factor, width / 2);
    if (shift) show(from + shift * span, span);
  });

  onHover(graph, ({ offsetX }) => ({
    title: `${cpusAt(offsetX).toFixed(2)} CPUs`,
    figures: { at: duration(timeAt(offsetX)) },
  }));
  onHover(canvas, (event) => {
    const bar = barAt(event);
    const field = (name, format = (index) => data.strings[index]) => (bar[BAR[name]] == null ? null : format(bar[BAR[name]]));
    return bar && {
      title: field("name"),
      command: field("command"),
      figures: {
        CPU: field("cpu", duration), wall: field("length", duration), began: field("start", duration),
        status: field("status") ?? "still running", peak: field("peak", size), faults: field("faults", String),
        "I/O": field("io", size), pid: field("pid", String), parent: field("parent"), user: field("user"),
        host: field("host"),
      },
    };
  });

  return { draw, search, showBars };
})();
