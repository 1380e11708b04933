// What the views share. Recorded text reaches the page only as text nodes or on a canvas.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const BAR = {
  start: 0, length: 1, lane: 2, name: 3, command: 4, cpu: 5, failed: 6, status: 7,
  pid: 8, user: 9, host: 10, parent: 11, peak: 12, faults: 13, io: 14,
};

// For each of data.strings, whether the search matches it; null while there is no search.
let matching = null;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// The costliest names get hues that are far apart. Red is kept for failures.
const HUES = [214, 32, 152, 276, 50, 186, 322, 96, 244, 168, 298, 72];
const colours = new Map();
function colourOf(name) {
  if (!colours.has(name)) {
    const [hue, round] = [HUES[colours.size % HUES.length], Math.floor(colours.size / HUES.length)];
    colours.set(name, `hsl(${hue} ${[72, 42, 56][round % 3]}% ${[66, 72, 60][round % 3]}%)`);
  }
  return colours.get(name);
}

function duration(ns) {
  const seconds = Math.round(ns / 1e9);
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h${two((seconds / 60) % 60)}m`;
  if (seconds >= 60) return `${Math.floor(seconds / 60)}m${two(seconds % 60)}s`;
  if (ns < 1000) return ns ? `${Math.round(ns)}ns` : "0";
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([scale]) => ns >= scale * 0.9995);
  return (ns / scale).toPrecision(3) + unit;
}

function size(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return power ? (bytes / 1024 ** power).toFixed(1) + " KMGTPE"[power] : `${bytes}B`;
}

// Sizes a canvas for the screen's pixels, clears it, and returns its context.
function prepare(canvas, width, height) {
  const [pixelsWide, pixelsHigh] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixelsWide || canvas.height !== pixelsHigh) {
    Object.assign(canvas, { width: pixelsWide, height: pixelsHigh });
  }
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return Object.assign(context, { font: "11px ui-monospace, monospace", textBaseline: "middle", globalAlpha: 1 });
}

// Writes as much of a bar's text as fits.
function label(context, text, x, y, width, colour) {
  const room = Math.floor((width - 6) / (label.advance ??= context.measureText("0").width));
  if (room < 3) return;
  context.fillStyle = colour;
  context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y, width - 6);
}

// The first index below `count` for which `isPast` holds, or `count`.
function bisect(count, isPast) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Shows beside the pointer what `describe` returns for it: a title, a command and some figures.
function onHover(canvas, describe) {
  const tip = $("#tip");
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const about = event.buttons ? null : describe(event);
    tip.hidden = !about;
    if (!about) return;
    const figures = Object.entries(about.figures).filter(([, value]) => value != null);
    tip.replaceChildren(
      element("b", about.title),
      about.command ? element("code", about.command) : "",
      element("dl", ...figures.flatMap(([name, value]) => [element("dt", name), element("dd", value)])),
    );
    const place = (at, length, room) => Math.max(4, at + 14 + length < room ? at + 14 : at - 10 - length);
    tip.style.left = `${place(event.clientX, tip.offsetWidth, document.body.clientWidth)}px`;
    tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
  });
}
