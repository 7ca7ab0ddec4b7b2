// The visible control whose text or label is these words, or else begins with
// them. An open dialog covers the page, and the content comes before the navigation.
(words) => {
  const scopes = document.querySelector(":popover-open") ? [":popover-open"] : ["main", "body"];
  const controls = scopes
    .flatMap((scope) => [...document.querySelectorAll(`${scope} :is(a, button, summary, input, select, textarea)`)])
    .filter((control) => control.checkVisibility());
  const name = (control) => (control.ariaLabel ?? (control.labels?.[0] ?? control).innerText).trim().split("\n")[0].trim();
  return controls.find((control) => name(control) === words) ?? controls.find((control) => name(control).startsWith(words));
}
