"use strict";

const alphabet = new Intl.Collator("en", { numeric: true });

// A cell sorts by the number that it starts with: "0.91 ± 0.02", "45.0%", "< 0.0001".
function leadingNumber(text) {
  const number = parseFloat(text.replace("inf", "Infinity").replace("<", ""));
  return text.startsWith("<") ? number / 2 : number;
}

function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((...pair) => {
    const texts = pair.map((row) => row.cells[header.cellIndex].textContent);
    if (!header.classList.contains("number")) return sign * alphabet.compare(...texts);
    const [a, b] = texts.map(leadingNumber);
    // A cell with no number comes last either way.
    return isNaN(a) - isNaN(b) || sign * (a - b) || 0;
  });
  body.append(...rows);
}

function filter(input) {
  const grid = input.closest(".grid");
  const wanted = input.value.trim().toLowerCase();
  const rows = [...grid.querySelector("tbody").rows];
  for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  const shown = rows.filter((row) => !row.hidden).length;
  grid.querySelector("output").value = wanted ? `${shown} of ${rows.length}` : "";
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => sortBy(header));
}
for (const input of document.querySelectorAll(".grid input")) {
  input.addEventListener("input", () => filter(input));
}
