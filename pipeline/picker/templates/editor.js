// The bar under the image, and what its buttons and their keys do.
import { acceptImage, emptyImage, reopenImage, revise, select } from "./actions.js";
import { byId, counted, element, number, onClicks, printable } from "./dom.js";
import { shifted } from "./gestures.js";
import { toggleMaskTool } from "./masks.js";
import { isReady, move, rankOf, showNextOpen } from "./navigation.js";
import { extent, isFound, isMark, objects, pointNames, selection } from "./objects.js";
import { hasResults, marksOn, on, state } from "./state.js";
import { fit, reveal, view } from "./viewport.js";

const thenNext = (action) => () => {
  if (isReady() && action()) showNextOpen();
};
export const accept = thenNext(acceptImage);
export const empty = thenNext(emptyImage);

// Walks through the objects from left to right.
export function selectNext(step) {
  const all = objects().filter((object) => !object.rejected).sort((a, b) => extent(a)[0] - extent(b)[0]);
  const place = all.findIndex(({ key }) => key === state.selected);
  const next = all.at(place < 0 ? Math.min(step, 0) : (place + step) % all.length);
  if (!next) return;
  select(next.key);
  reveal(extent(next));
}

// Moves the selection by pixels or, with none, goes to another image.
export function nudge(across, down, pixels) {
  const object = selection();
  if (object && !object.rejected) revise(object, shifted(object, [across * pixels, down * pixels]));
  else move(across + down);
}

function hint() {
  const drafted = Object.keys(state.draft).length, object = selection();
  if (state.bare) return "The boxes are hidden. H shows them.";
  if (drafted) return `Not saved yet: draw a box round these points, or place ${state.session.minPoints - drafted} more.`;
  if (state.placing !== null) return `Click to place ${pointNames().get(state.placing)}. Esc stops.`;
  if (state.outlining) return "Making the mask…";
  if (state.masking && object && !object.rejected) return "Click adds to this mask · right-click takes away · Esc, then click, for another object · M leaves masks";
  if (state.masking) return "Click an object, or drag a box round it, for its mask · M leaves masks";
  if (object?.rejected) return "Del takes the rejection back. A class's number makes it an object.";
  if (object) return "Drag to move or resize · 1-9 class · Del delete · P points · Shift+drag draws inside it · Esc deselects";
  if (!hasResults()) return "Name a class and drag a box round one example. Do so for each class, then press Find objects.";
  return "Drag to draw · click to select · wheel zooms · right-drag pans · dashed boxes are the model's · ? shows all keys";
}

function render() {
  if (!state.shown) return;
  const { name, error } = state.shown, { complete } = marksOn(name), place = state.order.indexOf(state.shown.number);
  const found = objects().filter(isFound).length, marks = objects().filter(isMark).length;
  const reason = !complete && rankOf(state.shown.number)?.reason;
  const facts = [place >= 0 && `${number(place + 1)} of ${number(state.order.length)}`, marks && counted(marks, "mark"), found && `${number(found)} found`];
  byId("caption").replaceChildren(element("span", {},
    element("b", {}, printable(name)),
    complete && element("span", { class: "good" }, marks ? " ✓ complete" : " ✓ empty"),
    reason && element("span", { class: "warn" }, ` ${reason}`),
    facts.filter(Boolean).map((fact) => ` · ${fact}`).join("")));
  byId("caption").title = byId("caption").textContent;
  Object.assign(byId("unreadable"), { hidden: !error, textContent: error ?? "" });
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place === state.order.length - 1;
  byId("accept").disabled = byId("empty").disabled = Boolean(error);
  byId("accept").classList.toggle("primary", hasResults());
  byId("accept").firstChild.data = hasResults() ? "Accept all " : "All marked ";
  byId("accept").hidden = byId("empty").hidden = complete;
  byId("reopen").hidden = !complete;
  byId("mask-tool").setAttribute("aria-pressed", state.masking);
  byId("hint").textContent = hint();
}

onClicks({ previous: () => move(-1), next: () => move(1), fit, "mask-tool": toggleMaskTool, accept, empty, reopen: reopenImage });
on("marks image selection threshold order", render);
on("view", () => { byId("fit").textContent = `${Math.round(100 * view.scale)}%`; });
