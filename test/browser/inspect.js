// Lists a page's faults: sideways scrolling, hidden navigation, broken tables, raw times, controls with no name, repeated ids,
// files from elsewhere, and text with less contrast than WCAG's level AA asks for.
(() => {
  const faults = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const describe = (element) => element.outerHTML.slice(0, 120);

  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth}px wide in a window of ${root.clientWidth}px`);
  for (const link of all(".top nav a")) {
    if (link.getBoundingClientRect().right > link.parentElement.getBoundingClientRect().right + 1) faults.push(`out of sight: ${describe(link)}`);
  }
  for (const table of all(".card table")) {
    if (table.offsetWidth > table.closest(".card").offsetWidth) faults.push(`wider than its card: ${describe(table)}`);
  }
  const raw = document.body.innerText.match(/\d{4}-\d\d-\d\d[T ]\d\d:\d\d|pawl-intent|tombstone/);
  if (raw) faults.push(`not in an operator's words: ${raw}`);
  if (all("h1").length !== 1) faults.push(`the page has ${all("h1").length} main headings`);
  for (const control of all("a, button, input:not([type=hidden]), select, textarea")) {
    if (!control.ariaLabel && !control.labels?.length && !control.matches("a, button")) faults.push(`no label: ${describe(control)}`);
    if (control.matches("a, button") && !control.textContent.trim()) faults.push(`no text: ${describe(control)}`);
  }
  const ids = all("[id]").map((element) => element.getAttribute("id"));
  faults.push(...ids.filter((id, i) => ids.indexOf(id) !== i).map((id) => `repeated id: ${id}`));
  for (const { name } of performance.getEntriesByType("resource")) {
    if (new URL(name).origin !== location.origin) faults.push(`loaded from elsewhere: ${name}`);
  }

  // A canvas turns every CSS colour into sRGB, and lays translucent ones over each other.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255).map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const backgrounds = (element) => (element ? [...backgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : []);
  for (const element of all("body *")) {
    const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (!hasText || !element.checkVisibility()) continue;
    const shades = [luminance(...backgrounds(element)), luminance(getComputedStyle(element).color)];
    const contrast = (Math.max(...shades) + 0.05) / (Math.min(...shades) + 0.05);
    if (contrast < 4.5) faults.push(`contrast ${contrast.toFixed(2)}: ${describe(element)}`);
  }
  return faults;
})()
