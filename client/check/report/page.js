// Draws the report from the JSON of page.proto. Every name is set as text, never as markup.
"use strict";

const page = JSON.parse(document.getElementById("data").textContent);
const ROWS_PER_PAGE = 100;
const WARP = 32;
// The label and the colour class of each state, from the worst state to the best.
const STATES = {
  FAILED: ["does not compile", "bad"],
  NO_IMAGE: ["no image", "bad"],
  OLD_DRIVER: ["driver too old", "bad"],
  STUB: ["stub", "bad"],
  REFUSED: ["refused", "bad"],
  DOES_NOTHING: ["does nothing", "bad"],
  NOT_CHECKED: ["not checked", "warn"],
  FROM_PTX: ["from PTX", "note"],
  CUBIN: ["cubin", "good"],
  FITS: ["fits", "good"],
};
const RANKS = Object.keys(STATES);
const COLOURS = ["#0969da", "#e16f24", "#8250df", "#1b9e77", "#d6409f", "#8c6d31", "#6e7781"];

const byId = (id) => document.getElementById(id);
const grouped = (number) => number.toLocaleString("en-US");
const kib = (bytes) => grouped(Math.round(bytes / 102.4) / 10);
const sharedOf = (cell) => (cell.static_shared_bytes ?? 0) + (cell.dynamic_shared_bytes ?? 0);
// Returns why the cell's gap fails nothing, or "".
const excuseOf = (cell) => (cell.accepted ? "accepted" : cell.known ? "known" : "");
const toneOf = (cell) => (excuseOf(cell) ? "warn" : STATES[cell.state][1]);
const colourOf = (gpu) => COLOURS[gpu % COLOURS.length];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Each part is a tone and a share of the whole.
function bar(parts) {
  const spans = parts.map(([tone, share]) => html("span", { class: tone, style: `width:${100 * share}%` }));
  return html("div", { class: "bar" }, ...spans);
}

// Returns the row's cells, each paired with the index of its GPU.
function cellsOf(row, onlyGpu = "") {
  return row.cells
    .map((cell, gpu) => [page.cells[cell], gpu])
    .filter(([cell, gpu]) => cell && (onlyGpu === "" || gpu === Number(onlyGpu)));
}

function stateLabel(cell, withExcuse = true) {
  const words = STATES[cell.state][0] + (withExcuse && excuseOf(cell) ? ` (${excuseOf(cell)})` : "");
  return html("span", { class: `state ${toneOf(cell)}` }, words);
}

// ---- The summary

function gpuCard(gpu, index) {
  const counts = new Map(RANKS.map((state) => [state, 0]));
  for (const row of page.rows) {
    const cell = page.cells[row.cells[index]];
    if (cell) counts.set(cell.state, counts.get(cell.state) + 1);
  }
  const present = [...counts].filter(([, count]) => count > 0).reverse();
  const total = present.reduce((sum, [, count]) => sum + count, 0);
  const links = present.map(([state, count]) => {
    const link = html("button", { class: STATES[state][1] }, `${grouped(count)} ${STATES[state][0]}`);
    link.onclick = () => {
      byId("gpu").value = index;
      byId("state").value = state;
      applyFilters();
    };
    return link;
  });
  const shares = present.map(([state, count]) => [STATES[state][1], count / total]);
  return html("div", {}, html("h2", {}, gpu.label), bar(shares), ...links);
}

function drawLines(id, title, lines, open) {
  const section = byId(id);
  section.hidden = lines.length === 0;
  section.open = open;
  section.querySelector("summary").append(title);
  for (const line of lines) section.querySelector("ul").append(html("li", {}, line));
}

function drawSummary() {
  document.title = byId("title").textContent = page.title;
  fill(byId("outcome"), { class: page.passed ? "good" : "bad" }, [page.passed ? "passed" : "failed"]);
  byId("gpus").append(...page.gpus.map(gpuCard));
  const failing = page.notes.some((note) => note.startsWith("error"));
  drawLines("totals", "Totals", page.totals, page.has_baseline);
  drawLines("families", page.has_baseline ? "Changes since the baseline" : "Gaps by family", page.families, page.has_baseline);
  drawLines("notes", `Notes (${grouped(page.notes.length)})`, page.notes, page.notes.length <= 3 || failing);
}

// ---- One kernel

function occupancyChart(curves) {
  const x = (threads) => 38 + (threads / 1024) * 305;
  const y = (fraction) => 150 - fraction * 140;
  const chart = svg("svg", { viewBox: "0 0 360 186", role: "img", "aria-label": "Occupancy by block size" });
  for (const fraction of [0, 0.25, 0.5, 0.75, 1]) {
    chart.append(
      svg("line", { x1: x(0), x2: x(1024), y1: y(fraction), y2: y(fraction) }),
      svg("text", { x: x(0) - 5, y: y(fraction) + 4, "text-anchor": "end" }, `${100 * fraction}%`),
    );
  }
  for (const threads of [32, 256, 512, 768, 1024])
    chart.append(svg("text", { x: x(threads), y: 165, "text-anchor": "middle" }, grouped(threads)));
  chart.append(svg("text", { x: x(512), y: 182, "text-anchor": "middle" }, "threads per block"));

  curves.forEach(([cell, gpu], order) => {
    const points = page.curves[cell.curve].blocks_per_sm
      .map((blocks, index) => ({ blocks, warps: index + 1 }))
      .filter(({ blocks }) => blocks > 0)
      .map((point) => ({ ...point, fraction: (point.blocks * point.warps) / page.gpus[gpu].warps_per_sm }));
    const path = points.map(({ warps, fraction }) => `${x(warps * WARP)},${y(fraction)}`).join(" ");
    // Later lines are thinner, so that lines that coincide are all visible.
    const width = 1.25 + Math.min(3, curves.length - 1 - order) * 0.75;
    chart.append(svg("polyline", { points: path, fill: "none", stroke: colourOf(gpu), "stroke-width": width }));
    for (const { blocks, warps, fraction } of points) {
      const hint = `${page.gpus[gpu].label}: ${warps * WARP} threads, ${blocks} per SM, ${Math.round(100 * fraction)}%`;
      const place = { cx: x(warps * WARP), cy: y(fraction), r: width + 0.75, fill: colourOf(gpu) };
      chart.append(svg("circle", place, svg("title", {}, hint)));
    }
  });
  return chart;
}

function factsOf(cell, gpu) {
  const spills = cell.spill_store_bytes;
  return [
    cell.image,
    cell.registers !== undefined && `${cell.registers} registers`,
    sharedOf(cell) > 0 && `${grouped(sharedOf(cell))} of ${grouped(gpu.shared_limit)} B shared`,
    cell.local_bytes > 0 && `${grouped(cell.local_bytes)} B local`,
    spills > 0 && `spills ${grouped(spills)} B out and ${grouped(cell.spill_load_bytes)} B in`,
    cell.blocks_per_sm !== undefined && `${cell.blocks_per_sm} per SM`,
  ].filter(Boolean).join(" · ");
}

function drawDetail(row) {
  const parts = [html("h2", { class: "name" }, row.name), html("div", { class: "faint" }, page.groups[row.group])];
  const curves = cellsOf(row).filter(
    ([cell]) => cell.curve !== undefined && page.curves[cell.curve].blocks_per_sm.some(Boolean),
  );
  if (curves.length > 0) parts.push(html("h3", {}, "Occupancy by block size"), occupancyChart(curves));
  if (curves.some(([cell]) => cell.dynamic_shared_bytes === undefined))
    parts.push(html("div", { class: "faint" }, "With no dynamic shared memory, since its size was not given."));
  for (const [cell, gpu] of cellsOf(row)) {
    const isDrawn = curves.some(([, drawn]) => drawn === gpu);
    const key = isDrawn && html("span", { class: "key", style: `background:${colourOf(gpu)}` });
    parts.push(html("h3", {}, key, `${page.gpus[gpu].label}: `, stateLabel(cell)));
    parts.push(html("p", {}, factsOf(cell, page.gpus[gpu])));
    const message = [cell.code, cell.message].filter(Boolean).join(": ");
    if (message) parts.push(html("p", { class: `message ${toneOf(cell)}` }, message));
  }
  if (row.symbol) parts.push(html("h3", {}, "Symbol"), html("div", { class: "faint" }, row.symbol));
  byId("detail").replaceChildren(...parts);
}

// ---- The table

// Each function gives a cell a weight, and a row is sorted by its heaviest cell.
const ORDERS = {
  "Problems first": (cell) => -RANKS.indexOf(excuseOf(cell) ? "NOT_CHECKED" : cell.state),
  "As listed": () => 0,
  "Most shared memory": sharedOf,
  "Most registers": (cell) => cell.registers ?? 0,
  "Most spills": (cell) => cell.spill_store_bytes ?? 0,
};
let shown = [];
let first = 0;

function tableCell(cell, gpu) {
  if (!cell) return html("td", { class: "faint" }, "–");
  const image = html("span", { class: "faint" }, ` ${cell.image}`);
  const parts = [html("div", {}, stateLabel(cell, false), image)];
  const shared = sharedOf(cell);
  if (shared > 0 && gpu.shared_limit > 0) {
    parts.push(
      bar([[shared > gpu.shared_limit ? "bad" : "note", Math.min(1, shared / gpu.shared_limit)]]),
      html("div", { class: "faint" }, `${kib(shared)} of ${kib(gpu.shared_limit)} KiB`),
    );
  }
  if (excuseOf(cell)) parts.push(html("div", { class: "faint" }, cell.known ? "a known gap" : "an accepted gap"));
  return html("td", {}, ...parts);
}

function tableRow(row) {
  const name = html("div", { class: "name", title: row.name }, row.name);
  const group = html("div", { class: "faint" }, page.group_word === "library" ? fileName(row) : page.groups[row.group]);
  const cells = page.gpus.map((gpu, index) => tableCell(page.cells[row.cells[index]], gpu));
  const line = html("tr", { tabindex: 0 }, html("td", {}, name, group), ...cells);
  line.onclick = line.onfocus = () => {
    document.querySelector("[aria-current]")?.removeAttribute("aria-current");
    line.setAttribute("aria-current", "true");
    drawDetail(row);
  };
  return line;
}

function fileName(row) {
  return page.groups[row.group].split("/").pop();
}

function drawTable(start) {
  first = start;
  const end = Math.min(first + ROWS_PER_PAGE, shown.length);
  const body = byId("kernels").tBodies[0];
  body.replaceChildren(...shown.slice(first, end).map(tableRow));
  byId("count").textContent =
    end === 0 ? "No kernel matches." : `${grouped(first + 1)} to ${grouped(end)} of ${grouped(shown.length)} kernels`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = end === shown.length;
  byId("detail").replaceChildren();
  body.rows[0]?.onclick();
}

function applyFilters() {
  const [search, group, gpu, state, order] = ["search", "group", "gpu", "state", "order"].map((id) => byId(id).value);
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const weighed = [];
  for (const row of page.rows) {
    if (group !== "" && row.group !== Number(group)) continue;
    if (words.length > 0) row.text ??= `${row.name} ${row.symbol} ${page.groups[row.group]}`.toLowerCase();
    if (!words.every((word) => row.text.includes(word))) continue;
    const cells = cellsOf(row, gpu).map(([cell]) => cell);
    if (cells.some((cell) => state === "" || cell.state === state))
      weighed.push([Math.max(...cells.map(ORDERS[order])), row]);
  }
  shown = weighed.sort((a, b) => b[0] - a[0]).map(([, row]) => row);
  drawTable(0);
}

function setUpTable() {
  const offer = (id, choices) => {
    for (const [value, words] of choices) byId(id).append(html("option", { value }, words));
  };
  const used = new Set(page.cells.map((cell) => cell.state));
  offer("group", [["", `Every ${page.group_word}`], ...page.groups.entries()]);
  offer("gpu", [["", "Every GPU"], ...page.gpus.map((gpu, index) => [index, gpu.label])]);
  offer("state", [["", "Every state"], ...RANKS.filter((state) => used.has(state)).map((state) => [state, STATES[state][0]])]);
  offer("order", Object.keys(ORDERS).map((order) => [order, order]));
  const heads = page.gpus.map((gpu) => html("th", { style: "width:140px" }, gpu.label));
  const hint = html("span", { class: "faint" }, " · bars show shared memory against each GPU's limit");
  byId("kernels").tHead.append(html("tr", {}, html("th", {}, "Kernel", hint), ...heads));
  byId("kernels").style.minWidth = `${220 + 140 * page.gpus.length}px`;
  byId("filters").oninput = applyFilters;
  byId("filters").onsubmit = (event) => event.preventDefault();
  for (const [id, step] of [["previous", -ROWS_PER_PAGE], ["next", ROWS_PER_PAGE]]) {
    byId(id).onclick = () => {
      drawTable(first + step);
      byId("filters").scrollIntoView();
    };
  }
}

drawSummary();
setUpTable();
applyFilters();
