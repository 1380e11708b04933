
// The heading, the search and the first drawing.
let matches = [];
const lowerCase = [];

function draw() {
  timeline.draw();
  flame.draw();
}

function search(text) {
  const wanted = text.toLowerCase();
  const has = (string, index) => (lowerCase[index] ??= string.toLowerCase()).includes(wanted);
  matching = wanted ? data.strings.map(has) : null;
  matches = timeline.search();
  const cpu = matches.reduce((sum, bar) => sum + bar[BAR.cpu], 0);
  $("#matches").value = matching ? `${matches.length} found, ${duration(cpu)} CPU` : "";
  draw();
}

document.title = `tally: ${data.title}`;
$("#facts").append(
  element("li", data.title),
  ...data.facts.map((fact) => element("li", element("b", fact.split(" ")[0]), fact.slice(fact.indexOf(" ")))),
);
$("#notes").append(...data.notes.map((note) => element("li", note)));
$("#search").addEventListener("input", (event) => search(event.target.value));
$("#search").addEventListener("keydown", (event) => event.key === "Enter" && timeline.showBars(matches));
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
// The first drawing makes the page longer, and a scroll bar may then have made it narrower.
draw();
