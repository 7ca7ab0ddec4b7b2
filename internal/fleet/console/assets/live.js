// Keeps the elements marked data-live up to date. The server says when something
// has changed; the page then loads itself again and patches what differs.

let stream, retry;
let loading = false;
let outdated = false;

// patch makes a node equal to a fresh one. Nodes that stay keep the focus and
// what was typed. One whose id differs is another thing, and is replaced.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE || node.nodeName !== fresh.nodeName || node.id !== fresh.id) {
    node.replaceWith(fresh);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const children = [...node.childNodes];
  const wanted = [...fresh.childNodes];
  wanted.forEach((child, i) => (i < children.length ? patch(children[i], child) : node.append(child)));
  children.slice(wanted.length).forEach((child) => child.remove());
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
  if (!response.ok || document.querySelector(":popover-open")) return;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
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
