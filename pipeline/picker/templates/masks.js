// The mask tool: a click or a box makes a mask, and further clicks correct it.
// Requests take turns, so each starts from what the last one gave, even if the user has moved on.
import { DEFAULT_CLASS, confirmSelected, firstClass, marking, newKey, revise, select, stopPlacing } from "./actions.js";
import { post } from "./api.js";
import { say } from "./dom.js";
import { commit } from "./marks.js";
import { selection } from "./objects.js";
import { changed, marksOn, nameOfClass, state } from "./state.js";
import { frame, view } from "./viewport.js";

let queue = Promise.resolve();

// The clicks that led to one object's mask. They hold only while it has that very mask.
let trail = {};

const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

export const masksDone = () => queue;

export function toggleMaskTool() {
  state.masking = !state.masking;
  stopPlacing();
}

function inTurn(work) {
  const { name, number } = state.shown;
  const ask = (category, prompt) => post(`images/${number}/mask`, { category: nameOfClass(category), ...prompt });
  state.outlining++;
  changed("selection", "saving");
  queue = queue.then(() => work(name, ask)).catch((error) => say(`No mask: ${error.message}`)).finally(() => {
    state.outlining--;
    changed("selection", "saving");
  });
}

// A new object, from one click on it.
function begin(click) {
  const key = newKey(), category = state.activeClass ?? DEFAULT_CLASS, seen = Math.max(...frame()) / view.scale;
  select(key);
  inTurn(async (image, ask) => {
    const { mask, box } = await ask(category, { clicks: [click], seen });
    commit([...firstClass(), ...marking(image, { key, category, box, points: {}, mask })]);
    trail = { key, mask, clicks: [click], boxed: false };
  });
}

// Corrects the selection's mask by a click, or else makes one from its box. The mark is saved first.
export function outlineSelected(click = null) {
  const key = state.selected;
  confirmSelected();
  inTurn(async (image, ask) => {
    const current = () => marksOn(image).shapes.get(key), shape = current();
    if (!shape || shape.rejected) return;
    const { clicks: earlier, boxed } = click && trail.key === key && same(trail.mask, shape.mask) ? trail : { clicks: [], boxed: true };
    const clicks = click && (shape.mask || !shape.box) ? [...earlier, click] : [];
    const { mask, box, before } = await ask(shape.category, { box: boxed ? shape.box : null, mask: click && shape.mask, clicks });
    const now = current();
    if (!now || now.rejected || !same(now.mask, shape.mask)) return; // Undone or deleted meanwhile.
    if (same(mask, now.mask)) return;
    // A box that is just the mask's extent follows it. One that the user drew stays.
    const follows = !now.box || same(now.box, before);
    commit(marking(image, { ...now, key, mask, box: follows ? box : now.box }));
    trail = { key, mask, clicks, boxed };
  });
}

// `under` is the smallest object whose box holds the place, if there is one.
export function maskClick(place, adds, under) {
  const chosen = selection(), click = [...place, adds];
  if (chosen ? !chosen.rejected : state.selected !== null && state.outlining) return outlineSelected(click);
  if (under) select(under.key);
  if (under && (!adds || !under.mask)) outlineSelected(click);
  else if (!under && adds) begin(click);
}

export function removeMask() {
  const object = selection();
  if (object?.mask) revise(object, { ...object, mask: null });
}
