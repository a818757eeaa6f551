"use strict";
// Text reaches the page only through textContent, so none of it is ever read as markup.
const SHOWN_ROWS = 300;

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  if (text !== undefined) element.textContent = text;
  return element;
}

function compareCells(a, b, isFigure) {
  const number = (cell) => parseFloat(cell.replace(/[$,]/g, "")) || 0;
  return isFigure ? number(a) - number(b) : a.localeCompare(b, undefined, { numeric: true });
}

function showTranscript(column, arm, transcript) {
  add(column, "h3", "", arm);
  if (!transcript) return add(column, "p", "aside", "No transcript was recorded.");
  add(column, "p", "aside", transcript.summary);
  for (const [kind, label, text] of transcript.entries) {
    const entry = add(column, "div", "entry " + kind);
    add(entry, "span", "label", label);
    add(entry, "pre", "", text);
  }
}

function setUp(explorer) {
  const data = JSON.parse(explorer.querySelector("script").textContent);
  const [search, body, head, panes] = ["input", "tbody", "thead tr", ".transcripts"].map((s) => explorer.querySelector(s));
  const figure = (column) => (column >= data.labels ? "figure" : "");
  const order = data.rows.map((_, index) => index);
  let chosen = null;

  function choose(index) {
    chosen = index;
    for (const row of body.rows) row.classList.toggle("chosen", Number(row.dataset.index) === index);
    panes.replaceChildren();
    data.arms.forEach((arm, side) => showTranscript(add(panes, "div", "transcript"), arm, data.transcripts[index][side]));
  }

  function list() {
    const words = search.value.toLowerCase();
    const found = order.filter((index) => data.rows[index].join(" ").toLowerCase().includes(words));
    body.replaceChildren();
    for (const index of found.slice(0, SHOWN_ROWS)) {
      const row = add(body, "tr", index === chosen ? "chosen" : "");
      data.rows[index].forEach((cell, column) => add(row, "td", figure(column), cell));
      if (!data.transcripts.length) continue;
      row.dataset.index = index;
      row.tabIndex = 0;
      row.onclick = () => choose(index);
      row.onkeydown = (event) => event.key === "Enter" && choose(index);
    }
    explorer.querySelector(".count").textContent = `${body.rows.length} of ${order.length} shown`;
  }

  data.header.forEach((title, column) => {
    const cell = add(head, "th", figure(column));
    add(cell, "button", "", title).onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.cells) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      order.sort((a, b) => sign * compareCells(data.rows[a][column], data.rows[b][column], figure(column)));
      list();
    };
  });
  search.oninput = list;
  list();
  if (data.transcripts.length) choose(0);
}

document.querySelectorAll(".explorer").forEach(setUp);
