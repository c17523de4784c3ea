const LISTED = 60, SVG = "http://www.w3.org/2000/svg";
const input = byId("input"), edits = element("canvas");
const examples = model.classes.map((label, at) => element("img", { src: model.examples[at], alt: "" }));
// A scene is an uploaded picture, which the server keeps at full size, or an example; and the steps drawn over it.
let scene = null;

function draw() {
  for (const canvas of [input, edits]) Object.assign(canvas, { width: scene.width, height: scene.height });
  const pen = edits.getContext("2d"), screen = input.getContext("2d");
  for (const step of scene.steps) {
    pen.save();
    step(pen);
    pen.restore();
  }
  screen.fillStyle = model.background;
  scene.preview ? screen.drawImage(scene.preview, 0, 0) : screen.fillRect(0, 0, scene.width, scene.height);
  screen.drawImage(edits, 0, 0);
  ask();
}

function outlines(objects) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("viewBox", "0 0 1 1");
  drawing.setAttribute("preserveAspectRatio", "none");
  const numbers = objects.map(({ corners }, at) => {
    drawing.appendChild(document.createElementNS(SVG, "polygon")).setAttribute("points", corners.join(" "));
    const [left, top] = corners[0].map((share) => percent(Math.min(0.94, Math.max(0, share))));
    return element("b", { style: `left: ${left}; top: ${top}` }, at + 1);
  });
  return [drawing, ...numbers];
}

const ask = follower(
  () => ({ upload: scene.upload ?? null, edits: edits.toDataURL().split(",")[1], expect: byId("expect").value ? +byId("expect").value : null }),
  (answer) => {
    const image = (src, alt) => element("img", { src, alt });
    byId("headline").textContent = answer.headline;
    byId("outlines").replaceChildren(...outlines(answer.objects));
    byId("details").replaceChildren(element("p", {}, answer.note), ...answer.objects.map((one, at) => barRow(`${at + 1}. ${one.label}`, one.probability)));
    for (const name of ["mask", "completion"]) byId(name).replaceChildren(answer[name] ? image(answer[name], name) : "Nothing was found.");
    for (const name of ["edges", "layers"]) byId(name)?.replaceChildren(...answer[name].map((src) => image(src, "")));
  },
  () => scene,
);

function start(fresh, caption) {
  scene = { ...fresh, first: fresh.steps.length };
  input.parentNode.style.setProperty("--shape", scene.width / scene.height);
  byId("caption").textContent = caption;
  clearAnswers();
  draw();
}

// Example `at`, with its longer side `side` long and its centre this far from the scene's.
function placed(at, side, right = 0, below = 0) {
  const { naturalWidth, naturalHeight } = examples[at], zoom = side / Math.max(naturalWidth, naturalHeight);
  const [width, height] = [naturalWidth * zoom, naturalHeight * zoom];
  return (pen) => pen.drawImage(examples[at], Math.round((scene.width - width) / 2 + right), Math.round((scene.height - height) / 2 + below), width, height);
}

function showExample(at) {
  start({ width: model.scene_side, height: model.scene_side, example: at, steps: [placed(at, model.example_side)] }, `An example of ${model.classes[at]}`);
}

async function open(file) {
  if (!file) return;
  const shown = (scene = { ...scene }); // so that an answer still on its way is dropped
  clearAnswers();
  try {
    if (file.size > model.max_upload_bytes) throw new Error(`${file.name} is larger than the ${model.max_upload_bytes >> 20} MB that this page takes.`);
    const { upload, preview: src } = await post(`upload?name=${encodeURIComponent(file.name)}`, file);
    const preview = element("img", { src });
    await preview.decode();
    if (scene === shown) start({ width: preview.naturalWidth, height: preview.naturalHeight, upload, preview, steps: [] }, file.name);
  } catch (error) {
    if (scene === shown) fail(error);
  }
}

// The added object lies wholly inside the scene, so that it can be found: behind an example, and in front of a photograph.
byId("clutter").onclick = () => {
  const others = [...examples.keys()].filter((at) => at !== scene.example), added = others[Math.floor(Math.random() * others.length)] ?? 0;
  const side = scene.upload ? Math.min(scene.width, scene.height) / 3 : model.example_side;
  const angle = 2 * Math.PI * Math.random(), reach = scene.upload ? Math.random() : 1;
  const far = Math.max(Math.abs(Math.cos(angle)), Math.abs(Math.sin(angle)));
  const room = (length) => Math.max((length - side) / 2, side / 5) * reach / far;
  const place = placed(added, side, room(scene.width) * Math.cos(angle), room(scene.height) * Math.sin(angle));
  scene.steps.push((pen) => { pen.globalCompositeOperation = scene.upload ? "source-over" : "destination-over"; place(pen); });
  byId("caption").textContent = `Added: ${model.classes[added]}`;
  draw();
};

let points;
onDrag(input, () => {
  const stroke = (points = []);
  const style = { strokeStyle: byId("colour").value, lineWidth: byId("brush").value * input.width / 100, lineCap: "round", lineJoin: "round" };
  scene.steps.push((pen) => {
    Object.assign(pen, style).beginPath();
    pen.moveTo(stroke[0][0] - 0.01, stroke[0][1]); // a click draws a dot
    for (const point of stroke) pen.lineTo(...point);
    pen.stroke();
  });
}, (point) => { points.push(point); draw(); });

const matching = searcher(model.classes, [...examples.keys()], LISTED, "classes");
function list() {
  byId("examples").replaceChildren(...matching().map((at) => element("button", { type: "button", onclick: () => showExample(at) }, examples[at], model.classes[at])));
}

onUndo(() => { if (scene.steps.length > scene.first) scene.steps.pop(); draw(); });
byId("restore").onclick = () => { scene.steps.length = scene.first; form.reset(); list(); draw(); };
byId("search").oninput = list;
byId("expect").append(...model.classes.map((label, number) => element("option", { value: number }, label)));
byId("expect").onchange = ask;
byId("file").onchange = (event) => { open(event.target.files[0]); event.target.value = ""; }; // so that the same file can be chosen again
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => { event.preventDefault(); open(event.dataTransfer.files[0]); };
byId("examples").style.setProperty("--behind", model.background);
list();
await Promise.all(examples.map((picture) => picture.decode()));
showExample(0);
