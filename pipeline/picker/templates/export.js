// The dialog that chooses an export's formats, and says which labels it will hold.
import { byId, counted, element, onClicks } from "./dom.js";
import { isOpen } from "./navigation.js";
import { state } from "./state.js";
import { isStale, start } from "./work.js";

function offerExport() {
  if (!byId("formats").children.length) {
    const choice = (name, more) => element("label", {}, element("input", { type: "checkbox", value: name, ...more }), ` ${name}`);
    byId("formats").append(choice("detections.json", { checked: "", disabled: "" }), ...state.session.formats.map((name) => choice(name)));
  }
  const own = state.results.threshold, least = Math.max(own, state.threshold);
  const unchecked = state.session.names.filter((_, image) => isOpen(image)).length;
  byId("export-note").textContent = [
    unchecked ? `Your marks, and in the ${counted(unchecked, "image")} not yet complete, the model's labels that score ${least.toFixed(2)} or more.` : "Every image is complete, so these are all your own marks.",
    unchecked && state.threshold > own && `The COCO file keeps those from ${own.toFixed(2)}.`,
    unchecked && state.threshold < own && "Accept weaker ones to keep them.",
    isStale() && "An update runs first, to take in your latest marks.",
  ].filter(Boolean).join(" ");
  byId("export-dialog").showModal();
}

function startExport() {
  const formats = [...byId("formats").querySelectorAll(":checked:enabled")].map(({ value }) => value);
  start("export", { formats, min_score: state.threshold > state.results.threshold ? state.threshold : 0 });
}

onClicks({ export: offerExport, "export-start": startExport });
