const [height, width, channels = 1] = model.shape;
const cells = Array(height * width * channels).fill(0); // 1, 0, or null for hidden
const where = (value) => cells.flatMap((cell, at) => (cell === value ? [at] : []));
const tiles = model.components.map((weights, cause) => paint(element("canvas", { title: `Cause ${cause}` }), weights, width, height));
byId("causes").append(...tiles);

const ask = follower(() => ({ on: where(1), hidden: where(null) }), (answer) => {
  paint(byId("filled"), cells.map((cell, at) => cell ?? answer.cells[at]), width, height);
  paint(byId("expected"), answer.cells, width, height);
  tiles.forEach((tile, cause) => {
    tile.style.opacity = 0.25 + 0.75 * answer.causes[cause];
    tile.style.outline = answer.causes[cause] > 0.5 ? "2px solid #e8890c" : "none";
  });
});

function update() {
  const pixels = cells.filter((_, at) => at % channels === 0);
  paint(byId("input"), pixels.flatMap((cell) => (cell === null ? [0.23, 0.47, 0.71] : [cell, cell, cell])), width, height);
  ask();
}

onDrag(byId("input"), (x, y, lastX, lastY) => {
  const ink = JSON.parse(document.querySelector("[name=ink]:checked").value);
  const radius = Math.max(0.71, width / (ink === 1 ? 22 : 9));
  const [across, down] = [x - lastX, y - lastY];
  for (let at = 0; at < height * width; at++) {
    const [right, below] = [at % width + 0.5 - lastX, Math.floor(at / width) + 0.5 - lastY];
    const along = Math.min(1, Math.max(0, (right * across + below * down) / (across ** 2 + down ** 2 || 1)));
    if (Math.hypot(right - along * across, below - along * down) < radius) cells.fill(ink, at * channels, (at + 1) * channels);
  }
  update();
});
byId("clear").onclick = () => { cells.fill(0); update(); };
update();
