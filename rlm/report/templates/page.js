// Draws the tree of calls. Only the rows in view are in the document, and a run's text is only ever set as text.
"use strict";

const ROW_HEIGHT = 28;
const ROWS_DRAWN = 32;
const OPEN_ROWS = 16;
const STATES = { ok: "answered", sent: "in flight", queued: "in a batch", unusable: "unusable reply", lost: "no reply", refused: "refused" };

const byId = (id) => document.getElementById(id);
const commas = (number) => number.toLocaleString("en-US");
const plural = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
const hasFailed = (attempt) => attempt.state !== "ok" && attempt.state !== "sent";

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${+seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

function time({ attempts, start, end }) {
  const last = attempts.at(-1);
  return last?.state === "sent" ? "in flight" : last?.unended ? "unknown" : duration(end - start);
}

function money({ cost, reserved }) {
  if (cost === null) return "unknown";
  if (cost > 0 && cost < 0.0001) return "< $0.0001";
  return `${reserved ? "≤ " : ""}$${cost.toFixed(cost >= 1 ? 2 : 4)}`;
}

// Thousands of siblings are gathered in groups, so that the whole run can be seen at once.
function grouped(nodes) {
  if (nodes.length <= 100) return nodes;
  const size = [25, 50, 100, 250, 500, 1000].find((size) => nodes.length <= size * 16) ?? 2000;
  const groups = [];
  for (let at = 0; at < nodes.length; at += size) {
    const children = nodes.slice(at, at + size);
    groups.push({ kind: "group", label: `${commas(at + 1)}–${commas(at + children.length)}`, attempts: [], children });
  }
  return groups;
}

function flawOf({ attempts, cells }) {
  if (attempts.length && hasFailed(attempts.at(-1))) return "failed";
  if (cells?.at(-1)?.failed) return "error";
  if (cells?.length === 0) return "no code ran";
  return attempts.some(hasFailed) ? "retried" : "";
}

// Links a node to those around it, and totals all that lies under it.
function prepare(node, parent) {
  node.parent = parent;
  node.depth = parent ? parent.depth + 1 : -1;
  node.children = node.kind === "group" ? node.children : grouped(node.children ?? []);
  node.flaw = flawOf(node);
  Object.assign(node, { start: Infinity, end: 0, cost: 0, reserved: false, calls: 0, failed: 0, retried: 0 });
  node.children.forEach((child, index) => {
    child.position = index + 1;
    prepare(child, node);
    node.calls += child.calls + (child.attempts.length > 0);
    node.failed += child.failed + (child.flaw === "failed" || child.flaw === "error");
    node.retried += child.retried + (child.flaw === "retried");
  });
  const tierOf = (parts) => (parts.every((part) => part.tier === parts[0].tier) ? parts[0]?.tier : "all");
  node.tier = tierOf([...node.attempts, ...node.children]);
  node.tierBelow = tierOf(node.children);
  for (const part of [...node.attempts, ...node.children]) {
    node.start = Math.min(node.start, part.start);
    node.end = Math.max(node.end, part.end);
    node.cost = node.cost === null || part.cost === null ? null : node.cost + part.cost;
    node.reserved ||= Boolean(part.reserved);
  }
}

function* below(node) {
  for (const child of node.children) {
    yield child;
    yield* below(child);
  }
}

function textOf(node) {
  const cells = (node.cells ?? []).flatMap((cell) => [cell.code, cell.output]);
  const replies = node.attempts.flatMap((attempt) => [attempt.reply, attempt.error]);
  return (node.text ??= [node.label, node.prompt, ...replies, ...cells].join("\n").toLowerCase());
}

function describe(node) {
  const block = (heading, text, className) => {
    const pre = make("pre", className, text);
    pre.tabIndex = 0;
    return text ? make("div", "", make("h4", "", heading), pre) : null;
  };
  const pair = (...blocks) => blocks.some(Boolean) && make("div", "pair", ...blocks);
  const under = node.calls ? ` · ${plural(node.calls, "call")} under it` : "";
  const name = { call: "Call", group: `Numbers ${node.label}` }[node.kind] ?? node.label;
  const parts = [make("p", "", make("b", "", name), `${under} · ${time(node)} · cost ${money(node)}`)];
  node.attempts.forEach((attempt, index) => {
    const facts = [
      node.attempts.length > 1 ? `Attempt ${index + 1}: ${STATES[attempt.state]}` : STATES[attempt.state],
      `${attempt.tier} ${attempt.model}`,
      `at ${duration(attempt.start)}${attempt.unended ? "" : `, for ${duration(attempt.end - attempt.start)}`}`,
      `${attempt.reserved ? "at most " : ""}${commas(attempt.tokens[0])} tokens in, ${commas(attempt.tokens[1])} out`,
    ];
    parts.push(make("p", "note", facts.join(" · "), attempt.error && make("span", "bad", attempt.error)));
  });
  const asked = { turn: "The last message to the model", child: "Question" }[node.kind] ?? "Prompt";
  const reply = node.attempts.findLast((attempt) => attempt.reply)?.reply;
  parts.push(pair(block(asked, node.prompt, "code"), block("Reply", reply, "output")));
  for (const cell of node.cells ?? []) {
    parts.push(pair(block("Code", cell.code, "code"), block("Output", cell.output, cell.failed ? "output bad" : "output")));
  }
  return parts.filter(Boolean);
}

class Timeline {
  constructor({ nodes, resumes }) {
    this.top = { kind: "top", attempts: [], children: nodes };
    prepare(this.top, null);
    this.nodes = [...below(this.top)];
    this.nodes.forEach((node, index) => (node.id = `node-${index}`));
    this.resumes = resumes;
    this.tree = byId("tree");
    this.drawn = new Map();
    this.drawAxis();
    this.openWhatFits();
    this.filter();

    this.tree.addEventListener("scroll", () => this.draw());
    this.tree.addEventListener("keydown", (event) => this.press(event));
    this.tree.addEventListener("click", (event) => this.click(event));
    byId("filter").addEventListener("input", () => this.filter());
    byId("troubled").addEventListener("change", () => this.filter());
    for (const button of document.querySelectorAll("[data-attempt]")) {
      const node = this.nodes.find((node) => node.attempts.some((attempt) => attempt.id === +button.dataset.attempt));
      if (node) button.addEventListener("click", () => this.reveal(node));
      else button.remove();
    }
  }

  drawAxis() {
    this.span = Math.max(this.top.end, 0.01);
    const unit = this.span > 7200 ? 3600 : this.span > 300 ? 60 : 1;
    const power = unit * 10 ** Math.floor(Math.log10(this.span / unit / 6));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor * 6 >= this.span);
    this.tree.style.setProperty("--step", `${(100 * step) / this.span}%`);
    for (let at = 0; at < this.span * 0.92; at += step) {
      byId("axis").append(this.place(make("span", "tick", at ? duration(at) : "0"), at));
    }
  }

  openWhatFits() {
    let room = OPEN_ROWS - this.top.children.length;
    for (const node of this.nodes.toSorted((a, b) => a.depth - b.depth)) {
      node.open = (node.parent === this.top || node.parent.open) && node.children.length <= room;
      if (node.open) room -= node.children.length;
    }
  }

  place(element, start, end) {
    element.style.left = `${(100 * start) / this.span}%`;
    if (end !== undefined) element.style.width = `${(100 * (end - start)) / this.span}%`;
    return element;
  }

  filter() {
    const words = byId("filter").value.trim().toLowerCase();
    const troubled = byId("troubled").checked;
    const wanted = (node) => (!troubled || node.flaw) && (!words || textOf(node).includes(words));
    // A filter opens the way to its matches, and puts things back when it is cleared.
    if (this.kept) this.nodes.forEach((node) => (node.open = node.wasOpen));
    else this.nodes.forEach((node) => (node.wasOpen = node.open));
    this.kept = words || troubled ? new Set() : null;
    const matches = this.kept ? this.nodes.filter(wanted) : [];
    for (const match of matches) {
      this.kept.add(match);
      for (let node = match.parent; node; node = node.parent) {
        this.kept.add(node);
        node.open = true;
      }
    }
    byId("matches").value = this.kept ? `${commas(matches.length)} found` : "";
    this.tree.scrollTop = 0;
    this.list();
  }

  childrenOf(node) {
    return this.kept ? node.children.filter((child) => this.kept.has(child)) : node.children;
  }

  list() {
    this.rows = [];
    const add = (node) => {
      this.rows.push(node);
      if (node.open) this.childrenOf(node).forEach(add);
    };
    this.childrenOf(this.top).forEach(add);
    byId("rows").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    byId("rows").replaceChildren();
    this.drawn.clear();
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.tree.scrollTop / ROW_HEIGHT) - 8);
    const inView = this.rows.slice(first, first + ROWS_DRAWN);
    this.drawn = new Map(inView.map((node, index) => [node, this.drawn.get(node) ?? this.row(node, first + index)]));
    byId("rows").replaceChildren(...this.drawn.values());
    this.drawn.forEach((row, node) => (row.ariaSelected = node === this.chosen));
    if (this.drawn.has(this.chosen)) this.tree.setAttribute("aria-activedescendant", this.chosen.id);
    else this.tree.removeAttribute("aria-activedescendant");
  }

  row(node, index) {
    const isCall = node.kind === "call";
    const failed = node.failed && !node.open ? `${commas(node.failed)} failed` : "";
    const retried = node.retried && !node.open ? `${commas(node.retried)} retried` : "";
    const flag = node.flaw || failed || retried;
    const title = make(
      "span",
      "title",
      make("span", "twist"),
      !isCall && make("span", "label", node.label),
      make("span", "gist", isCall ? node.label : (node.gist ?? (node.calls ? plural(node.calls, "call") : ""))),
      flag && make("span", `pill ${flag.endsWith("retried") ? "partial" : "failed"}`, flag),
    );
    title.style.setProperty("--depth", node.depth);

    const track = make("span", "track", ...this.resumes.map((at) => this.place(make("i", "resume"), at)));
    if (node.children.length) {
      track.append(this.place(make("i", `reach ${node.tierBelow}`), node.start, node.end));
    }
    for (const attempt of node.attempts) {
      const look = `bar ${hasFailed(attempt) ? "fault" : attempt.tier}${attempt.state === "sent" ? " flying" : ""}`;
      track.append(this.place(make("i", look), attempt.start, attempt.end));
    }

    const row = make("div", "row", title, track, make("span", "number", time(node)), make("span", "number", money(node)));
    Object.assign(row, { id: node.id, role: "treeitem", ariaLevel: node.depth + 1 });
    Object.assign(row, { ariaPosInSet: node.position, ariaSetSize: node.parent.children.length });
    if (this.childrenOf(node).length) row.ariaExpanded = Boolean(node.open);
    row.style.top = `${index * ROW_HEIGHT}px`;
    return row;
  }

  choose(node) {
    if (!node || node === this.top) return;
    this.chosen = node;
    const top = this.rows.indexOf(node) * ROW_HEIGHT;
    this.tree.scrollTop = Math.min(top, Math.max(this.tree.scrollTop, top + ROW_HEIGHT - this.tree.clientHeight));
    this.draw();
    byId("detail").replaceChildren(...describe(node));
  }

  toggle(node) {
    node.open = !node.open;
    this.list();
  }

  reveal(node) {
    byId("filter").value = "";
    byId("troubled").checked = false;
    this.filter();
    for (let above = node.parent; above; above = above.parent) above.open = true;
    this.list();
    this.choose(node);
    this.tree.focus({ preventScroll: true });
    byId("calls").scrollIntoView();
    this.showDetail();
  }

  click(event) {
    const row = event.target.closest("[role=treeitem]");
    const [node] = [...this.drawn].find(([, drawn]) => drawn === row) ?? [];
    if (!node) return;
    if (!node.open || node === this.chosen || event.target.closest(".twist")) this.toggle(node);
    this.choose(node);
    this.showDetail();
  }

  // The detail lies under the tree, which on a phone is often under the edge of the screen.
  showDetail() {
    const { top, height } = byId("detail").getBoundingClientRect();
    const hidden = top + Math.min(height, innerHeight * 0.45) - innerHeight;
    if (hidden > 0) scrollBy(0, hidden);
  }

  press(event) {
    const at = this.rows.indexOf(this.chosen);
    const node = this.rows[at];
    const isOpen = node?.open && this.childrenOf(node).length > 0;
    const move = (to) => this.choose(this.rows[Math.max(0, Math.min(this.rows.length - 1, to))]);
    const toggle = () => (node ? this.toggle(node) : move(0));
    const action = {
      ArrowDown: () => move(at + 1),
      ArrowUp: () => move(at - 1),
      PageDown: () => move(at + OPEN_ROWS - 1),
      PageUp: () => move(at - OPEN_ROWS + 1),
      Home: () => move(0),
      End: () => move(Infinity),
      ArrowRight: () => (isOpen ? move(at + 1) : toggle()),
      ArrowLeft: () => (isOpen ? toggle() : this.choose(node?.parent)),
      Enter: toggle,
      " ": toggle,
    }[event.key];
    if (action && !(event.altKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      action();
    }
  }
}

function openTarget(hash) {
  const target = byId(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.documentElement.classList.add("js");
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});
addEventListener("hashchange", () => openTarget(location.hash));
// A second click on a marker changes no address, and its passage may have been closed since.
for (const marker of document.querySelectorAll(".marker")) marker.addEventListener("click", () => openTarget(marker.hash));
if (location.hash) openTarget(location.hash);
if (byId("tree")) new Timeline(JSON.parse(byId("data").textContent));
