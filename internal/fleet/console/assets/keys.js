// Keyboard shortcuts. They move about, and never change anything.

let going = false;

function moveRow(by) {
  const links = [...document.querySelectorAll("[data-row]")].map((row) => row.querySelector("a")).filter(Boolean);
  const at = links.indexOf(document.activeElement.closest("[data-row]")?.querySelector("a"));
  links[Math.max(at + by, 0)]?.focus();
}

function search() {
  const box = document.getElementById("search");
  if (!box) return location.assign(document.querySelector("[data-go=d]").href + "#search");
  box.focus();
  box.select();
}

const shortcuts = {
  "/": search,
  "?": () => document.getElementById("shortcuts").showPopover(),
  g: () => (going = true),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  n: () => document.querySelector("[rel=next]")?.click(),
};

// Speech input and some screen readers type single keys, so these can be turned off.
const enabled = () => localStorage.getItem("shortcuts") !== "off";

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select, textarea");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (typing || modified || !enabled() || !document.getElementById("shortcuts") || document.querySelector(":popover-open")) return;
  if (going) {
    going = false;
    [...document.querySelectorAll("[data-go]")].find((link) => link.dataset.go === event.key)?.click();
  } else if (Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "shortcuts-on") localStorage.setItem("shortcuts", target.checked ? "on" : "off");
});
document.getElementById("shortcuts-on")?.toggleAttribute("checked", enabled());
