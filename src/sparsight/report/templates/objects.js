const LARGEST_SIDE = 128; // the time that an answer takes grows with the area searched
const input = byId("input"), pen = input.getContext("2d");
let original;

const update = follower(
  () => ({ picture: input.toDataURL().split(",")[1], expect: byId("expect").value ? +byId("expect").value : null }),
  (answer) => {
    byId("name").textContent = answer.name;
    byId("classes").replaceChildren(...answer.bars.map(([name, share]) => barRow(name, share)));
    byId("mask").src = answer.mask;
    byId("completion").src = answer.completion;
    const draw = (grid) => paint(element("canvas"), Array.from(atob(grid.values), (byte) => byte.charCodeAt(0) / 255), grid.width, grid.height);
    byId("edges").replaceChildren(...answer.edges.map(draw));
    byId("layers").replaceChildren(...answer.layers.map(draw));
  },
);

function start(picture) {
  original = picture;
  const [width, height] = [picture.naturalWidth ?? picture.width, picture.naturalHeight ?? picture.height];
  const zoom = Math.min(1, LARGEST_SIDE / Math.max(width, height));
  Object.assign(input, { width: Math.max(4, Math.round(width * zoom)), height: Math.max(4, Math.round(height * zoom)) });
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, 0, 0, input.width, input.height);
  update();
}

async function open(file) {
  try {
    start(await createImageBitmap(file));
  } catch {
    byId("status").textContent = "The browser cannot read that file as a picture.";
  }
}

const examples = model.examples.map(({ label, picture }) => element("img", { src: picture, alt: label, title: label }));
byId("examples").append(...examples.map((picture) => element("button", { onclick: () => start(picture) }, picture)));
byId("expect").append(...model.classes.map((label, number) => element("option", { value: number }, label)));
byId("expect").onchange = update;
byId("reset").onclick = () => start(original);
byId("file").onchange = (event) => open(event.target.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => { event.preventDefault(); open(event.dataTransfer.files[0]); };

byId("clutter").onclick = () => {
  const others = examples.filter((picture) => picture !== original), side = Math.max(input.width, input.height);
  const angle = 2 * Math.PI * Math.random(), distance = side * (0.35 + 0.2 * Math.random());
  // The examples are transparent around their objects, so clutter goes behind them, and in front of a photograph.
  pen.globalCompositeOperation = examples.includes(original) ? "destination-over" : "source-over";
  pen.drawImage(others[Math.floor(Math.random() * others.length)] ?? original,
    Math.round((input.width - side) / 2 + distance * Math.cos(angle)),
    Math.round((input.height - side) / 2 + distance * Math.sin(angle)), side, side);
  pen.globalCompositeOperation = "source-over";
  update();
};

onDrag(input, (x, y, lastX, lastY) => {
  Object.assign(pen, { strokeStyle: byId("colour").value, lineWidth: byId("brush").value * input.width / 100, lineCap: "round" });
  pen.beginPath();
  pen.moveTo(lastX, lastY);
  pen.lineTo(x + 0.01, y);
  pen.stroke();
  update();
});

await examples[0].decode();
start(examples[0]);
