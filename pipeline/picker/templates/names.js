// Adding, renaming and removing classes and their points.
import { DEFAULT_CLASS, firstClass, newKey, select, startPlacing } from "./actions.js";
import { say } from "./dom.js";
import { commit } from "./marks.js";
import { pointClass, pointNames, selection } from "./objects.js";
import { hasResults, state } from "./state.js";

// A typed name in its usual spelling, or null if it is empty or taken.
function freeName(typed, taken) {
  const name = typed.trim().split(/\s+/).join(" ").normalize();
  if (taken.includes(name)) say(`The name ${name} is taken.`);
  return name && !taken.includes(name) ? name : null;
}

const classNames = () => [...state.classes.values()].map(({ name }) => name);

export function addClass(typed) {
  const name = freeName(typed, classNames());
  if (!name) return;
  // The first name that the user gives is for the boxes that they drew without one.
  if (String(classNames()) === DEFAULT_CLASS && !hasResults()) return renameClass(state.activeClass, name);
  const key = state.classes.has(name) ? newKey() : name;
  commit([{ kind: "class", key, value: name }]);
  if (selection()) say(`New boxes are ${name}. To change one that is drawn, click it and then its class.`);
  select(null);
  state.activeClass = key;
}

export function renameClass(key, typed) {
  const value = freeName(typed, classNames());
  if (value) commit([{ kind: "class", key, value }]);
}

export function removeClass(category) {
  const points = [...state.classes.get(category).points.keys()].reverse();
  commit([...points.map((key) => ({ kind: "point", category, key, value: null })), { kind: "class", key: category, value: null }]);
}

export function addPoint(typed) {
  const name = freeName(typed, [...pointNames().values()]), category = pointClass() ?? DEFAULT_CLASS;
  if (!name) return;
  const key = pointNames().has(name) ? newKey() : name;
  commit([...firstClass(), { kind: "point", category, key, value: name }]);
  if (selection()) startPlacing(key);
}

export function renamePoint(key, typed) {
  const value = freeName(typed, [...pointNames().values()]);
  if (value) commit([{ kind: "point", category: pointClass(), key, value }]);
}

export const removePoint = (key) => commit([{ kind: "point", category: pointClass(), key, value: null }]);
