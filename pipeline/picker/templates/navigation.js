// Which images are listed, in what order, and which one is in the editor.
import { select } from "./actions.js";
import { get, pixelsUrl } from "./api.js";
import { byId, printable, say } from "./dom.js";
import { changed, marksOn, state } from "./state.js";

const PREVIEW_SIDE = 2048;
const FILTERS = {
  all: () => true,
  open: (name) => !marksOn(name).complete,
  marked: (name) => state.images.has(name),
};

let numbers = null, reviewOrder = [], ranks = new Map(), wanted = null, loads = 0;

export function numberOf(name) {
  numbers ??= new Map(state.session.names.map((one, number) => [one, number]));
  return numbers.get(name);
}

// The run's entry in `least_certain` for an image.
export const rankOf = (number) => ranks.get(number);

export function rank() {
  const entries = (state.results.ranking ?? []).map((entry) => [numberOf(entry.file), entry]);
  ranks = new Map(entries.filter(([number]) => number !== undefined));
  reviewOrder = [...ranks.keys(), ...[...state.session.names.keys()].filter((number) => !ranks.has(number))];
  filter();
}

// Only on demand: an image does not leave the list while the user works on it.
export function filter() {
  const typed = byId("search").value.trim().toLowerCase().normalize(), passes = FILTERS[byId("filter").value];
  const { names } = state.session;
  state.order = reviewOrder.filter((number) => passes(names[number]) && (!typed || printable(names[number]).toLowerCase().normalize().includes(typed)));
  changed("order");
}

export const isOpen = (number) => !marksOn(state.session.names[number]).complete;

// False while the next image loads, when a key meant for it would act on the last.
export const isReady = () => state.shown?.number === wanted && Boolean(state.shown.size);

export async function show(number, selected = null) {
  const ticket = ++loads, name = state.session.names[number], same = state.shown?.number === number;
  const weak = state.threshold < state.results.threshold;
  let loaded;
  wanted = number;
  try {
    const preview = (same && state.shown.preview) || Object.assign(new Image(), { src: pixelsUrl(number, PREVIEW_SIDE) });
    const decoded = preview.decode().then(() => true, () => false);
    loaded = { ...(await get(`images/${number}${weak ? "?weak" : ""}`)), preview, weak };
    if (!(await decoded)) await get(preview.src); // Which fails with the reason.
  } catch (error) {
    loaded = { error: error.message };
  }
  if (ticket !== loads) return;
  state.shown = { number, name, ...loaded };
  changed("image");
  if (!same || selected) select(selected);
  history.replaceState(null, "", `#${number}`);
  const following = state.order[state.order.indexOf(number) + 1];
  if (following !== undefined) new Image().src = pixelsUrl(following, PREVIEW_SIDE);
}

export const showAgain = () => wanted !== null && show(wanted);

export function move(step) {
  const number = state.order[state.order.indexOf(wanted) + step];
  if (number !== undefined) show(number);
}

export function showNextOpen() {
  const place = state.order.indexOf(wanted);
  const number = [...state.order.slice(place + 1), ...state.order.slice(0, Math.max(0, place))].find(isOpen);
  if (number === undefined) say("Every listed image is complete.");
  else show(number);
}

export function setThreshold(value) {
  if (state.results.threshold === undefined) return;
  state.threshold = Math.min(1, Math.max(state.results.minScore, value));
  if (state.threshold < state.results.threshold && !state.shown?.weak) showAgain();
  changed("threshold");
}

export function setMode(mode) {
  state.mode = mode;
  select(null);
  changed("mode");
}
