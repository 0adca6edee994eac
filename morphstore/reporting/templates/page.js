// What keeps the figures and tables within reach: of a link, of the keyboard and of a printer.
"use strict";

const PAPER = 660; // pixels across A4 or Letter, within a browser's margins

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

// Only what overflows is a stop for the Tab key, and says that it scrolls.
const overflow = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (!target.isConnected) overflow.unobserve(target);
    const overflows = target.scrollWidth > target.clientWidth;
    requestAnimationFrame(() => (overflows ? (target.tabIndex = 0) : target.removeAttribute("tabindex")));
  }
});

function watched(box) {
  overflow.observe(box);
  return box;
}

function reveal(hash) {
  const target = byId(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

function fit(table) {
  table.classList.add("fitted");
  table.style.width = "min-content";
  Object.assign(table.style, { zoom: Math.min(1, PAPER / table.offsetWidth), width: "" });
}

function prepareToPrint() {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  all("table").forEach(fit);
  const restore = () => {
    for (const details of closed) details.open = false;
    for (const table of all("table")) {
      table.classList.remove("fitted");
      table.style.zoom = "";
    }
  };
  addEventListener("afterprint", restore, { once: true });
}

all(".scroll").forEach(watched);
for (const link of all("a.see")) link.onclick = () => reveal(link.hash);
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("beforeprint", prepareToPrint);
reveal(location.hash);
