// Keeps the page in step with the gateway. The key travels only in a header.

import { detail, el, flowPicture, listItem, marked } from "./draw.js";

const POLL_MILLISECONDS = 1500;
const $ = (id) => document.getElementById(id);

let requests = [];
let chosen = null;
let followsNewest = true;
let timer = null;

async function ask(path, options = {}) {
  const headers = { authorization: `Bearer ${encodeURIComponent(sessionStorage.inspectorKey ?? "")}` };
  const response = await fetch(`/gateway/inspector/${path}`, { ...options, headers });
  if (response.status === 401) lock("That is not this gateway's key. It changes at each start.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

function setStatus(text, className = "") {
  if ($("status").textContent !== text) $("status").textContent = text;
  $("status").className = className;
}

function lock(message) {
  delete sessionStorage.inspectorKey;
  setStatus(message, "refused");
  $("main").hidden = true;
  $("unlock").hidden = false;
  $("key").focus();
}

async function poll() {
  if (!sessionStorage.inspectorKey) return;
  try {
    if (!document.hidden) showList((await ask("requests")).requests);
  } catch {
    if (sessionStorage.inspectorKey) setStatus("The gateway does not answer. Trying again.", "refused");
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MILLISECONDS);
}

// Rows are added and removed one by one, so that focus and scrolling stay where they are.
function showList(latest) {
  $("unlock").hidden = true;
  $("main").hidden = false;
  setStatus("Live. Stand-ins only, never a value.", "live");
  const ids = (list) => list.map((request) => request.id).join();
  if (ids(latest) === ids(requests) && $("flows").firstChild) return;
  requests = latest;
  const list = $("requests");
  const rows = new Map([...list.children].map((row) => [row.firstChild.dataset.id, row]));
  for (const [id, row] of rows) if (!latest.some((request) => request.id === id)) row.remove();
  latest.forEach((request, at) => {
    if (!rows.has(request.id)) list.insertBefore(listItem(request), list.children[at] ?? null);
  });
  $("none").hidden = latest.length > 0;
  $("flows").replaceChildren(flowPicture(latest));
  if (latest.length) choose(followsNewest ? latest[0].id : chosen);
}

// The open request is fetched again with each change, since a new one may declare more of it.
async function choose(id) {
  const isAnother = id !== chosen;
  chosen = id;
  const request = requests.find((each) => each.id === id);
  for (const button of $("requests").querySelectorAll("button")) {
    button.setAttribute("aria-current", button.dataset.id === id);
    button.tabIndex = button.dataset.id === (request ?? requests[0]).id ? 0 : -1;
  }
  if (!request) return;
  const body = await ask(`requests/${id}`).catch((error) => ({ note: error.message }));
  const drawn = JSON.stringify([id, body]);
  if (chosen !== id || $("detail").drawn === drawn) return;
  $("detail").drawn = drawn;
  $("detail").replaceChildren(detail(request, body));
  if (isAnother) $("detail").scrollTop = 0;
}

function chooseByHand(button) {
  if (!button) return;
  followsNewest = false;
  button.focus();
  choose(button.dataset.id);
}

$("requests").addEventListener("click", (event) => chooseByHand(event.target.closest("button")));
$("requests").addEventListener("keydown", (event) => {
  const row = event.target.closest("li");
  if (!row) return;
  const targets = {
    ArrowDown: row.nextSibling,
    ArrowUp: row.previousSibling,
    Home: row.parentNode.firstChild,
    End: row.parentNode.lastChild,
  };
  if (!(event.key in targets)) return;
  event.preventDefault();
  chooseByHand(targets[event.key]?.firstChild);
});
for (const name of ["pointerdown", "focusin", "wheel"]) {
  $("detail").addEventListener(name, () => { followsNewest &&= !chosen; }, { passive: true });
}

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
  history.replaceState(null, "", location.pathname);
  if (sessionStorage.inspectorKey) poll();
  else lock("");
}

$("base-url").textContent = `${location.origin}/v1`;
addEventListener("hashchange", start);
start();
