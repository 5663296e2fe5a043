// Keeps the page in step with the gateway. The key travels only in a header.

import { detail, el, flowPicture, marked, row } from "./draw.js";

const POLL_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 5000;
const RECHECK_MILLISECONDS = 15000;
const ROWS_AT_A_TIME = 200, MOST_ROWS = 2000;
const FILTERS = ["status", "tool", "client"];
const $ = (id) => document.getElementById(id);

let requests = [];
let chosen = null;
let most = ROWS_AT_A_TIME;
let ended = 0;
let opened = { state: "", at: 0 };
let polls = 0, openings = 0, timer = null;

async function ask(path, options = {}) {
  const headers = { authorization: `Bearer ${encodeURIComponent(sessionStorage.inspectorKey ?? "")}` };
  const response = await fetch(`/gateway/inspector/${path}`, { ...options, headers });
  if (response.status === 401) lock("That is not this gateway's key. It changes at each start.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Only what has changed is drawn again, so that focus, selection and scrolling stay.
function redraw(node, data, draw) {
  const drawn = JSON.stringify(data);
  if (node.drawn !== drawn) node.replaceChildren(...draw());
  node.drawn = drawn;
}

function setStatus(text, className) {
  setText($("status"), text);
  $("status").className = className;
}

function sayInDetail(text) {
  opened = { state: "", at: 0 };
  redraw($("detail"), text, () => [el("p", "quiet", text)]);
}

function lock(message) {
  delete sessionStorage.inspectorKey;
  openings += 1;
  sayInDetail("");
  $("requests").replaceChildren();
  setStatus(message, "refused");
  $("main").hidden = $("observing").hidden = true;
  $("unlock").hidden = false;
  $("key").focus();
}

async function poll() {
  const turn = ++polls;
  clearTimeout(timer);
  if (!sessionStorage.inspectorKey || document.hidden) return;
  const query = Object.fromEntries(FILTERS.map((name) => [name, $(`by-${name}`).value]));
  const body = JSON.stringify({ ...query, text: $("find").value, most });
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  const list = await ask("requests", { method: "POST", body, signal }).catch(() => null);
  if (turn !== polls || !sessionStorage.inspectorKey) return;
  if (list) showList(list);
  else {
    setStatus("No answer from the gateway, so the list is out of date. Trying again.", "refused");
    sayInDetail("The request is closed until the gateway answers again.");
  }
  timer = setTimeout(poll, list?.counts.unread ? 50 : POLL_MILLISECONDS);
}

function showList(list) {
  $("unlock").hidden = true;
  $("main").hidden = false;
  if (list.silent_workers) setStatus(`Workers that do not answer: ${list.silent_workers}. Their requests are missing.`, "refused");
  else setStatus("Live", "live");
  $("observing").hidden = !list.observing.length;
  setText($("observing"), list.observing.join(" "));
  ({ requests, counts: { ended } } = list);
  showRows();
  showCounts(list.counts);
  for (const name of FILTERS) showChoices($(`by-${name}`), name, list.choices[name]);
  redraw($("flows"), [list.flows, list.counts.more_flows], () => flowPicture(list.flows, list.counts.more_flows));
  choose($("follow").checked ? requests[0]?.id : chosen);
}

function showRows() {
  const list = $("requests");
  const items = new Map([...list.children].map((item) => [item.firstChild.dataset.id, item]));
  const listed = new Set(requests.map((request) => request.id));
  for (const [id, item] of items) if (!listed.has(id)) item.remove();
  requests.forEach((request, at) => {
    const item = items.get(request.id) ?? list.insertBefore(el("li", "", el("button")), list.children[at] ?? null);
    item.firstChild.dataset.id = request.id;
    redraw(item.firstChild, request, () => row(request));
  });
}

function showCounts({ matching, kept, dropped, unread }) {
  const number = (count) => count.toLocaleString();
  setText($("counts"), [
    matching === kept ? `${number(kept)} kept.` : `${number(matching)} of ${number(kept)} match.`,
    unread && `Still searching ${number(unread)}.`,
    requests.length < matching && `The newest ${number(requests.length)} are listed.`,
    dropped && `${number(dropped)} older ones are now only in the audit log.`,
  ].filter(Boolean).join(" "));
  $("none").hidden = kept > 0;
  $("more").hidden = requests.length >= Math.min(matching, MOST_ROWS);
}

function showChoices(select, name, choices) {
  const { value } = select;
  const options = [...new Set([...choices, value])].filter(Boolean);
  redraw(select, options, () => [new Option(`Any ${name}`, ""), ...options.map((each) => new Option(each, each))]);
  select.value = value;
}

// The open request is fetched again when any other ends, since that may declare or erase some of it.
async function choose(id) {
  const isAnother = id !== chosen;
  chosen = id;
  const listed = requests.find((each) => each.id === id);
  for (const button of $("requests").querySelectorAll("button")) {
    button.setAttribute("aria-current", button.dataset.id === id);
    button.tabIndex = button.dataset.id === (listed ?? requests[0]).id ? 0 : -1;
  }
  const state = JSON.stringify([id, ended, listed]);
  if (state === opened.state && Date.now() < opened.at + RECHECK_MILLISECONDS) return;
  const turn = ++openings;
  if (!id) return sayInDetail("A request opens here.");
  opened = { state, at: Date.now() };
  const body = await ask(`requests/${encodeURIComponent(id)}`).catch(() => null);
  // An answer that was overtaken is still better than none, while it is of the same request.
  if (id !== chosen || !sessionStorage.inspectorKey || turn < $("detail").turn) return;
  $("detail").turn = turn;
  if (!body) return sayInDetail("The gateway did not give this request. Trying again.");
  if (!body.request) return sayInDetail("This gateway keeps no request of this id. It may be too old, from before a restart, or another replica's. The audit log has its line.");
  redraw($("detail"), body, () => [detail(body)]);
  if (isAnother) $("detail").scrollTop = 0;
}

function follow(isOn) {
  $("follow").checked = isOn;
  history.replaceState(null, "", location.pathname + (isOn || !chosen ? "" : `?request=${encodeURIComponent(chosen)}`));
}

function chooseByHand(button) {
  if (!button) return;
  button.focus();
  choose(button.dataset.id);
  follow(false);
}

$("requests").addEventListener("click", (event) => chooseByHand(event.target.closest("button")));
$("requests").addEventListener("keydown", (event) => {
  const item = event.target.closest("li");
  if (!item) return;
  const targets = {
    ArrowDown: item.nextSibling,
    ArrowUp: item.previousSibling,
    Home: item.parentNode.firstChild,
    End: item.parentNode.lastChild,
  };
  if (!(event.key in targets)) return;
  event.preventDefault();
  chooseByHand(targets[event.key]?.firstChild);
});
for (const name of ["pointerdown", "focusin", "wheel"]) {
  $("detail").addEventListener(name, () => chosen && $("follow").checked && follow(false), { passive: true });
}
$("follow").addEventListener("change", () => {
  follow($("follow").checked);
  poll();
});

$("search").addEventListener("input", () => {
  most = ROWS_AT_A_TIME;
  follow(true);
  polls += 1;
  clearTimeout(timer);
  timer = setTimeout(poll, 200);
});
$("search").addEventListener("submit", (event) => event.preventDefault());
$("more").addEventListener("click", () => {
  most = Math.min(most + ROWS_AT_A_TIME, MOST_ROWS);
  poll();
});

$("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  const { summary, pieces } = await ask("try", { method: "POST", body: $("text").value })
    .catch((error) => ({ summary: error.message, pieces: [] }));
  $("tried").replaceChildren(marked(pieces), el("p", "quiet", summary));
});
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("try").requestSubmit();
});

$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.inspectorKey = $("key").value.trim().split("#").pop();
  $("key").value = "";
  poll();
});

function start() {
  if (location.hash.length > 1) sessionStorage.inspectorKey = location.hash.slice(1);
  const named = new URLSearchParams(location.search).get("request")?.trim();
  chosen = named ? named.replace(/\W/g, "_") : null;
  follow(!chosen);
  if (sessionStorage.inspectorKey) poll();
  else lock("");
}

$("base-url").textContent = `${location.origin}/v1`;
addEventListener("hashchange", start);
document.addEventListener("visibilitychange", poll);
start();
