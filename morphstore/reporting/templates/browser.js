// The task browser. Its data comes from browser.py, and reaches the page only as text nodes.
"use strict";

// The ends of the figures' scale for signed values.
const POSITIVE = "53, 151, 143";
const NEGATIVE = "191, 129, 45";
// By the number of spans.
const MARKED = { 1: "The target is underlined.", 2: "The target is underlined, and target2 doubly." };

const byId = (id) => document.getElementById(id);
const results = JSON.parse(byId("data").textContent).flatMap((task) =>
  task.models.map((model) => ({ ...task, ...model })),
);
const filters = ["language", "pos", "feature", "model"].map((name) => [name, byId(`filter-${name}`)]);
let current = null;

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
  return element("div", { className: "scroll", tabIndex: 0 }, grid);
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

function overview(result, whose) {
  if (result.points) {
    const which = result.points.length < result.size ? `each of ${result.points.length} test examples` : "a test example";
    return [heading("Predictions"), aside(`A dot is ${which}. On the diagonal, its prediction is right.`), scatter(result)];
  }
  if (!result.confusion) return [];
  const about = aside(`A row is the true label, and a column the predicted one.${whose}`);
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
  current = result;
  for (const each of results) each.button.ariaPressed = String(each === result);
  if (!result) return byId("task").replaceChildren();
  const { games, sentences, errors, wrong, size, seed } = result;
  const [game] = games;
  const { spans } = sentences[result.examples[0]];
  const whose = seed === null ? "" : ` From the probe of seed ${seed}.`;
  const shading = game
    ? `Each word has the shade of its player in ${game.name}: teal helps and brown hurts. A player's value is for all of its words together.`
    : "With Shapley values for this task and model, each word would be shaded by its position's.";
  const listed = errors.length < wrong ? `, of which ${errors.length} are listed` : "";
  byId("task").replaceChildren(
    element("h3", {}, named(result.task), ", ", named(result.model)),
    element("p", {}, result.summary),
    ...games.flatMap((each) => [heading(`Shapley values: ${each.name}`), aside(each.about), bars(each)]),
    heading("Example sentences"),
    aside(spans.length ? `${MARKED[spans.length]} ${shading}` : "A label is its whole sentence's."),
    element("div", { id: "examples" }, ...result.examples.map((n) => example(sentences, n, game))),
    ...overview(result, whose),
    heading("Errors"),
    aside(`${wrong} of ${size} test examples${listed}${result.points ? ", the largest first" : ""}.${whose}`),
    element("div", { id: "errors", tabIndex: 0 }, ...errors.map(([n, answer]) => example(sentences, n, game, answer))),
  );
}

function update() {
  const matches = results.filter((result) =>
    filters.every(([name, select]) => select.selectedIndex === 0 || result[name] === select.value),
  );
  byId("matches").textContent = matches.length
    ? `${matches.length} of ${results.length} results. Choose one.`
    : "No task matches these filters.";
  byId("results").replaceChildren(...matches.map((result) => result.button));
  show(matches.includes(current) ? current : (matches.find((result) => result.games.length) ?? matches[0]));
}

for (const result of results) {
  const swatch = element("span", { className: "swatch", style: { background: result.colour } });
  result.button = element(
    "button",
    { type: "button", onclick: () => show(result) },
    named(result.task),
    element("span", {}, swatch, named(result.model)),
    element("span", { className: "n" }, result.score),
  );
}
for (const [name, select] of filters) {
  const values = [...new Set(results.map((result) => result[name]))];
  if (name !== "model") values.sort();
  select.append(new Option("All", ""), ...values.map((value) => new Option(value, value)));
  select.onchange = update;
}
update();
