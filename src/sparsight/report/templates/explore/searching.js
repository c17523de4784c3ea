const plain = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").trim().toLowerCase();

// Returns a function that lists the positions of the names that match the search box, and says how many there are.
// Exact matches come first, then names that start with the text; otherwise they keep the given order.
function searcher(names, order, limit, noun) {
  const plainNames = names.map(plain);
  return () => {
    const wanted = plain(byId("search").value);
    const rank = (at) => (plainNames[at] === wanted ? 0 : plainNames[at].startsWith(wanted) ? 1 : 2);
    const matching = order.filter((at) => plainNames[at].includes(wanted)).sort((a, b) => rank(a) - rank(b));
    const counted = `${matching.length.toLocaleString("en")} of ${names.length.toLocaleString("en")} ${noun}`;
    byId("found").textContent = !matching.length ? `Nothing matches “${byId("search").value.trim()}”.`
      : matching.length > limit ? `${counted}. The first ${limit} are listed; search for the others.` : `${counted}.`;
    return matching.slice(0, limit);
  };
}
