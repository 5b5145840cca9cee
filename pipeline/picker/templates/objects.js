// The objects on an image: the user's shapes, and the model's labels that those leave standing.
import { marksOn, nameOfClass, state } from "./state.js";

export const SAME_OBJECT = 0.5; // Boxes that overlap by more are about the same thing.

export function overlap(a, b) {
  const width = Math.min(a[0] + a[2], b[0] + b[2]) - Math.max(a[0], b[0]);
  if (width <= 0) return 0;
  const shared = width * Math.max(0, Math.min(a[1] + a[3], b[1] + b[3]) - Math.max(a[1], b[1]));
  return shared / (a[2] * a[3] + b[2] * b[3] - shared);
}

// Its box, or else one round its points.
export function extent({ box, points }) {
  if (box) return box;
  const [xs, ys] = [0, 1].map((axis) => Object.values(points).map((point) => point[axis]));
  const [left, top] = [Math.min(...xs) - 1, Math.min(...ys) - 1];
  return [left, top, Math.max(...xs) + 1 - left, Math.max(...ys) + 1 - top];
}

// Whether a shape speaks for a box of this class: a mark always does, a rejection for its own class.
export const covers = (shape, box, category) =>
  (!shape.rejected || shape.category === null || shape.category === category) && overlap(extent(shape), box) > SAME_OBJECT;

export const isFound = (object) => "score" in object;
export const isMark = (object) => !isFound(object) && !object.rejected;

export function describe(object) {
  if (object.rejected) return object.category === null ? "not an object" : `not ${nameOfClass(object.category)}`;
  return `${nameOfClass(object.category)} ${isFound(object) ? object.score.toFixed(2) : "✓"}`;
}

let listed = null, listedAt = -1;

// Those of the image in the editor, each with its key. Only the model's have a score.
export function objects() {
  if (!state.shown?.size) return [];
  if (listedAt === state.version) return listed;
  listedAt = state.version;
  const { complete, shapes } = marksOn(state.shown.name);
  const own = [...shapes].map(([key, shape]) => ({ ...shape, key }));
  const stands = ({ key, box, category, score }) =>
    score >= state.threshold && !shapes.has(key) && !own.some((shape) => covers(shape, box, category));
  return (listed = [...(complete ? [] : state.shown.found.filter(stands)), ...own]);
}

export const selection = () => objects().find((object) => object.key === state.selected) ?? null;

// The class whose points are listed and placed: the selected object's, or else that of the next box.
export function pointClass() {
  const object = selection();
  return object && !object.rejected ? object.category : state.activeClass;
}

export const pointNames = () => state.classes.get(pointClass())?.points ?? new Map();
