"use strict";
// Everything from the data goes into the page as text, never as markup.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
// Light tints of Okabe and Ito's colours. Selected and wrong cells also differ in lightness.
const TINTS = ["#f5d999", "#bbe1f6", "#99d8c7", "#f9f4b3", "#99c7e0", "#eebf99", "#ebc9dc", "#dddddd"];
const WRONG = "#a33f00";
const LIT = "#005a8f";
const panels = [];
let held = false;

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** A matrix on a canvas. A subclass says how each cell looks, and what selecting it lights up. */
class Panel {
  constructor(source, caption, labelWidth) {
    Object.assign(this, source, { lit: new Set(), at: null });
    const labelled = labelWidth > 0 && this.cols * labelWidth <= 1200 && this.rows <= 128;
    const side = Math.max(2, Math.min(16, Math.floor(540 / Math.max(this.rows, this.cols))));
    [this.cellWidth, this.cellHeight] = labelled ? [labelWidth, 18] : [side, side];
    this.labelled = labelled;

    const figure = add($("panels"), "figure");
    const heading = add(figure, "figcaption");
    add(heading, "b", this.name);
    heading.append(` ${caption}`);
    this.canvas = add(figure, "canvas");
    this.canvas.width = this.cols * this.cellWidth;
    this.canvas.height = this.rows * this.cellHeight;
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "application");
    this.canvas.setAttribute("aria-label", `${this.name} ${caption}`);
    const under = (event) => [event.offsetY / this.cellHeight, event.offsetX / this.cellWidth];
    this.canvas.onmousemove = (event) => held || this.select(...under(event));
    this.canvas.onclick = (event) => {
      held = !held;
      this.select(...under(event));
    };
    this.canvas.onkeydown = (event) => this.onKey(event);
    panels.push(this);
  }

  onKey(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const far = this.at === null ? 0 : event.shiftKey ? 8 : 1;
    this.select(this.at / this.cols + far * move[0], (this.at % this.cols) + far * move[1]);
  }

  select(y, x) {
    const row = Math.max(0, Math.min(this.rows - 1, Math.floor(y)));
    const col = Math.max(0, Math.min(this.cols - 1, Math.floor(x)));
    if (this.at === row * this.cols + col) return;
    for (const panel of panels) panel.at = null;
    this.at = row * this.cols + col;
    $("status").textContent = this.onSelect(row, col);
    drawAll();
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    const [width, height] = [this.cellWidth, this.cellHeight];
    const gap = width > 5 ? 1 : 0;
    const corner = (i) => [(i % this.cols) * width, Math.floor(i / this.cols) * height];
    pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    Object.assign(pen, { font: "11px ui-monospace, monospace", textAlign: "center", lineWidth: 3 });
    for (let i = 0; i < this.rows * this.cols; i++) {
      const [x, y] = corner(i);
      const fill = this.lit.has(i) ? LIT : this.fill(i);
      pen.fillStyle = fill;
      pen.fillRect(x, y, width - gap, height - gap);
      if (!this.labelled) continue;
      pen.fillStyle = fill === LIT || fill === WRONG ? "#fff" : "#000";
      pen.fillText(this.label(i), x + width / 2, y + 13, width - 3);
    }
    if (this.at !== null) pen.strokeRect(...corner(this.at), width, height);
    this.canvas.dataset.lit = this.lit.size;
  }
}

/** Who holds each element of an operand. */
class Chart extends Panel {
  constructor(chart) {
    const [rowKey, colKey] = ["row", "col"].map((key) => chart.columns.indexOf(key));
    const cells = Array.from({ length: chart.rows * chart.cols }, () => []);
    for (const owner of chart.owners) {
      if (owner[rowKey] < chart.rows && owner[colKey] < chart.cols) cells[owner[rowKey] * chart.cols + owner[colKey]].push(owner);
    }
    const most = cells.reduce((count, owners) => Math.max(count, owners.length), 1);
    const caption = `${chart.title.slice(chart.name.length)}. Cells show the ${chart.columns[0]}. ${chart.notes.join(" ")}`;
    const differing = new Set((data.differences ?? []).map(([row, col]) => row * chart.cols + col));
    super({ ...chart, cells, differing }, caption + (differing.size ? " Those that disagree are dark orange." : ""), most * (chart.columns[0] === "address" ? 38 : 26));
  }

  fill(i) {
    if (this.differing.has(i)) return WRONG;
    const owner = this.cells[i][0];
    return owner ? TINTS[(owner[0] >> (this.columns[0] === "address" ? 4 : 0)) % TINTS.length] : "#fff";
  }

  label(i) {
    return [...new Set(this.cells[i].map((owner) => this.show(owner, 0)))].join("/") || "-";
  }

  show(owner, key) {
    return this.columns[key] === "address" ? `0x${owner[key].toString(16)}` : owner[key];
  }

  /** A lane of one warp or CTA. */
  holder(owner) {
    return owner.filter((_, key) => key === 0 || ["warp", "cta"].includes(this.columns[key])).join();
  }

  describe(row, col) {
    const keys = [...this.columns.keys()].filter((key) => !["row", "col"].includes(this.columns[key]));
    const owners = this.cells[row * this.cols + col].map((owner) => keys.map((key) => `${this.columns[key]} ${this.show(owner, key)}`).join(", "));
    return `${this.name}[${row},${col}]: ${owners.join("; ") || "no owner"}`;
  }

  light(test) {
    this.lit = new Set([...this.cells.keys()].filter((i) => test(Math.floor(i / this.cols), i % this.cols, this.cells[i])));
  }

  onSelect(row, col) {
    if (data.differences) {
      for (const panel of panels) panel.light((r, c) => r === row && c === col);
      return panels.map((panel) => panel.describe(row, col)).join("\n");
    }
    const holders = new Set(this.cells[this.at].map((owner) => this.holder(owner)));
    const sources = [];
    for (const panel of panels) {
      const [alongRow, alongCol] = [/A$|metadata/.test(panel.name), /B$/.test(panel.name)];
      const feeds = /^[CD]$/.test(this.name) && (alongRow || alongCol);
      panel.light((r, c) => feeds && (alongRow ? r === row : c === col));
      if (feeds && /^[AB]$/.test(panel.name)) sources.push(alongRow ? panel.describe(row, 0) : panel.describe(0, col));
    }
    this.light((r, c, owners) => owners.some((owner) => holders.has(this.holder(owner))));
    return this.describe(row, col) + (sources.length ? `\nIts sources are lit. They start at ${sources.join(" and ")}` : "");
  }
}

/** A buffer or a TMEM: larger values are darker, and wrong ones darkest. */
class ValueMap extends Panel {
  constructor(map) {
    const wrong = Object.keys(map.wrong).length;
    const verdict = wrong ? "Wrong ones are dark orange." : map.compared ? "All as expected." : "";
    super(map, `${map.square > 1 ? `A cell is ${map.square} x ${map.square} elements.` : `${map.rows} x ${map.cols}.`} ${verdict}`, map.cols <= 8 ? 64 : 0);
    this.largest = this.values.reduce((most, text) => Math.max(most, Math.abs(text) || 0), 0) || 1;
  }

  fill(i) {
    return i in this.wrong ? WRONG : `hsl(0 0% ${96 - 30 * Math.sqrt(Math.abs(this.values[i]) / this.largest || 0)}%)`;
  }

  label(i) {
    return (this.values[i] ?? "").slice(0, 8);
  }

  cellOf(index) {
    return Math.floor(index / this.width / this.square) * this.cols + Math.floor((index % this.width) / this.square);
  }

  onSelect(row, col) {
    const name = `${this.name}[${row * this.square},${col * this.square}]`;
    const known = data.explanations.findIndex(({ element }) => element[0] === this.buffer && this.cellOf(element[1]) === this.at);
    if (known >= 0) explain(known);
    const value = this.at in this.values ? ` = ${this.values[this.at]}` : "";
    const verdict = this.at in this.wrong ? `, but ${this.wrong[this.at] || "something else"} is expected` : "";
    return name + value + verdict + (known < 0 && this.compared ? `\nTo follow it back, add --element '${name}'` : "");
  }
}

function drawAll() {
  for (const panel of panels) panel.draw();
}

function explain(index) {
  const { result, mmas, findings } = data.explanations[index];
  $("element").selectedIndex = index;
  $("result").textContent = `${result.name} = ${result.value}, from ${result.origin}\n${result.trail}${findings.join("")}`;
  $("stepper").hidden = mmas.length === 0;
  $("step").max = mmas.length;
  if (mmas.length) showStep();
}

function showStep() {
  const { element, mmas } = data.explanations[$("element").selectedIndex];
  const mma = mmas[$("step").value - 1];
  $("sum").textContent = `${$("step").value} of ${mmas.length}: ${mma.c.value} + these = ${mma.d}`;
  $("products").replaceChildren();
  const addRow = (tag, cells) => {
    const row = add($("products"), "tr");
    for (const cell of cells) add(row, tag, cell);
  };
  addRow("th", ["k", "A", "from", "B", "from"]);
  mma.a.forEach((a, k) => addRow("td", [k, a.value, a.origin, mma.b[k].value, mma.b[k].origin]));
  for (const scale of mma.scales) addRow("td", [scale.name, scale.value, scale.origin]);
  $("trails").textContent = [mma.site, ...[mma.a[0], mma.b[0]].map((factor) => `${factor.name}:\n${factor.trail}`)].join("");
  const inputs = [element, ...[...mma.a, ...mma.b, ...mma.scales].map((factor) => factor.input).filter(Boolean)];
  for (const panel of panels) panel.lit = new Set(inputs.filter(([buffer]) => buffer === panel.buffer).map(([, index]) => panel.cellOf(index)));
  drawAll();
}

/** Part of one MMA's operand. Each cell has the element of the whole matrix that is there. */
function drawExcerpt(parent, { role, excerpt }, field, caption) {
  const figure = add(parent, "figure");
  add(figure, "figcaption", caption);
  const table = add(figure, "table");
  table.className = "excerpt";
  const head = add(table, "tr");
  add(head, "th", role === "D" ? "m \\ n" : role.endsWith("B") ? "n \\ k" : "m \\ k");
  excerpt.lines[0].forEach((_, k) => add(head, "th", excerpt.first_k + k));
  excerpt.lines.forEach((cells, line) => {
    const row = add(table, "tr");
    add(row, "th", excerpt.first_line + line);
    for (const cell of cells) add(row, "td", cell[field]).className = cell.wrong ? field : "";
  });
}

/** An operand's way between memory and the tensor core. The hops that a finding names stand out. */
function drawOperand(parent, operand, findings) {
  const isBroken = operand.excerpt.lines.flat().some((cell) => cell.wrong);
  const details = Object.assign(add(parent, "details"), { open: isBroken });
  const summary = add(details, "summary");
  add(summary, "b", operand.role);
  summary.append(` ${operand.buffer}${operand.layout ? `: ${operand.layout}` : ""}${operand.stages ? `; stages: ${operand.stages}` : ""}`);
  const way = add(summary, "ol");
  const blamed = findings.flatMap(({ sites }) => sites.slice(0, 2).map((site) => site.ptx_line));
  for (const site of operand.way) {
    const hop = add(way, "li");
    hop.className = isBroken && blamed.includes(site.ptx_line) ? "broken" : "";
    add(hop, "b", site.instruction.split(".").slice(0, 2).join("."));
    add(hop, "div", `${site.source ?? ""} ptx ${site.ptx_line}${hop.className ? " (named in the warning)" : ""}`);
    add(hop, "div", site.note);
  }
  if (!operand.excerpt.lines.length) return;
  const pair = add(details, "div");
  drawExcerpt(pair, operand, "read", `The elements of ${operand.buffer} that one MMA ${operand.role === "D" ? "is stored to" : "gets"}.`);
  if (operand.excerpt.lines.flat().some((cell) => cell.read !== cell.meant)) drawExcerpt(pair, operand, "meant", "The same with the fix.");
}

function drawInference({ products, findings, notes }) {
  for (const product of products) {
    const section = add($("inference"), "section");
    add(section, "h2", product.formula);
    add(section, "p", [product.tiling, ...product.notes].join(" "));
    for (const operand of product.operands) drawOperand(section, operand, findings);
  }
  if (products.length) add($("inference"), "p", notes.join(" "));
}

if (data.inference) drawInference(data.inference);
document.title = $("title").textContent = data.title;
$("text").textContent = data.text;
for (const chart of data.charts ?? []) new Chart(chart);
for (const map of (data.maps ?? []).sort((a, b) => b.compared - a.compared)) new ValueMap(map);
if (data.explanations?.length) {
  $("why").hidden = false;
  for (const { result } of data.explanations) add($("element"), "option", result.name);
  $("element").onchange = () => explain($("element").selectedIndex);
  $("step").oninput = showStep;
  explain(0);
}
drawAll();
