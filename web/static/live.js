// Keeps the page current. On each server-sent event it fetches the page again and changes only the nodes that
// differ, so scroll, selection, focus and opened details all stay.

const PAUSE = 400; // Milliseconds between fetches, however fast the log moves.
const link = document.getElementById("link");
let source, busy, stale;

function show(state) {
  link.textContent = state;
  link.className = `link light ${state === "Live" ? "good" : "bad"}`;
}

// A hidden tab lets go of its stream: a browser allows only six connections to one server.
function connect() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource("/events");
  source.onmessage = refresh;
  source.onerror = () => {
    show("Offline");
    if (source.readyState === EventSource.CLOSED) setTimeout(connect, 5000);
  };
}

async function refresh() {
  stale = true;
  if (busy) return;
  busy = true;
  while (stale) {
    stale = false;
    await redraw().then(() => show("Live"), () => show("Offline"));
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
  }
  busy = false;
}

async function redraw() {
  const url = new URL(location);
  const entries = document.getElementById("entries");
  if (entries?.hasAttribute("data-more")) return; // The reader is in the middle of a long transcript.
  if (entries) url.searchParams.set("from", entries.dataset.next);
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const root = document.documentElement;
  const following = entries && scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 40;
  document.title = fresh.title;
  for (const id of ["nav", "main"]) morph(document.getElementById(id), fresh.getElementById(id));
  if (following) scrollTo(0, root.scrollHeight);
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.id === "entries") {
    stale ||= fresh.hasAttribute("data-more");
    old.dataset.next = fresh.dataset.next;
    old.append(...fresh.children);
  } else if (!old.matches("form, [data-keep]") && !old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// An element with an id is matched by it, and any other node with the next of its kind. Moving a node would drop
// a selection in it, so whatever has gone is removed first, and what is new is put in around the rest.
function morphChildren(old, fresh) {
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) spare.get(key(node))?.push(node) ?? spare.set(key(node), [node]);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    while (kept?.id && place !== kept && place?.nodeType === Node.TEXT_NODE) place = place.nextSibling;
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  if (!navigator.clipboard) return; // It needs localhost or HTTPS. The command is selected all the same.
  await navigator.clipboard.writeText(command.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
document.addEventListener("change", ({ target }) => target.matches("select") && target.form.requestSubmit());
document.addEventListener("visibilitychange", connect);
connect();
