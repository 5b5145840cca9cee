// The page's copy of the marks: changing it, undoing changes, and keeping up with the file.
import { get } from "./api.js";
import { say } from "./dom.js";
import { pointNames } from "./objects.js";
import { outbox, send, waiting } from "./outbox.js";
import { changed, marksOn, state } from "./state.js";

export const steps = { past: [], future: [] };
let revision = -1, edits = 0;

function put(map, key, value) {
  if (value === null) map.delete(key);
  else map.set(key, value);
}

// Makes one change, and gives the change that takes it back.
function apply(change) {
  const { kind, key, value } = change;
  let before;
  if (kind === "class") {
    const known = state.classes.get(key);
    before = known?.name;
    put(state.classes, key, value === null ? null : { name: value, points: known?.points ?? new Map() });
  } else if (kind === "point") {
    const points = state.classes.get(change.category)?.points ?? new Map();
    before = points.get(key);
    put(points, key, value);
  } else {
    const image = marksOn(change.image);
    before = kind === "complete" ? image.complete : image.shapes.get(key);
    if (kind === "complete") image.complete = value;
    else put(image.shapes, key, value);
    put(state.images, change.image, image.complete || image.shapes.size ? image : null);
  }
  return { ...change, value: before ?? null };
}

function perform(changes) {
  const inverse = changes.map(apply).reverse();
  edits++;
  send(changes);
  settle();
  return inverse;
}

function settle() {
  if (!state.classes.has(state.activeClass)) state.activeClass = state.classes.keys().next().value ?? null;
  changed("marks");
  if (!pointNames().has(state.placing)) state.placing = null;
}

// One step of the user's: shown, saved, and ready to undo.
export function commit(changes) {
  if (!changes.length) return;
  steps.past.push(perform(changes));
  steps.future = [];
}

// Each gives the name of an image that it changed, if there is one.
function step(from, to) {
  const changes = from.pop();
  if (changes) to.push(perform(changes));
  return changes?.find((change) => change.image)?.image;
}
export const undo = () => step(steps.past, steps.future);
export const redo = () => step(steps.future, steps.past);

// Reads the marks again, unless the page has this revision of them.
export async function catchUp(latest) {
  if (latest === revision) return;
  const [editsBefore, unsent] = [edits, waiting()];
  const marks = await get("marks");
  if (edits !== editsBefore) return; // Already out of date. The next poll asks again.
  revision = marks.revision;
  state.classes = new Map(marks.classes.map(([key, name, points]) => [key, { name, points: new Map(points) }]));
  state.images = new Map(marks.images.map(([name, complete, shapes]) => [name, { complete, shapes: new Map(shapes) }]));
  for (const { changes } of unsent) changes.forEach(apply);
  settle();
}

export const ownEdits = () => edits;

// An edit that another tab left behind is not in this page's copy yet.
outbox.onSaved = (saved, own) => {
  if (own && saved.before === revision) revision = saved.revision;
};
outbox.onRefused = (error) => {
  say(`Not saved: ${error.message}`);
  revision = -1;
};
