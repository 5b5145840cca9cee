// Update and Export: starting them, their progress, and their results.
import { get, post } from "./api.js";
import { byId, element, number, onClicks, paragraphs, say } from "./dom.js";
import { ownEdits } from "./marks.js";
import { isOpen, rank, setThreshold, show, showAgain } from "./navigation.js";
import { flush, outbox } from "./outbox.js";
import { changed, hasResults, state } from "./state.js";

const COUNTED_STAGES = { extract: "Reading the images", propose: "Looking for objects", keypoints: "Finding keypoints", detect: "Labelling the images" };
const OTHER_STAGES = { detect: "Writing the results", export: "Writing the export" };

let status = { work: { state: "idle" }, stale: false }, reported = null, started = null;

export const isWorking = () => status.work.state === "running" || started?.waiting;

export const isStale = () => status.stale;

export async function start(path, body) {
  if (isWorking()) return;
  started = { waiting: true, edits: ownEdits(), number: state.shown?.number, moves: path === "update" };
  try {
    if (!(await flush())) throw outbox.trouble;
    await post(path, body);
  } catch (error) {
    say(error.message);
  }
  started.waiting = false;
  changed("poll");
}

export const update = () => start("update");

export async function loadResults(round) {
  if (round === state.results.round) return;
  const before = state.results, results = (state.results = await get("results"));
  setThreshold(state.threshold === (before.threshold ?? 0) ? results.threshold : state.threshold);
  rank();
  byId("summary").replaceChildren();
  showEstimates(results);
  changed("results", "threshold");
  // A user who has gone on working stays where they are.
  const waited = started?.moves && started.edits === ownEdits() && started.number === state.shown?.number;
  if (waited) show(state.order.find(isOpen) ?? started.number);
  else showAgain();
  if (started) started.moves = false;
}

function showEstimates({ estimates = [], changes = "" }) {
  const rows = estimates.map(([name, text]) => element("p", {}, element("b", {}, name), `: ${text}`));
  byId("estimates").replaceChildren(...(rows.length ? [element("small", {}, "Estimated from held-out marks"), ...rows] : []));
  byId("changes").textContent = changes;
  byId("results").hidden = !estimates.length && !changes;
}

function showProgress({ stage, done, total, note }) {
  const counting = stage in COUNTED_STAGES && done < total;
  const text = counting ? `${COUNTED_STAGES[stage]}: ${number(done)} of ${number(total)}` : OTHER_STAGES[stage] ?? "Learning from your marks";
  byId("stage").replaceChildren(text, element("small", {}, note));
  if (counting) byId("progress").value = done / total;
  else byId("progress").removeAttribute("value");
}

export function showStatus(latest) {
  const { work, stale } = (status = latest), running = work.state === "running", mined = hasResults();
  byId("work").hidden = !running;
  byId("update").disabled = running;
  byId("export").disabled = running || !mined;
  byId("update").textContent = mined ? "Update" : "Find objects";
  byId("update").classList.toggle("primary", stale && state.images.size > 0);
  if (running) showProgress(work);
  const ended = running ? work.number - 1 : work.number;
  if (!running && reported !== null && ended > reported) report(work);
  reported = ended;
}

function report({ title, state: ending, lines }) {
  if (ending === "stopped") return say(lines[0]);
  if (ending === "done" && title === "Update") {
    byId("summary").replaceChildren(...paragraphs(lines));
    byId("results").hidden = false;
    return say(lines.find((line) => line.startsWith("Found")) ?? "Updated.");
  }
  byId("outcome-title").textContent = ending === "done" ? "Exported" : `${title} failed`;
  byId("outcome-lines").replaceChildren(...paragraphs(lines));
  byId("outcome").showModal();
}

onClicks({ update, stop: () => post("stop").then(() => say("Stopping after this step."), (error) => say(error.message)) });
