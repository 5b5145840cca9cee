// Crops of one class from all images, to accept, reject or reclassify many at once.
import { chooseClass, inClass, marking, rejecting } from "./actions.js";
import { get, pixelsUrl } from "./api.js";
import { byId, element, number, onClicks, printable, say } from "./dom.js";
import { commit } from "./marks.js";
import { setMode, show } from "./navigation.js";
import { flush } from "./outbox.js";
import { colourOf, hasResults, nameOfClass, on, state } from "./state.js";

const PAGE = 60, CROP_SIDE = 256;
const CONTEXT = 1.35; // A cell's side, over the box's longer one.
let crops = [], chosen = new Set(), start = 0, anchor = 0, listing = "", loads = 0;

const idOf = (crop) => `${crop.number} ${crop.key}`;
const lookOf = (crop) => [idOf(crop), crop.box, crop.category, crop.score, Object.values(crop.points)].join();
const imageOf = (crop) => state.session.names[crop.number];
const ownMarks = () => byId("grid-order").value === "marked";

async function load() {
  if (state.mode !== "grid") return;
  const ticket = ++loads, order = byId("grid-order").value;
  const wanted = `${new URLSearchParams({ category: state.activeClass ?? "", min_score: state.threshold, [order]: "" })}`;
  if (wanted !== listing) [listing, start] = [wanted, 0];
  await flush();
  const page = await get(`crops?${listing}&start=${start}&count=${PAGE}`).catch((error) => say(error.message));
  if (!page || ticket !== loads) return;
  if (start && start >= page.total) return turn(-1);
  const cells = new Map(crops.map((crop) => [lookOf(crop), crop.cell]));
  crops = page.crops.map((crop) => ({ ...crop, cell: cells.get(lookOf(crop)) ?? cell(crop) }));
  chosen = new Set(crops.map(idOf).filter((id) => chosen.has(id)));
  const nothing = ownMarks() ? "You have marked nothing of this class." : hasResults() ? "Nothing of this class is left to check at this score." : "Nothing has been found yet.";
  byId("crops").replaceChildren(...(crops.length ? crops.map((crop) => crop.cell) : [element("p", {}, nothing)]));
  const range = `${number(start + 1)} to ${number(start + crops.length)} of ${number(page.total)}`;
  byId("grid-position").textContent = crops.length ? `${nameOfClass(state.activeClass)}: ${range}` : "";
  byId("grid-previous").disabled = !start;
  byId("grid-next").disabled = start + PAGE >= page.total;
  showChosen();
}

function cell(crop) {
  const { box, size } = crop, side = CONTEXT * Math.max(box[2], box[3]);
  const corner = [0, 1].map((axis) => box[axis] + (box[axis + 2] - side) / 2);
  const low = corner.map((at) => Math.max(0, Math.floor(at)));
  const region = [...low, ...corner.map((at, axis) => Math.min(size[axis], Math.ceil(at + side)) - low[axis])];
  const share = (length) => `${(100 * length) / side}%`;
  const at = ([x, y, width, height]) => ({ left: share(x - corner[0]), top: share(y - corner[1]), width: share(width), height: share(height) });
  const dblclick = () => {
    setMode("editor");
    show(crop.number, crop.key);
  };
  return element("button", { title: printable(imageOf(crop)), click: (event) => toggle(idOf(crop), event.shiftKey), dblclick },
    element("img", { src: pixelsUrl(crop.number, CROP_SIDE, region), alt: "", draggable: false, style: at(region) }),
    element("i", { style: { ...at(box), color: colourOf(crop.category) } }),
    ...Object.values(crop.points).map((point) => element("b", { style: at([...point, 0, 0]) })),
    element("small", {}, ownMarks() ? "✓" : crop.score.toFixed(2)));
}

function toggle(id, run) {
  const ids = crops.map(idOf), place = ids.indexOf(id);
  if (run) for (const one of ids.slice(Math.min(anchor, place), Math.max(anchor, place) + 1)) chosen.add(one);
  else if (!chosen.delete(id)) chosen.add(id);
  anchor = place;
  showChosen();
}

function showChosen() {
  for (const crop of crops) crop.cell.setAttribute("aria-pressed", chosen.has(idOf(crop)));
  byId("grid-reject").disabled = !chosen.size;
  byId("grid-accept").disabled = !chosen.size || ownMarks();
  byId("grid-all").textContent = chosen.size ? `Deselect ${chosen.size}` : "Select all";
}

export function chooseAll(all) {
  chosen = new Set(all ? crops.map(idOf) : []);
  showChosen();
}

function decide(changesFor) {
  commit(crops.filter((crop) => chosen.has(idOf(crop))).flatMap((crop) => changesFor(imageOf(crop), crop)));
  chooseAll(false);
}

export const accept = () => ownMarks() || decide(marking);
export const reject = () => decide((image, crop) => rejecting(image, crop, crop.category));

// Moves the selected crops to a class or, with none, does as in the editor.
export function pickClass(category) {
  if (state.mode === "grid" && chosen.size) decide((image, crop) => marking(image, inClass(crop, category)));
  else chooseClass(category);
}

export function turn(step) {
  start = Math.max(0, start + step * PAGE);
  byId("crops").scrollTop = 0;
  load();
}

onClicks({
  "grid-previous": () => turn(-1),
  "grid-next": () => turn(1),
  "grid-all": () => chooseAll(!chosen.size),
  "grid-accept": accept,
  "grid-reject": reject,
});
byId("grid-order").addEventListener("change", load);
on("marks threshold mode selection results", load);
