
// The table of groups. A heading sorts it, and a row searches for its name.
(() => {
  const FAILED = data.headings.indexOf("failed");
  const isByName = data.headings[0] === "comm";

  function rowOf({ cells, values }) {
    const row = element("tr", ...cells.map((cell) => element("td", cell)));
    row.cells[FAILED].classList.toggle("bad", cells[FAILED] !== "0");
    if (values && isByName) {
      const swatch = element("i");
      swatch.style.background = colourOf(cells[0]);
      row.cells[0].prepend(swatch);
      row.addEventListener("click", () => search(($("#search").value = $("#search").value === cells[0] ? "" : cells[0])));
    }
    return row;
  }

  const groups = data.table.filter((line) => line.values);
  const headings = data.headings.map((text, column) => {
    const heading = element("th", text);
    heading.addEventListener("click", () => {
      const weight = (line) => line.values[column - 1] ?? -1;
      groups.sort((a, b) => (column ? weight(b) - weight(a) : a.cells[0].localeCompare(b.cells[0])));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", column ? "descending" : "ascending");
      $("tbody").replaceChildren(...groups.map(rowOf));
    });
    return heading;
  });
  $("thead").append(element("tr", ...headings));
  $("tbody").append(...groups.map(rowOf));
  $("tfoot").append(...data.table.filter((line) => !line.values).map(rowOf));
})();
