// A canvas of values from 0 to 1, one or three to a pixel.
function paint(canvas, values, width, height) {
  Object.assign(canvas, { width, height });
  const image = new ImageData(width, height), channels = values.length / (width * height);
  for (let at = 0; at < 4 * width * height; at++)
    image.data[at] = at % 4 === 3 ? 255 : 255 * values[(at >> 2) * channels + (at % 4) % channels];
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Calls begin() when the main button goes down on the canvas, then extend([x, y]) in the canvas's own pixels as it moves.
function onDrag(canvas, begin, extend) {
  const move = (event) => {
    const box = canvas.getBoundingClientRect(), zoom = Math.min(box.width / canvas.width, box.height / canvas.height);
    extend([(event.clientX - box.left - box.width / 2) / zoom + canvas.width / 2,
      (event.clientY - box.top - box.height / 2) / zoom + canvas.height / 2]);
  };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    begin();
    move(event);
  };
  canvas.onpointermove = (event) => { if (canvas.hasPointerCapture(event.pointerId)) move(event); };
}

function onUndo(undo) {
  byId("undo").onclick = undo;
  document.onkeydown = (event) => {
    if ((event.ctrlKey || event.metaKey) && event.key === "z" && event.target.type !== "search") undo();
  };
}
