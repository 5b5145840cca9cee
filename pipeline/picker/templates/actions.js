// What the user can say about objects and images, each as one edit.
import { counted, say } from "./dom.js";
import { commit } from "./marks.js";
import { SAME_OBJECT, covers, extent, isFound, isMark, objects, overlap, pointNames, selection } from "./objects.js";
import { changed, hasResults, marksOn, nameOfClass, state } from "./state.js";

export const DEFAULT_CLASS = "object";

export const newKey = () => Math.random().toString(36).slice(2, 12);
const setShape = (image, key, value) => ({ kind: "shape", image, key, value });
const setComplete = (value) => ({ kind: "complete", image: state.shown.name, value });
const asMark = ({ category, box, points, mask = null }) => ({ category, box, points, mask, rejected: false });
const asRejected = (box, category) => ({ category, box, points: {}, rejected: true });
const tooFew = (points) => new Set(Object.values(points).map(String)).size < state.session.minPoints;

// The changes that mark an object. A mark overrules the rejections under it.
export function marking(image, object) {
  const overruled = [...marksOn(image).shapes].filter(([key, shape]) =>
    key !== object.key && shape.rejected && covers(shape, extent(object), object.category));
  return [...overruled.map(([key]) => setShape(image, key, null)), setShape(image, object.key, asMark(object))];
}

// With no class, the box is no object at all.
export const rejecting = (image, { key, box }, category = null) => [setShape(image, key, asRejected(box, category))];

// The object in another class, with the points whose names that class shares.
export function inClass(object, category) {
  const names = state.classes.get(object.category).points;
  const points = [...state.classes.get(category).points].flatMap(([key, name]) => {
    const [own] = [...names].find(([, ownName]) => ownName === name) ?? [];
    return Object.hasOwn(object.points, own) ? [[key, object.points[own]]] : [];
  });
  return { ...object, category, points: Object.fromEntries(points) };
}

export function select(key) {
  state.selected = key;
  stopPlacing();
}

export function stopPlacing() {
  if (Object.keys(state.draft).length) say(`Points with no box need ${state.session.minPoints} or more, so those were not kept.`);
  Object.assign(state, { placing: null, draft: {} });
  changed("selection");
}

// The change that adds a class, if there is none yet.
export const firstClass = () => (state.classes.size ? [] : [{ kind: "class", key: DEFAULT_CLASS, value: DEFAULT_CLASS }]);

export function addBox(box) {
  const category = state.activeClass ?? DEFAULT_CLASS, key = newKey();
  commit([...firstClass(), ...marking(state.shown.name, { key, category, box, points: state.draft })]);
  Object.assign(state, { selected: key, draft: {} });
}

// Saves an object as the user has changed it. One of the model's becomes a mark.
export function revise(object, revised) {
  const { name } = state.shown;
  if (!revised.box && tooFew(revised.points)) {
    return say(`An object with no box needs ${state.session.minPoints} points. Delete it instead.`);
  }
  // Otherwise the old box would come back with the next update.
  const left = isFound(object) && overlap(object.box, revised.box) <= SAME_OBJECT;
  const old = left ? rejecting(name, { key: newKey(), box: object.box }, object.category) : [];
  const outdated = isFound(object) && String(object.box) !== String(revised.box); // The model's mask was for its own box.
  commit([...marking(name, outdated ? { ...revised, mask: null } : revised), ...old]);
}

export function confirmSelected() {
  const object = selection();
  if (object && isFound(object)) revise(object, object);
}

// Deleting a box that the model found rejects it. One that only the user drew just goes.
export function rejects(object) {
  if (object.rejected || !object.box) return false;
  const under = ({ box, score }) => score >= state.threshold && overlap(box, object.box) > SAME_OBJECT;
  const twin = (other) => other.key !== object.key && isMark(other) && covers(other, object.box);
  return (object.key.startsWith("found ") || state.shown.found.some(under)) && !objects().some(twin);
}

export function deleteSelected() {
  const object = selection();
  if (!object) return;
  const { name } = state.shown;
  commit(rejects(object) ? rejecting(name, object) : [setShape(name, object.key, null)]);
  select(null);
}

export function chooseClass(category) {
  const object = selection();
  if (object?.rejected) commit(marking(state.shown.name, { ...object, category }));
  else if (object && object.category !== category) {
    if (!isFound(object)) say(`The selected mark is now ${nameOfClass(category)}. Ctrl+Z undoes that; Esc deselects.`);
    revise(object, inClass(object, category));
  }
  state.activeClass = category;
  stopPlacing();
}

// This and `emptyImage` say whether the image is now complete.
export function acceptImage() {
  const { name } = state.shown;
  if (!hasResults() && !objects().length && !marksOn(name).complete) {
    say("Nothing is marked here. D goes to the next image, and E says that this one is empty.");
    return false;
  }
  if (!marksOn(name).complete) commit([...objects().filter(isFound).map((one) => setShape(name, one.key, asMark(one))), setComplete(true)]);
  return true;
}

export function emptyImage() {
  const own = objects().filter(isMark);
  if (own.length && !confirm(`Remove your ${counted(own.length, "mark")} from this image, and call it empty?`)) return false;
  commit([...own.map(({ key }) => setShape(state.shown.name, key, null)), setComplete(true)]);
  return true;
}

export const reopenImage = () => commit([setComplete(false)]);

// Arms the next click, for this point or for the first that the selection lacks.
export function startPlacing(key = null) {
  const placed = selection()?.points ?? state.draft, keys = [...pointNames().keys()];
  if (!keys.length) return say("Name a point first, under Points.");
  if (selection()?.rejected) select(null);
  state.placing = key ?? keys.find((one) => !Object.hasOwn(placed, one)) ?? keys[0];
  changed("selection");
}

export function placePoint(place) {
  const object = selection(), points = { ...(object?.points ?? state.draft), [state.placing]: place };
  const keys = [...pointNames().keys()];
  state.placing = keys.slice(keys.indexOf(state.placing)).find((key) => !Object.hasOwn(points, key)) ?? null;
  if (object) revise(object, { ...object, points });
  else if (tooFew(points)) state.draft = points;
  else {
    Object.assign(state, { selected: newKey(), draft: {} });
    commit(marking(state.shown.name, { key: state.selected, category: state.activeClass, box: null, points }));
  }
  changed("selection");
}

// Takes a point off one object. Its name stays with the class.
export function unplacePoint(object, key) {
  revise(object, { ...object, points: Object.fromEntries(Object.entries(object.points).filter(([own]) => own !== key)) });
}
