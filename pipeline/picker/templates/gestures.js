// The pointer on the image: drawing, selecting, moving, resizing, placing points, zooming, panning.
import { addBox, placePoint, revise, select, unplacePoint } from "./actions.js";
import { say } from "./dom.js";
import { maskClick, outlineSelected } from "./masks.js";
import { isReady } from "./navigation.js";
import { extent, objects, selection } from "./objects.js";
import { pointer, repaint } from "./painting.js";
import { on, state } from "./state.js";
import { boxOnScreen, canvas, pan, toImage, toScreen, view, zoom } from "./viewport.js";

// In screen pixels.
const REACH = 7; // From which a point, a corner or an edge is caught.
const DRAG = 3; // A shorter movement is a click.
const MIN_SIDE = 2;

let gesture = null, spaceHeld = false;

export const isDragging = () => gesture !== null;

const rounded = (value) => Math.round(value * 100) / 100;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const inImage = (place) => place.map((value, axis) => rounded(clamp(value, 0, state.shown.size[axis])));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const area = (object) => extent(object)[2] * extent(object)[3];

function position(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function between(a, b) {
  const low = [0, 1].map((axis) => Math.min(a[axis], b[axis]));
  return [...low, ...[0, 1].map((axis) => rounded(Math.max(a[axis], b[axis]) - low[axis]))];
}

// For each axis, -1 or 1 if `at` is on the box's first or last edge, and else 0; null if it is outside.
function sidesAt(box, at, margin) {
  const place = boxOnScreen(box), sides = [];
  for (const axis of [0, 1]) {
    const offset = at[axis] - place[axis], length = place[axis + 2], inwards = Math.min(REACH, length / 4);
    if (offset < -margin || offset > length + margin) return null;
    sides.push(offset <= inwards ? -1 : offset >= length - inwards ? 1 : 0);
  }
  return sides;
}

// What a drag from `at` would take hold of: any point or corner, or else the selected box.
function grip(at) {
  const chosen = selection(), movable = [chosen, ...objects()].filter((object) => object && !object.rejected);
  for (const object of movable) {
    const point = Object.keys(object.points).find((key) => distance(toScreen(object.points[key]), at) <= REACH);
    if (point !== undefined) return { object, point };
    const sides = object.box && sidesAt(object.box, at, object === chosen ? REACH : REACH / 2);
    if (sides && (object === chosen ? sides.some(Boolean) : sides.every(Boolean))) return { object, sides };
  }
  return chosen && !chosen.rejected && sidesAt(extent(chosen), at, 0) ? { object: chosen } : null;
}

// Those under the pointer, smallest first.
const under = (at) => objects().filter((object) => sidesAt(extent(object), at, 2)).sort((a, b) => Boolean(a.rejected) - Boolean(b.rejected) || area(a) - area(b));

export function shifted(object, by) {
  const box = extent(object), { size } = state.shown;
  const step = by.map((value, axis) => clamp(value, Math.min(0, -box[axis]), Math.max(0, size[axis] - box[axis] - box[axis + 2])));
  const moved = (place) => step.map((value, axis) => rounded(place[axis] + value));
  const points = Object.entries(object.points).map(([key, place]) => [key, inImage(moved(place))]);
  return { ...object, box: object.box && [...moved(box), box[2], box[3]], points: Object.fromEntries(points) };
}

function dragged({ object, point, sides }, by) {
  if (point !== undefined) return { ...object, points: { ...object.points, [point]: inImage(object.points[point].map((at, axis) => at + by[axis])) } };
  if (!sides) return shifted(object, by);
  const { box } = object, corner = (end) => inImage(sides.map((side, axis) => box[axis] + (end > 0) * box[axis + 2] + (side === end) * by[axis]));
  return { ...object, box: between(corner(-1), corner(1)) };
}

function cursorFor(held) {
  if (!held) return "crosshair";
  if (!held.sides) return "move";
  const [across, down] = held.sides;
  return `${["n", "", "s"][down + 1]}${["w", "", "e"][across + 1]}-resize`;
}

const gripFor = (event) => (event.shiftKey || state.masking || state.placing !== null || state.bare ? null : grip(position(event)));

canvas.addEventListener("pointerdown", (event) => {
  document.activeElement.blur();
  if (!isReady() || gesture) return;
  const at = position(event), pans = event.button !== 0 || spaceHeld;
  gesture = { start: at, last: at, from: toImage(at), pans, held: pans ? null : gripFor(event), moved: false };
  canvas.setPointerCapture(event.pointerId);
  event.preventDefault();
});

function hover(event) {
  const held = gripFor(event);
  pointer.over = (held?.object ?? under(position(event))[0])?.key;
  canvas.style.cursor = spaceHeld ? "grab" : state.placing !== null ? "cell" : cursorFor(held);
  repaint();
}

canvas.addEventListener("pointermove", (event) => {
  if (!isReady()) return;
  const at = (pointer.at = position(event));
  if (!gesture) return hover(event);
  const { held, from, last } = gesture, to = toImage(at);
  gesture.moved ||= distance(at, gesture.start) >= DRAG;
  gesture.last = at;
  if (gesture.pans) return pan(at[0] - last[0], at[1] - last[1]);
  if (!gesture.moved) return;
  pointer.dragged = held
    ? dragged(held, [to[0] - from[0], to[1] - from[1]])
    : { category: state.activeClass, box: between(inImage(from), inImage(to)), points: {} };
  repaint();
});

canvas.addEventListener("pointerup", (event) => {
  if (!gesture) return;
  const { start, pans, held, moved } = gesture, result = pointer.dragged;
  cancelDrag();
  if (!moved) {
    click(start, event, pans, held);
    return hover(event);
  }
  if (pans || !result) return;
  const shortest = result.box && Math.min(result.box[2], result.box[3]);
  if ((!held || held.sides) && (shortest < 1 || shortest * view.scale < MIN_SIDE)) return say("That box is too thin. Zoom in with the wheel for small objects.");
  if (!held) {
    addBox(result.box);
    return state.masking && outlineSelected();
  }
  revise(held.object, result);
  select(result.key);
});

function click(at, event, pans, held) {
  if (state.masking && state.placing === null && !state.bare && (!pans || event.button === 2)) {
    maskClick(inImage(toImage(at)), !pans && !event.altKey, under(at).find((object) => !object.rejected));
  } else if (pans) {
    const { object, point } = (event.button === 2 && grip(at)) || {};
    if (point !== undefined) unplacePoint(object, point);
  } else if (state.placing !== null) placePoint(inImage(toImage(at)));
  else if (held?.point !== undefined) select(held.object.key);
  else {
    // Clicking again reaches the boxes that lie round this one.
    const keys = under(at).map(({ key }) => key), again = pointer.clicked && distance(pointer.clicked, at) < DRAG;
    select(keys[again ? (keys.indexOf(state.selected) + 1) % keys.length : 0] ?? held?.object.key ?? null);
  }
  pointer.clicked = at;
}

export function cancelDrag() {
  gesture = pointer.dragged = null;
  repaint();
}

canvas.addEventListener("pointercancel", cancelDrag);
canvas.addEventListener("pointerleave", () => { pointer.at = pointer.over = null; repaint(); });
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  // Lines in some browsers, and small steps from a pinch, which holds Ctrl.
  const pixels = event.deltaY * (event.deltaMode ? 33 : event.ctrlKey ? 4 : 1);
  if (isReady()) zoom(Math.exp(-clamp(pixels, -300, 300) / 400), position(event));
}, { passive: false });

for (const type of ["keydown", "keyup", "blur"]) {
  addEventListener(type, (event) => {
    if (type === "blur" || event.key === " ") spaceHeld = type === "keydown" && event.target === document.body;
  });
}

let draggedOn = null;
on("image", () => {
  if (draggedOn !== state.shown.number) cancelDrag();
  draggedOn = state.shown.number;
});
