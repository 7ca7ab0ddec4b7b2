// Comforts for forms. Each of them also works without this file.

function prepare() {
  document.querySelector("[data-reopen]")?.showPopover();

  // Loading a refused form's page again then shows the page, and sends nothing.
  if ("refusal" in document.body.dataset) history.replaceState(null, "", location.href);

  // A sign-in link carries its token in the fragment, which no server or proxy
  // sees. It is only filled in: a link must not sign anybody in by itself.
  const field = document.getElementById("token");
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (field && token) {
    field.value = token;
    history.replaceState(null, "", location.pathname + location.search);
  }
}

// A campaign starts as it was previewed, so an edited form needs a new preview.
function markPreview(stale) {
  if (!document.getElementById("stale")) return;
  document.getElementById("stale").hidden = !stale;
  document.getElementById("create").disabled = stale;
}
document.addEventListener("input", ({ target }) => target.closest("#spec") && markPreview(true));

// A second click would be refused as stale, and that answer would take the place of the first.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  const doubleClick = 1000;
  if (event.target.method !== "post" || event.target.querySelector("progress")) return;
  if (event.timeStamp - sentAt < doubleClick) event.preventDefault();
  else sentAt = event.timeStamp;
});

// Going back must not show the form of a later preview beside an earlier one.
addEventListener("pageshow", () => {
  if (!document.getElementById("stale")) return;
  document.getElementById("spec").reset();
  markPreview(false);
});

// A bundle can take minutes, and only XMLHttpRequest reports an upload's progress.
document.addEventListener("submit", (event) => {
  const form = event.target;
  const progress = form.querySelector("progress");
  if (!progress) return;
  event.preventDefault();
  const show = (sending) => {
    progress.hidden = !sending;
    form.querySelector("[type=submit]").disabled = sending;
    form.querySelector("[data-broken]").hidden = sending;
  };
  const request = new XMLHttpRequest();
  request.open("POST", location.href);
  request.responseType = "document";
  request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
  request.onerror = () => show(false);
  request.onload = () => {
    if (!request.response) return show(false);
    document.body = request.response.body;
    history.replaceState(null, "", request.responseURL);
    document.dispatchEvent(new Event("pawl:replaced"));
  };
  show(true);
  request.send(new FormData(form));
});

document.addEventListener("pawl:replaced", prepare);
addEventListener("hashchange", prepare);
prepare();
