// Asking the server. Whatever shows an answer has the class "answer": it dims while a newer one is due, and is emptied on failure.
const SLOW_MS = 3000, GIVE_UP_MS = 120000;
const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent), form = byId("page");
const percent = (share) => `${Math.round(100 * share)}%`;
form.onsubmit = (event) => event.preventDefault();

// Children are nodes or plain text, so no name is ever read as HTML.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function barRow(name, share, tag = "div") {
  const bar = element("span", { className: "bar" }, element("i", { style: `width: ${100 * share}%` }));
  return element(tag, { className: "row" }, element("span", {}, name), bar, element("span", {}, percent(share)));
}

function clearAnswers() {
  for (const place of document.querySelectorAll(".answer")) place.replaceChildren();
}

function setStatus(state, ...words) {
  form.dataset.state = state;
  byId("status").replaceChildren(...words);
}

function fail(error) {
  clearAnswers();
  const reload = element("button", { type: "button", onclick: () => location.reload() }, "Reload");
  setStatus("failed", error.message, " ", error.needsReload ? reload : "");
}

async function post(path, body) {
  setStatus("waiting");
  const slow = setTimeout(() => form.dataset.state === "waiting" && setStatus("waiting", "Still waiting for sparsight…"), SLOW_MS);
  let reply, text;
  try {
    reply = await fetch(path, { method: "POST", headers: { "X-Served-As": SERVED_AS }, body, signal: AbortSignal.timeout(GIVE_UP_MS) });
    text = await reply.text();
  } catch {
    throw new Error("No answer from sparsight. Check that 'sparsight explore' is still running.");
  } finally {
    clearTimeout(slow);
  }
  if (!reply.ok) throw Object.assign(new Error(text), { needsReload: reply.status === 409 });
  return JSON.parse(text);
}

// Returns a function to call after each change. One request is in flight at a time, and the last change always counts.
// `subject` names what is being asked about: an answer that arrives after it has changed is dropped.
function follower(question, show, subject = () => null) {
  let busy = false, stale = false;
  return async () => {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale) {
      stale = false;
      const asked = subject();
      try {
        const answer = await post("answer", JSON.stringify(question()));
        if (asked !== subject()) continue;
        show(answer);
        setStatus("answered");
      } catch (error) {
        if (asked === subject()) fail(error);
      }
    }
    busy = false;
  };
}
