// Keeps the elements marked data-live up to date. The server says when something
// has changed; the page then loads itself again and patches what differs.

let stream, retry;
let loading = false;
let outdated = false;

// identity tells what a node stands for. A row is known by its first link or form, so
// that it keeps the focus when others come and go, and never hands it to another's button.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const name = (element) => element?.getAttribute("id") ?? element?.getAttribute("href") ?? element?.getAttribute("name");
  const row = node.matches("[data-row], tr") ? name(node.querySelector("a[href], [id]")) : null;
  return `${node.nodeName} ${name(node) ?? row ?? ""}`;
}

// patch makes a node equal to a fresh one. Nodes that stay keep the focus and what was typed.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const present = Map.groupBy(node.childNodes, identity);
  const wanted = [...fresh.childNodes].map((child) => {
    const same = present.get(identity(child))?.shift();
    if (same) patch(same, child);
    return same ?? child;
  });
  for (const gone of [...present.values()].flat()) gone.remove();
  let next = node.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

const topic = () => document.querySelector("[data-topic]")?.dataset.topic;

function update(page) {
  const [focused, before] = [document.activeElement, topic()];
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.getAttribute("id"));
    if (fresh) patch(region, fresh);
  }
  // A row that moves loses the focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  // "You resumed it" must not stand above a campaign that has halted again.
  if (topic() !== before) document.querySelectorAll("[data-answer]").forEach((answer) => answer.remove());
}

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

async function refresh() {
  outdated = true;
  if (loading) return;
  loading = true;
  try {
    // A question must not change under the operator who is reading it.
    while (outdated && !document.querySelector(":popover-open")) {
      outdated = false;
      await load();
    }
  } catch {
    showOffline(true);
  } finally {
    loading = false;
  }
}

async function load() {
  const response = await fetch(location.href, { headers: { "Pawl-Live": "1" } });
  // The session has ended, and a reload leads to the sign-in page.
  if (response.redirected) return location.reload();
  showOffline(response.status >= 500);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status < 500 && !document.querySelector(":popover-open")) update(page);
}

// Only a visible tab listens, since browsers allow few connections to one server.
function listen() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden || !document.body.dataset.changes) return;
  stream = new EventSource(document.body.dataset.changes);
  stream.onmessage = refresh;
  stream.onerror = () => {
    stream.close();
    refresh();
    retry = setTimeout(listen, 3000);
  };
}

document.addEventListener("visibilitychange", listen);
document.addEventListener("pawl:replaced", listen);
document.addEventListener("toggle", (event) => event.newState === "closed" && stream && refresh(), true);
listen();
