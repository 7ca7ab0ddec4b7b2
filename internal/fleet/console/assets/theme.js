// Runs before the first paint, so that a chosen scheme never flashes the other.
{
  const root = document.documentElement;
  root.dataset.scripted = "";
  root.dataset.scheme = localStorage.getItem("scheme") ?? "";

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-theme]")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.scheme || system) === "dark" ? "light" : "dark";
    // Choosing the system's scheme goes back to following it.
    root.dataset.scheme = next === system ? "" : next;
    localStorage.setItem("scheme", root.dataset.scheme);
  });
}
