// The task browser. Its data comes from browser.py, and reaches the page only as text nodes.
// It runs after page.js.

// The ends of the figures' scale for signed values.
const POSITIVE = "53, 151, 143";
const NEGATIVE = "191, 129, 45";
// By the number of spans.
const MARKED = { 1: "The target is underlined.", 2: "The target is underlined, and target2 doubly." };

const results = JSON.parse(byId("data").textContent).flatMap((task) =>
  task.models.map((model) => ({ ...task, ...model })),
);
const FILTERS = ["name", "language", "pos", "feature", "model"];
const [[, search], ...menus] = FILTERS.map((key) => [key, byId(`filter-${key}`)]);
let matches = results;

function element(tag, properties, ...children) {
  const { style, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

// Isolated, so that a right-to-left name does not reorder what is round it.
const named = (text) => element("bdi", {}, text);
const aside = (...children) => element("p", { className: "aside" }, ...children);
const heading = (text) => element("h4", {}, text);

function table(className, head, rows) {
  const body = element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells)));
  const grid = element("table", { className }, element("thead", {}, element("tr", {}, ...head)), body);
  return watched(element("div", { className: "scroll" }, grid));
}

function confusion({ labels, confusion }) {
  const rows = confusion.map((counts, row) => {
    const total = counts.reduce((a, b) => a + b) || 1;
    const cells = counts.map((count, column) => {
      const style = { background: `rgba(0, 0, 0, ${(0.4 * count) / total})` };
      return element("td", { className: row === column ? "right" : "", style }, count || "·");
    });
    return [element("th", { scope: "row" }, named(labels[row])), ...cells];
  });
  const head = labels.map((label) => element("th", { scope: "col" }, named(label)));
  return table("confusion", [element("th", {}), ...head], rows);
}

function scatter({ points, ends: [least, most] }) {
  const dots = points.map(([x, y]) => element("i", { style: { left: `${x}%`, bottom: `${y}%` } }));
  const axis = (className, name) =>
    element("div", { className: `aside ${className}` }, ...[least, name, most].map(named));
  const plot = element("div", { className: "dots", role: "img", ariaLabel: "Predicted against true values" }, ...dots);
  return element("div", { className: "scatter" }, axis("upward", "predicted"), plot, axis("across", "true"));
}

function overview(result) {
  if (result.points) {
    const which = result.points.length < result.size ? `each of ${result.points.length} test examples` : "a test example";
    const about = aside(`A dot is ${which}. On the diagonal, its prediction is right.${result.whose}`);
    return [heading("Predictions"), about, scatter(result)];
  }
  if (!result.confusion) return [];
  const about = aside(`A row is the true label, and a column the predicted one.${result.whose}`);
  return [heading("Confusion matrix"), about, confusion(result)];
}

function bars({ players }) {
  const ends = [0, ...players.flatMap((player) => player.points)];
  const least = Math.min(...ends);
  const span = Math.max(...ends) - least || 1;
  const between = (a, b) => ({
    left: `${(100 * (Math.min(a, b) - least)) / span}%`,
    width: `${(100 * Math.abs(b - a)) / span}%`,
  });
  const rows = players.map(({ name, points: [value, low, high], cells }) => {
    const background = `rgba(${value < 0 ? NEGATIVE : POSITIVE}, 0.8)`;
    const track = element(
      "div",
      { className: "track" },
      element("div", { style: { ...between(0, value), background } }),
      element("div", { className: "zero", style: { left: between(0, 0).left } }),
      element("div", { className: "whisker", style: between(low, high) }),
    );
    const numbers = cells.map((text) => element("td", { className: "n" }, text || "–"));
    return [element("th", { scope: "row" }, name), element("td", {}, track), ...numbers];
  });
  const head = ["points", "percent", "seed error", "exists in"].map((text) => element("th", { className: "n" }, text));
  return table("values", [element("th", {}, "player"), element("th", {}), ...head], rows);
}

function playerOf(game, place, index, spans) {
  if (game.roles) return game.players[parseInt(game.roles[place][index], 16)];
  const radius = (game.players.length - 1) / 2;
  const [[start, stop]] = spans;
  const offset = index - Math.max(start, Math.min(index, stop - 1));
  return game.players[Math.max(-radius, Math.min(offset, radius)) + radius];
}

function shade(game, player) {
  if (!player) return {};
  const largest = Math.max(...game.players.map(({ points }) => Math.abs(points[0]))) || 1;
  const value = player.points[0];
  return {
    title: `${player.name}: ${player.cells[0]} points`,
    style: { background: `rgba(${value < 0 ? NEGATIVE : POSITIVE}, ${(0.8 * Math.abs(value)) / largest})` },
  };
}

function example(sentences, place, game, prediction) {
  const { text, spans, label, rtl, masked = [] } = sentences[place];
  const words = text.split(" ").flatMap((word, index) => {
    const span = spans.findIndex(([start, stop]) => start <= index && index < stop);
    const kinds = [span >= 0 && "target", span === 1 && "second", masked.includes(index) && "masked"];
    const className = kinds.filter(Boolean).join(" ");
    const player = game && playerOf(game, place, index, spans);
    const shaded = element("span", { className, ...shade(game, player) }, word);
    const hasRole = game?.syntactic && player && span < 0 && player !== game.players.at(-1);
    return [hasRole ? element("ruby", {}, shaded, element("rt", {}, player.name)) : shaded, " "];
  });
  const answer = prediction === undefined ? [] : [", predicted ", named(prediction)];
  return element(
    "div",
    { className: "example" },
    element("div", { className: "aside" }, named(label), ...answer),
    element("div", { className: "sentence", dir: rtl ? "rtl" : "ltr" }, ...words),
  );
}

function show(result) {
  if (!result) return byId("task").replaceChildren();
  const { games, sentences, errors, wrong, size, whose } = result;
  const [game] = games;
  const { spans } = sentences[result.examples[0]];
  const shading = game
    ? `Each word has the shade of its player in ${game.name}: teal helps and brown hurts. A player's value is for all of its words together.`
    : "With Shapley values for this task and model, each word would be shaded by its position's.";
  const listed = errors.length < wrong ? `, of which ${errors.length} are listed` : "";
  byId("task").replaceChildren(
    element("h3", {}, named(result.task), ", ", named(result.model)),
    element("p", {}, result.summary, " ", element("a", { className: "see", href: result.link.href }, "Link to this task")),
    ...games.flatMap((each) => [heading(`Shapley values: ${each.name}`), aside(each.about), bars(each)]),
    heading("Example sentences"),
    aside(spans.length ? `${MARKED[spans.length]} ${shading}` : "A label is its whole sentence's."),
    element("div", { id: "examples" }, ...result.examples.map((n) => example(sentences, n, game))),
    ...overview(result),
    heading("Errors"),
    aside(`${wrong} of ${size} test examples${listed}${result.points ? ", the largest first" : ""}.${whose}`),
    element("div", { id: "errors", tabIndex: 0 }, ...errors.map(([n, answer]) => example(sentences, n, game, answer))),
  );
}

// The address holds the state: the filters, and the result that is open as `task` and `of`.
function addressOf(changes, hash) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  address.hash = hash;
  return address;
}

function go(address, how = "pushState") {
  try {
    history[how](null, "", address);
  } catch {
    // A sandboxed frame cannot change its address, and the browser works without.
  }
  update(address.searchParams);
}

function passes(result, state, but) {
  const name = (state.get("name") ?? "").normalize().toLowerCase();
  const chosen = ([key]) => key === but || !state.get(key) || result[key] === state.get(key);
  return result.task.toLowerCase().includes(name) && menus.every(chosen);
}

function update(state) {
  for (const [key, menu] of menus) {
    const left = results.filter((result) => passes(result, state, key)).map((result) => result[key]);
    const values = [...new Set([...left, ...state.getAll(key).filter(Boolean)])];
    if (key !== "model") values.sort();
    menu.replaceChildren(new Option("All", ""), ...values.map((value) => new Option(value, value)));
    menu.value = state.get(key) ?? "";
  }
  search.value = state.get("name") ?? "";
  byId("clear").hidden = !FILTERS.some((key) => state.get(key));
  matches = results.filter((result) => passes(result, state));
  byId("matches").textContent = matches.length
    ? `${matches.length} of ${results.length} results. Choose one, or use the arrow keys.`
    : "No task matches these filters.";
  const ofTask = matches.filter((result) => result.task === state.get("task"));
  const open =
    ofTask.find((result) => result.model === state.get("of")) ??
    ofTask[0] ??
    matches.find((result) => result.games.length) ??
    matches[0];
  for (const result of results) {
    // The list is one stop for the Tab key, however long it is.
    Object.assign(result.link, { hidden: !passes(result, state), tabIndex: result === open ? 0 : -1 });
    result.link.ariaCurrent = String(result === open);
  }
  show(open);
  if (!open) return;
  const list = byId("results");
  const below = open.link.offsetTop + open.link.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(open.link.offsetTop, Math.max(list.scrollTop, below));
}

const opening = (result) => addressOf({ task: result.task, of: result.model }, "task");

function filter(how) {
  const chosen = Object.fromEntries(menus.map(([key, menu]) => [key, menu.value]));
  go(addressOf({ ...chosen, name: search.value }, "browser"), how);
}

function choose(event, result) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for a tab of its own
  event.preventDefault();
  go(opening(result));
  byId("task").focus({ preventScroll: true });
  byId("task").firstChild.scrollIntoView({ block: "nearest" });
}

function step(event, result) {
  const by = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!by) return;
  event.preventDefault();
  const next = matches[Math.max(0, Math.min(matches.indexOf(result) + by, matches.length - 1))];
  go(opening(next), "replaceState");
  next.link.focus();
}

for (const result of results) {
  const swatch = element("span", { className: "swatch", style: { background: result.colour } });
  result.link = element(
    "a",
    {
      href: `?${new URLSearchParams({ task: result.task, of: result.model })}#task`,
      onclick: (event) => choose(event, result),
      onkeydown: (event) => step(event, result),
    },
    named(result.task),
    element("span", {}, swatch, named(result.model)),
    element("span", { className: "n" }, result.score),
  );
}
byId("results").append(...results.map((result) => result.link));
byId("chooser").hidden = results.length === 1;
for (const [key, menu] of menus) {
  menu.parentNode.hidden = results.every((result) => result[key] === results[0][key]);
  menu.onchange = () => filter();
}
search.oninput = () => filter("replaceState");
byId("clear").onclick = () => {
  go(addressOf(Object.fromEntries(FILTERS.map((key) => [key, ""])), "browser"));
  search.focus();
};
addEventListener("popstate", () => update(new URLSearchParams(location.search)));
update(new URLSearchParams(location.search));
