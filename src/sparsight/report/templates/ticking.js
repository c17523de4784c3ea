const LISTED = 300, SHOWN = 12;
const ticked = new Set();
const largest = (shares) => shares.map((share, at) => [at, share]).sort((a, b) => b[1] - a[1]);

const update = follower(() => ({ on: [...ticked], rest_hidden: byId("unknown").checked }), (answer) => {
  byId("causes").replaceChildren(...largest(answer.causes).slice(0, SHOWN).map(([at, share]) => barRow(model.causes[at], share)));
  const missing = largest(answer.cells).filter(([at]) => !ticked.has(at)).slice(0, SHOWN);
  byId("filled").replaceChildren(...missing.map(([at, share]) => barRow(model.names[at], share)));
});

function list() {
  const wanted = byId("search").value.toLowerCase();
  const matching = model.order.filter((at) => !ticked.has(at) && model.names[at].toLowerCase().includes(wanted));
  byId("features").replaceChildren(...[...ticked, ...matching.slice(0, LISTED)].map((at) => {
    const onchange = () => { ticked.delete(at) || ticked.add(at); update(); };
    return element("label", {}, element("input", { type: "checkbox", checked: ticked.has(at), onchange }), " ", model.names[at]);
  }));
}

byId("search").oninput = list;
byId("unknown").onchange = update;
byId("clear").onclick = () => { ticked.clear(); list(); update(); };
list();
update();
