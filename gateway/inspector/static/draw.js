// Builds the page's elements. Traffic only ever becomes a text node, never markup.

import { OUTCOMES, aboutBody, aboutCall, aboutEnding, aboutNoBody, aboutObserving } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";
const HUES = [215, 160, 280, 35, 325, 190, 95, 250, 55, 135];
const hues = new Map();

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

function coloured(node, cls) {
  if (!hues.has(cls)) hues.set(cls, HUES[hues.size % HUES.length]);
  node.style.setProperty("--hue", hues.get(cls));
  return node;
}

const chip = (cls, text = cls) => coloured(el("span", "chip", text), cls);
const badge = (kind, text = kind) => el("span", `badge ${kind}`, text);
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", "", part) : part));

export function marked(pieces) {
  const text = el("pre");
  for (const piece of pieces) {
    const mark = piece.kind && el("mark", piece.kind, piece.text);
    if (piece.kind === "stand-in") coloured(mark, piece.class).title = piece.class;
    if (piece.kind === "late") mark.title = "The gateway knows this value now, so it is not shown.";
    text.append(mark || piece.text);
  }
  return text;
}

function statusBadge({ status, code }, withItsCode) {
  const text = [status ?? "running", withItsCode && code].filter(Boolean).join(" ");
  return badge(!status ? "running" : status < 400 && !code ? "fine" : "refused", text);
}

const note = (text, className = "quiet") => text && el("p", className, ...withCode(text));

export function row(request) {
  const { calls, observed } = request;
  const tools = [...calls.map((call) => [call.decision, call.tool]), ...(observed?.calls ?? []).map((call) => ["observed", call.tool])];
  return [
    el("span", "line single",
      el("time", "", clock(request.time)),
      el("b", "", request.model ?? request.protocol),
      statusBadge(request)),
    el("span", "excerpt", request.excerpt),
    el("span", "line quiet",
      el("span", "", request.caller),
      observed && el("span", "observed", "observed"),
      ...tools.slice(-2).map(([kind, tool]) => el("code", kind, tool)),
      !calls.length && request.code && el("code", "refused", request.code)),
  ];
}

export function detail({ request, suggest, ...body }) {
  const { calls, observed } = request;
  const facts = [
    new Date(request.time * 1000).toLocaleString([], { hourCycle: "h23" }),
    request.model && request.protocol,
    request.upstream && `to ${request.upstream}`,
    request.caller && `caller ${request.caller}`,
    request.session && `session ${request.session}`,
    request.node && `node ${request.node}`,
    request.streamed && "streamed",
    `${request.overhead_ms.toFixed(1)} ms in the gateway`,
    request.trace_id && `trace ${request.trace_id}`,
  ];
  const counted = (counts, wording) => counts.map(({ direction, class: cls, action, count }) =>
    chip(cls, `${cls} ×${count} · ${wording ?? action}${direction === "reply" ? " in the reply" : ""}`));
  const revealed = Object.entries(request.revealed).map(([cls, count]) =>
    chip(cls, `${cls} ×${count} · revealed`));
  const address = el("a", "", request.id);
  address.href = `?request=${encodeURIComponent(request.id)}`;
  const everyCall = [...calls, ...observed?.calls ?? []];
  const lacksBinding = everyCall.some(({ reason }) => reason === "unbound" || reason === "needs_within");
  return el("div", "",
    el("h2", "", request.model ?? request.protocol, statusBadge(request, true), address),
    el("p", "quiet", facts.filter(Boolean).join(" · ")),
    note(aboutObserving(request), "notice observed"),
    el("p", "chips", ...counted(request.stopped), ...counted(observed?.found ?? [], "observed"), ...revealed),
    note(aboutEnding(request)),
    request.message && el("h3", "", "What the client was told"),
    note(request.message, "notice refused"),
    everyCall.length && el("h3", "", "Tool calls"),
    ...calls.map((call) => toolCall(call, false)),
    ...(observed?.calls ?? []).map((call) => toolCall(call, true)),
    lacksBinding && suggest && el("p", "quiet", "For all that traffic needed, run ", el("code", "command", suggest)),
    ...bodyOf(request, body));
}

function bodyOf(request, { sections, note: whyNot, rows_left_out: leftOut }) {
  if (!sections) return [el("h3", "", "The body"), note(whyNot ? `Not shown. ${whyNot}` : aboutNoBody(request))];
  const [heading, caveat] = aboutBody(request);
  const turns = sections.filter(({ turn }) => turn).reverse();
  return [
    el("h3", "", heading, turns.length > 1 && el("small", "", " newest turn first")),
    note(caveat),
    ...[...turns, ...sections.filter(({ turn }) => !turn)].map(section),
    leftOut && note(`The body's first ${leftOut} rows are left out.`),
  ];
}

function toolCall(call, isObserved) {
  const kind = isObserved ? "observed" : call.decision;
  const flows = call.arguments.map((argument) =>
    el("span", "flow", argument.class && chip(argument.class), argument.class && " → ",
      el("code", "", argument.path), !isObserved && argument.outcome !== kind && ` ${argument.outcome}`));
  return el("div", `call ${kind}`,
    el("p", "line", el("b", "", call.tool), badge(kind), ...flows),
    note(aboutCall(call, isObserved)));
}

function pathLabel(path) {
  return el("dt", "", ...path.split(/(?=\.)/).flatMap((step) => [el("wbr"), step]));
}

function section({ title, turn, rows }) {
  const said = rows.filter((row) => !(turn && row.path === "role"));
  const list = el("dl");
  for (const row of said) list.append(pathLabel(row.path), el("dd", "", marked(row.pieces)));
  const details = el("details", "", el("summary", "", title), list);
  details.open = turn || rows.some((row) => row.pieces.some((piece) => piece.class));
  return details;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Classes on the left, a row for each destination on the right, and a curve between them.
export function flowPicture(counted, hasMore) {
  const ROW = 46, WIDTH = 64;
  const flows = counted.map(([tool, path, cls, outcome, count]) => ({ tool, path, cls, outcome, count }));
  if (!flows.length) return [note("No tool call has held a protected value yet.")];
  const classes = [...new Set(flows.map((flow) => flow.cls))];
  const height = flows.length * ROW;
  const curves = flows.map((flow, at) => {
    const from = ((classes.indexOf(flow.cls) + 0.5) * height) / classes.length;
    const to = (at + 0.5) * ROW;
    const d = `M0 ${from} C${WIDTH / 2} ${from} ${WIDTH / 2} ${to} ${WIDTH} ${to}`;
    return coloured(svg("path", { d, class: flow.outcome }), flow.cls);
  });
  const destinations = flows.map(({ tool, path, cls, outcome, count }) => {
    const fate = `${OUTCOMES[outcome] ?? outcome} ×${count}`;
    const place = el("code", "", el("span", "tool", tool), el("span", "argument", `(${path})`));
    const item = el("li", "", place, el("small", outcome, fate));
    item.title = `${cls} to ${tool}(${path}): ${fate}`;
    return item;
  });
  const picture = el("div", "picture",
    el("ul", "classes", ...classes.map((cls) => el("li", "", chip(cls)))),
    svg("svg", { width: WIDTH, height, "aria-hidden": "true" }, ...curves),
    el("ul", "destinations", ...destinations));
  return hasMore ? [picture, note("There were more destinations. The audit log has them all.")] : [picture];
}
