// Starts the page, wires its header, and keeps it in step with the server.
import { get, post } from "./api.js";
import { byId, counted, element, onClicks, paragraphs, say } from "./dom.js";
import "./export.js";
import "./list.js";
import { catchUp, redo, steps, undo } from "./marks.js";
import { masksDone } from "./masks.js";
import { isOpen, setMode, setThreshold, show, showAgain } from "./navigation.js";
import { flush, outbox, waiting } from "./outbox.js";
import "./object_list.js";
import "./panel.js";
import { travel } from "./shortcuts.js";
import { changed, on, state } from "./state.js";
import { isWorking, loadResults, showStatus } from "./work.js";

const IDLE_MS = 1000, BUSY_MS = 150;
let timer, polling = false, again = false, lost = null, finished = false;

// Learns of other tabs' edits, of progress and of new results.
async function poll() {
  if (finished) return;
  if (polling) return void (again = true);
  clearTimeout(timer);
  [polling, again] = [true, false];
  try {
    await flush();
    const status = await get("status");
    await catchUp(status.revision);
    await loadResults(status.round);
    showStatus(status);
    if (lost && state.shown?.error) showAgain();
    lost = null;
  } catch (error) {
    if (!("status" in error)) throw error;
    lost = error;
  } finally {
    polling = false;
    timer = setTimeout(poll, again ? 0 : isWorking() && !lost ? BUSY_MS : IDLE_MS);
  }
  changed("saving");
}

function showSaving() {
  const count = waiting().length + state.outlining, trouble = lost ?? outbox.trouble;
  const textContent = count ? (trouble ? "Not saved" : "Saving…") : state.images.size ? "Saved" : "";
  Object.assign(byId("saved"), { textContent, className: count && trouble ? "bad" : "" });
  byId("trouble").hidden = !trouble || finished;
  if (!trouble) return;
  const advice = trouble.status === 0 ? "Run the same command again, and the new page saves them."
    : trouble.status === 404 ? "The new page saves them." : "They are saved as soon as that is put right.";
  byId("trouble").textContent = `${trouble.message} ${count ? `This browser keeps your last ${counted(count, "edit")}. ${advice}` : "All your edits are saved."}`;
}

async function finish() {
  if (isWorking() && !confirm("Work is under way. Stop it and finish?")) return;
  try {
    await masksDone();
    if (!(await flush())) throw outbox.trouble;
    await post("finish");
  } catch (error) {
    return say(error.message);
  }
  finished = true;
  state.shown = null;
  for (const part of document.body.children) part.hidden = true;
  const marks = state.images.size ? `Your marks are in ${state.session.file}.` : "Nothing is marked.";
  document.body.append(element("p", { id: "done" }, `${marks} You can close this tab.`));
}

on("poll", poll);
on("saving marks", showSaving);
on("marks", () => {
  byId("undo").disabled = !steps.past.length;
  byId("redo").disabled = !steps.future.length;
});
on("threshold", () => {
  byId("slider").hidden = state.results.threshold === undefined;
  byId("threshold").value = state.threshold;
  byId("threshold-value").value = state.threshold.toFixed(2);
});
on("mode", () => {
  for (const mode of ["editor", "grid"]) {
    byId(mode).hidden = mode !== state.mode;
    byId(`show-${mode}`).setAttribute("aria-pressed", mode === state.mode);
  }
});

onClicks({
  "show-editor": () => setMode("editor"),
  "show-grid": () => setMode("grid"),
  "show-help": () => byId("help").showModal(),
  undo: () => travel(undo),
  redo: () => travel(redo),
  finish,
  "close-notes": () => { byId("notes").hidden = true; },
});
byId("threshold").addEventListener("input", ({ target }) => setThreshold(target.valueAsNumber));

state.session = await get("session");
document.title = `${state.session.title} · partgraph`;
byId("saved").title = state.session.file;
byId("notes").firstChild.append(...paragraphs(state.session.notes));
byId("notes").hidden = !state.session.notes.length;
setMode("editor");
await poll();
const resumed = Number.parseInt(location.hash.slice(1), 10);
await show(resumed in state.session.names ? resumed : state.order.find(isOpen) ?? 0);
