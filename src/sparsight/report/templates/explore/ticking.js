const LISTED = 300, SHOWN = 12;
const given = new Map(); // from a column to true, or to the position of its level
const opened = new Set();
const matching = searcher(model.names, model.order, LISTED, "features");
const ranked = (shares) => [...shares.keys()].sort((a, b) => shares[b] - shares[a]);

function causeRow(at, share) {
  const { name, features } = model.causes[at];
  const ontoggle = (event) => (event.target.open ? opened.add(at) : opened.delete(at));
  return element("details", { open: opened.has(at), ontoggle }, barRow(name, share, "summary"),
    element("p", {}, "When it is on:"), ...features.map((feature) => barRow(...feature)));
}

const update = follower(
  () => ({
    on: [...given.keys()].filter((at) => given.get(at) === true),
    levels: [...given].filter(([, level]) => level !== true),
    rest_hidden: form.rest.value === "unknown",
  }),
  (answer) => {
    const causes = ranked(answer.causes), groups = ranked(answer.groups);
    const more = (all) => (all.length > SHOWN ? [element("p", {}, `And ${all.length - SHOWN} less likely.`)] : []);
    byId("causes").replaceChildren(...causes.slice(0, SHOWN).map((at) => causeRow(at, answer.causes[at])), ...more(causes));
    byId("groups")?.replaceChildren(...groups.slice(0, SHOWN).map((at) => barRow(model.groups[at], answer.groups[at])), ...more(groups));
    byId("filled").replaceChildren(...answer.expected.map((feature) => barRow(...feature)));
    byId("headline").textContent = causes.length ? `Likeliest cause: ${model.causes[causes[0]].name}, ${percent(answer.causes[causes[0]])}`
      : groups.length ? `Likeliest group: ${model.groups[groups[0]]}, ${percent(answer.groups[groups[0]])}` : "No structure was found.";
  },
);

function control(at) {
  const levels = model.levels[at];
  const set = (value) => { value === null ? given.delete(at) : given.set(at, value); update(); };
  if (!levels) {
    const box = element("input", { type: "checkbox", checked: given.has(at), onchange: () => set(box.checked || null) });
    return element("label", {}, box, " ", model.names[at]);
  }
  const menu = element("select", { onchange: () => set(menu.selectedIndex ? menu.selectedIndex - 1 : null) },
    ...["unknown", ...levels].map((level) => element("option", {}, level)));
  menu.selectedIndex = (given.get(at) ?? -1) + 1;
  return element("label", {}, model.names[at], " ", menu);
}

// What has been given stays in the list whatever the search, so that it can be taken back.
function list() {
  const found = matching(), order = byId("search").value.trim() ? [...found, ...given.keys()] : [...given.keys(), ...found];
  byId("features").replaceChildren(...[...new Set(order)].map(control));
}

byId("search").oninput = list;
for (const choice of form.rest) choice.onchange = update;
byId("clear").onclick = () => { given.clear(); opened.clear(); form.reset(); list(); update(); };
onpageshow = () => { list(); update(); };
