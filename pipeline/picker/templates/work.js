// Update and Export: starting them, their progress, and their results.
import { get, post } from "./api.js";
import { byId, counted, element, number, say } from "./dom.js";
import { ownEdits } from "./marks.js";
import { isOpen, rank, setThreshold, show, showAgain } from "./navigation.js";
import { flush, outbox } from "./outbox.js";
import { changed, state } from "./state.js";

const STAGES = {
  extract: "Reading the images",
  propose: "Looking for objects",
  mine: "Learning from your marks",
  detect: "Labelling the images",
  export: "Writing the export",
};

let status = { work: { state: "idle" }, stale: false }, reported = null, started = null;

export const isWorking = () => status.work.state === "running" || started?.waiting;

async function start(path, body) {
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
  showEstimates(results);
  changed("results", "threshold");
  // A user who has gone on working stays where they are.
  const waited = started?.moves && started.edits === ownEdits() && started.number === state.shown?.number;
  if (waited) show(state.order.find(isOpen) ?? started.number);
  else showAgain();
  if (started) started.moves = false;
}

function showEstimates({ estimates = [], changes }) {
  const share = (value) => (value === null ? "–" : `${Math.round(100 * value)}%`);
  const cells = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const rows = estimates.map(([name, { precision, recall, marks }]) => cells("td", [name, share(precision), share(recall), number(marks)]));
  const unknown = estimates.some(([, { precision, recall }]) => precision === null || recall === null);
  const note = element("caption", { class: "hint" }, `Estimated from your marks.${unknown ? " – means too few to tell." : ""}`);
  byId("estimates").replaceChildren(...(rows.length ? [note, cells("th", ["", "precision", "recall", "marks"]), ...rows] : []));
  const counts = ["added", "removed", "reclassified", "kept"].map((kind) => `${number(changes?.[kind] ?? 0)} ${kind}`);
  byId("changes").textContent = changes ? `Since the last run: ${counts.join(", ")}.` : "";
  byId("results").hidden = !rows.length && !changes && !byId("summary").children.length;
}

const paragraphs = (lines) => lines.map((line) => element("p", {}, line));

export function showStatus(latest) {
  const { work, stale } = (status = latest), running = work.state === "running", mined = Boolean(state.results.counts);
  byId("work").hidden = !running;
  byId("update").disabled = running;
  byId("export").disabled = running || !mined;
  byId("update").textContent = mined ? "Update" : "Find objects";
  byId("update").classList.toggle("primary", stale && state.images.size > 0);
  if (running) {
    const counting = work.total > 0 && work.done < work.total;
    const stage = STAGES[work.stage] && (counting || !work.total) ? STAGES[work.stage] : work.stage === "detect" ? "Writing the results" : STAGES.mine;
    byId("stage").textContent = counting && work.stage !== "mine" ? `${stage}: ${number(work.done)} of ${number(work.total)}` : stage;
    byId("stage").append(element("small", {}, work.note ? ` ${work.note}` : ""));
    if (counting && work.stage !== "mine") byId("progress").value = work.done / work.total;
    else byId("progress").removeAttribute("value");
  }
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

function offerExport() {
  if (!byId("formats").children.length) {
    const choice = (name, more) => element("label", {}, element("input", { type: "checkbox", value: name, ...more }), ` ${name}`);
    byId("formats").append(choice("coco", { checked: "", disabled: "" }), ...state.session.formats.map((name) => choice(name)));
  }
  const own = state.results.threshold, least = Math.max(own, state.threshold);
  const unchecked = state.session.names.filter((_, image) => isOpen(image)).length;
  byId("export-note").textContent = [
    unchecked ? `Your marks, and in the ${counted(unchecked, "image")} not yet complete, the model's labels that score ${least.toFixed(2)} or more.` : "Every image is complete, so these are all your own marks.",
    unchecked && state.threshold > own && `The COCO file keeps those from ${own.toFixed(2)}.`,
    unchecked && state.threshold < own && "Accept weaker ones to keep them.",
    status.stale && "An update runs first, to take in your latest marks.",
  ].filter(Boolean).join(" ");
  byId("export-dialog").showModal();
}

byId("update").addEventListener("click", update);
byId("stop").addEventListener("click", () => post("stop").then(() => say("Stopping after this step."), (error) => say(error.message)));
byId("export").addEventListener("click", offerExport);
byId("export-start").addEventListener("click", () => {
  const formats = [...byId("formats").querySelectorAll(":checked:enabled")].map(({ value }) => value);
  start("export", { formats, min_score: state.threshold > state.results.threshold ? state.threshold : 0 });
});
