// Dialogs are popovers, which work without scripts. This keeps the keyboard inside one while it is open.

const openDialog = () => document.querySelector(".dialog:popover-open");

function controlsOf(dialog) {
  const all = dialog.querySelectorAll("a[href], button, input, select, textarea, summary");
  return [...all].filter((control) => !control.disabled && control.checkVisibility());
}

document.addEventListener("keydown", (event) => {
  const dialog = openDialog();
  if (event.key !== "Tab" || !dialog) return;
  const controls = controlsOf(dialog);
  const [edge, other] = event.shiftKey ? [controls[0], controls.at(-1)] : [controls.at(-1), controls[0]];
  if (event.target !== edge && controls.includes(event.target)) return;
  event.preventDefault();
  other?.focus();
});

document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".dialog")) return;
  const open = target === openDialog();
  target.ariaModal = open ? "true" : null;
  if (open && !target.contains(document.activeElement)) controlsOf(target)[0]?.focus();
}, true);
