const SIDE = 440, MARGIN = 36;
const element = (id) => document.getElementById(id);
const run = () => runs[element("run").selectedIndex];
const scene = () => run().scenes[element("scene").selectedIndex];
const colourOf = (action) => colours[action % colours.length];

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function fill(id, names, chosen = 0) {
  element(id).replaceChildren(...names.map((name) => new Option(name)));
  element(id).selectedIndex = Math.min(chosen, names.length - 1);
}

function range(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

// One scale for both axes and all scenes, so that a dimension that barely varies looks flat.
function projection() {
  const axes = [element("across").selectedIndex, element("down").selectedIndex];
  const ranges = axes.map((axis) => range(run().scenes.flatMap((s) => s.zc.map((z) => z[axis]))));
  const span = Math.max(...ranges.map(([low, high]) => high - low)) || 1;
  return (z) => axes.map((axis, i) =>
    SIDE / 2 + ((z[axis] - (ranges[i][0] + ranges[i][1]) / 2) / span) * (SIDE - 2 * MARGIN));
}

function drawUncontrollable(values) {
  element("zu-panel").hidden = !values.length;
  if (!values.length) return;
  const [low, high] = range(run().scenes.flatMap((s) => s.zu.flat()));
  const canvas = element("zu"), columns = run().zuColumns;
  [canvas.width, canvas.height] = [columns, values.length / columns];
  const context = canvas.getContext("2d");
  values.forEach((value, i) => {
    context.fillStyle = `hsl(205 60% ${12 + (78 * (value - low)) / (high - low || 1)}%)`;
    context.fillRect(i % columns, Math.floor(i / columns), 1, 1);
  });
}

function choose(index, place) {
  const { zc, zu, moves, frames } = scene(), [x1, y1] = place(zc[index]);
  [...element("points").children].forEach((dot, i) => dot.classList.toggle("chosen", i === index));
  element("moves").replaceChildren(...moves[index].map((z, action) => {
    const [x2, y2] = place(z);
    return shape("line", { x1, y1, x2, y2, stroke: colourOf(action) });
  }));
  element("observation").src = frames[index];
  const shown = zc[index].slice(0, 4).map((value) => value.toFixed(2));
  element("reading").textContent = `zc = (${shown.join(", ")}${zc[index].length > 4 ? ", …" : ""})`;
  drawUncontrollable(zu[index]);
}

function showScene() {
  const place = projection();
  element("points").replaceChildren(...scene().zc.map((z, index) => {
    const [cx, cy] = place(z), dot = shape("circle", { cx, cy, r: 5, tabindex: 0 });
    dot.onpointerenter = dot.onfocus = () => choose(index, place);
    return dot;
  }));
  choose(0, place);
}

function showRun() {
  const dimensions = run().scenes[0].zc[0].map((_, i) => `zc[${i}]`);
  fill("scene", run().scenes.map((s) => s.name));
  fill("across", dimensions);
  fill("down", dimensions, 1);
  element("legend").replaceChildren(...run().actions.map((name, action) => {
    const label = Object.assign(document.createElement("span"), { textContent: `— ${name}` });
    label.style.color = colourOf(action);
    return label;
  }));
  showScene();
}

fill("run", runs.map((r) => r.name));
element("run").onchange = showRun;
for (const id of ["scene", "across", "down"]) element(id).onchange = showScene;
showRun();
