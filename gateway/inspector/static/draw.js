// Builds the page's elements. Traffic only ever becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const HUES = [215, 160, 280, 35, 325, 190, 95, 250, 55, 135];
const hues = new Map();

const REASONS = {
  unbound: "No binding allows this. `gateway suggest` prints the one that would.",
  key: "A token stood in a key, where nothing is restored.",
  condition: "The binding's `when` did not hold.",
  token_only: "The argument must be a token and nothing else.",
  unknown_token: "The token is unknown in this session, or has expired.",
  damaged_token: "The model did not copy the token exactly.",
  lossy_stand_in: "A hidden, hinted or masked stand-in has no way back.",
  unsafe_in_shell: "No quoting makes the value safe in a shell command.",
  unsafe_in_sql: "In SQL the value is not between single quotes, or holds a backslash.",
  invalid_arguments: "The arguments hold a token and are not valid JSON.",
  schema: "The real value does not fit the tool's schema.",
  state: "State could not fill the argument.",
  node: "This node may not have values restored into this tool.",
};
const DECISIONS = {
  restored: "A binding gave it real values.",
  passed: "It needed no real value.",
  withheld: "Another call of the same reply was refused.",
};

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

export function listItem(request) {
  const replaced = request.stopped.filter(({ action }) => action !== "refused")
    .reduce((sum, { count }) => sum + count, 0);
  const button = el("button", "",
    el("span", "line",
      el("time", "", clock(request.time)),
      el("b", "", request.protocol),
      badge(request.status < 400 ? "fine" : "refused", String(request.status))),
    el("span", "line quiet",
      el("span", "", `${replaced} replaced`),
      ...request.calls.slice(-2).map((call) => el("code", call.decision, call.tool)),
      !request.calls.length && request.code && el("code", "refused", request.code)));
  button.dataset.id = request.id;
  button.tabIndex = -1;
  return el("li", "", button);
}

export function detail(request, body) {
  const facts = [
    clock(request.time),
    request.caller && `caller ${request.caller}`,
    request.session && `session ${request.session}`,
    request.node && `node ${request.node}`,
    request.streamed && "streamed",
    `${request.overhead_ms.toFixed(1)} ms in the gateway`,
  ];
  const stopped = request.stopped.map(({ direction, class: cls, action, count }) =>
    chip(cls, `${cls} ×${count} · ${action}${direction === "reply" ? " in the reply" : ""}`));
  const revealed = Object.entries(request.revealed).map(([cls, count]) =>
    chip(cls, `${cls} ×${count} · revealed`));
  const outcome = `${request.status} ${request.code ?? ""}`.trim();
  return el("div", "",
    el("h2", "", request.protocol, badge(request.status < 400 ? "fine" : "refused", outcome)),
    el("p", "quiet", facts.filter(Boolean).join(" · ")),
    el("p", "chips", ...stopped, ...revealed),
    request.calls.length && el("h3", "", "Tool calls in the reply"),
    ...request.calls.map(toolCall),
    el("h3", "", "What the model saw"),
    body.note && el("p", "quiet", `Not shown. ${body.note}`),
    body.rows_left_out && el("p", "quiet", `The first ${body.rows_left_out} rows are left out.`),
    ...(body.sections ?? []).map(section));
}

function toolCall(call) {
  const reason = call.reason ? REASONS[call.reason] ?? call.reason : DECISIONS[call.decision] ?? "";
  const flows = call.arguments.map((argument) =>
    el("span", "flow", argument.class && chip(argument.class), argument.class && " → ",
      el("code", "", argument.path), argument.outcome !== call.decision && ` ${argument.outcome}`));
  return el("div", `call ${call.decision}`,
    el("p", "line", el("b", "", call.tool), badge(call.decision), ...flows),
    el("p", "quiet", ...withCode(reason)));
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

function countFlows(requests) {
  const flows = new Map();
  for (const call of requests.flatMap((request) => request.calls)) {
    for (const { path, class: cls, outcome } of call.arguments) {
      if (!cls) continue;
      const key = JSON.stringify([call.tool, path, cls, outcome]);
      const flow = flows.get(key) ?? { tool: call.tool, path, cls, outcome, count: 0 };
      flows.set(key, { ...flow, count: flow.count + 1 });
    }
  }
  return [...flows.keys()].sort().map((key) => flows.get(key));
}

// Classes on the left, a row for each destination on the right, and a curve between them.
export function flowPicture(requests) {
  const ROW = 46, WIDTH = 64;
  const flows = countFlows(requests);
  if (!flows.length) return el("p", "quiet", "No tool call has held a token yet.");
  const classes = [...new Set(flows.map((flow) => flow.cls))];
  const height = flows.length * ROW;
  const curves = flows.map((flow, at) => {
    const from = ((classes.indexOf(flow.cls) + 0.5) * height) / classes.length;
    const to = (at + 0.5) * ROW;
    const d = `M0 ${from} C${WIDTH / 2} ${from} ${WIDTH / 2} ${to} ${WIDTH} ${to}`;
    return coloured(svg("path", { d, class: flow.outcome }), flow.cls);
  });
  const destinations = flows.map(({ tool, path, cls, outcome, count }) => {
    const item = el("li", "", el("code", "", `${tool}(${path})`), el("small", outcome, `${outcome} ×${count}`));
    item.title = `${cls} to ${tool}(${path}): ${outcome} ×${count}`;
    return item;
  });
  return el("div", "picture",
    el("ul", "classes", ...classes.map((cls) => el("li", "", chip(cls)))),
    svg("svg", { width: WIDTH, height, "aria-hidden": "true" }, ...curves),
    el("ul", "destinations", ...destinations));
}
