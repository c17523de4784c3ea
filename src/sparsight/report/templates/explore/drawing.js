const [height, width, channels = 1] = model.shape, UNKNOWN_COLOUR = [0.23, 0.47, 0.71];
const picture = (values) => paint(element("canvas"), values, width, height);
const tiles = model.components.map((weights, cause) => Object.assign(picture(weights), { title: model.causes[cause].name }));
const earlier = [];
let inks = Array(height * width).fill(null), last; // each pixel is "on", "off", "hidden", or null while untouched

const inkAt = (pixel) => inks[pixel] ?? (form.rest.value === "unknown" ? "hidden" : "off");
const cellsOf = (ink) => [...Array(inks.length * channels).keys()].filter((cell) => inkAt(Math.floor(cell / channels)) === ink);

const ask = follower(() => ({ on: cellsOf("on"), hidden: cellsOf("hidden") }), (answer) => {
  const filled = answer.cells.map((share, cell) => ({ on: 1, off: 0, hidden: share })[inkAt(Math.floor(cell / channels))]);
  byId("filled").replaceChildren(picture(filled));
  byId("expected").replaceChildren(picture(answer.cells));
  tiles.forEach((tile, cause) => {
    tile.style.opacity = 0.25 + 0.75 * answer.causes[cause];
    tile.classList.toggle("on", answer.causes[cause] > 0.5);
  });
  byId("causes").replaceChildren(...tiles);
  byId("headline").textContent = `Causes on: ${answer.causes.filter((share) => share > 0.5).length} of ${tiles.length}`;
});

function update() {
  paint(byId("input"), inks.flatMap((_, pixel) => ({ on: [1, 1, 1], off: [0, 0, 0], hidden: UNKNOWN_COLOUR })[inkAt(pixel)]), width, height);
  ask();
}

onDrag(byId("input"), () => { earlier.push([...inks]); last = null; }, ([x, y]) => {
  const [lastX, lastY] = last ?? [x, y], [across, down] = [x - lastX, y - lastY];
  const radius = Math.max(0.71, width / (form.ink.value === "on" ? 22 : 9));
  for (let pixel = 0; pixel < inks.length; pixel++) {
    const [right, below] = [pixel % width + 0.5 - lastX, Math.floor(pixel / width) + 0.5 - lastY];
    const along = Math.min(1, Math.max(0, (right * across + below * down) / (across ** 2 + down ** 2 || 1)));
    if (Math.hypot(right - along * across, below - along * down) < radius) inks[pixel] = form.ink.value;
  }
  last = [x, y];
  update();
});
onUndo(() => { inks = earlier.pop() ?? inks; update(); });
for (const choice of form.rest) choice.onchange = update;
byId("clear").onclick = () => { earlier.push([...inks]); inks.fill(null); form.reset(); update(); };
onpageshow = update;
