const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);

// Children are nodes or plain text, so no name is ever read as HTML.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function barRow(name, share) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("div", { className: "row" }, element("span", { title: name }, name),
    element("span", { className: "bar" }, fill), element("span", {}, `${Math.round(100 * share)}%`));
}

// Paints values from 0 to 1, one or three to a pixel.
function paint(canvas, values, width, height) {
  Object.assign(canvas, { width, height });
  const image = new ImageData(width, height), channels = values.length / (width * height);
  for (let at = 0; at < 4 * width * height; at++)
    image.data[at] = at % 4 === 3 ? 255 : 255 * values[(at >> 2) * channels + (at % 4) % channels];
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Returns a function to call after each change. One request is in flight at a time, and the last change always counts.
function follower(question, show) {
  let busy = false, stale = false;
  return async () => {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale) {
      stale = false;
      const start = performance.now();
      try {
        const headers = { "Content-Type": "application/json" };
        const reply = await fetch("answer", { method: "POST", headers, body: JSON.stringify(question()) });
        if (!reply.ok) throw new Error(await reply.text());
        show(await reply.json());
        byId("status").textContent = `Answered in ${Math.round(performance.now() - start)} ms.`;
      } catch (error) {
        byId("status").textContent = `No answer: ${error.message}`;
      }
    }
    busy = false;
  };
}

// Calls stroke(x, y, lastX, lastY), in the canvas's own pixels, while the pointer is dragged over it.
function onDrag(canvas, stroke) {
  let last = null;
  const move = (event) => {
    const box = canvas.getBoundingClientRect(), zoom = Math.min(box.width / canvas.width, box.height / canvas.height);
    const here = [(event.clientX - box.left - box.width / 2) / zoom + canvas.width / 2,
      (event.clientY - box.top - box.height / 2) / zoom + canvas.height / 2];
    stroke(...here, ...(last ?? here));
    last = here;
  };
  canvas.onpointerdown = (event) => { canvas.setPointerCapture(event.pointerId); last = null; move(event); };
  canvas.onpointermove = (event) => { if (canvas.hasPointerCapture(event.pointerId)) move(event); };
}
