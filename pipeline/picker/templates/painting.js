// Draws the image and its objects. The model's boxes are dashed, and the user's are solid.
import { pathsOf } from "./mask_paths.js";
import { describe, extent, isFound, objects } from "./objects.js";
import { colourOf, nameOfClass, on, state } from "./state.js";
import { boxOnScreen, canvas, frame, toScreen, view } from "./viewport.js";

const INK = "#10151c", REJECTED = "#c9ced6", LABEL_HEIGHT = 16;
const CROWD = 60; // With more boxes in view, labels would hide them.
const pen = canvas.getContext("2d");

// Where the pointer is and last clicked, the object under it, and an object as it is being dragged.
export const pointer = { at: null, clicked: null, over: null, dragged: null };

let due = false;
export function repaint() {
  if (!due) requestAnimationFrame(() => { due = false; paint(); });
  due = true;
}

function paint() {
  const [width, height] = frame(), pixels = frame().map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  if (!state.shown?.size) return;
  pen.imageSmoothingEnabled = view.scale < 6;
  pen.drawImage(state.shown.preview, ...boxOnScreen([0, 0, ...state.shown.size]));
  if (view.detail) pen.drawImage(view.detail.pixels, ...boxOnScreen(view.detail.region));
  if (state.bare) return;
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round" });
  const { dragged } = pointer;
  const all = dragged ? [...objects().filter(({ key }) => key !== dragged.key), dragged] : objects();
  const seen = all.map((object) => ({ object, place: boxOnScreen(extent(object)) }))
    .filter(({ place: [x, y, across, down] }) => x < width && y < height && x + across > 0 && y + down > 0);
  const crowded = seen.length > CROWD, singled = ({ key }) => key === state.selected || key === pointer.over;
  const colours = new Map([...state.classes.keys()].map((key) => [key, colourOf(key)]));
  for (const one of seen) one.colour = one.object.rejected ? REJECTED : colours.get(one.object.category) ?? state.session.colours[0];
  for (const one of seen) if (one.object.mask) tint(one, singled(one.object));
  guides();
  for (const one of seen) outline(one, crowded, singled(one.object));
  const taken = [], first = seen.filter(({ object }) => singled(object));
  for (const one of first) label(one, taken, true);
  if (!crowded) for (const one of seen) if (!singled(one.object) && !one.object.rejected) label(one, taken, false);
  for (const { object, place } of first) if (object.box && !object.rejected) handles(place, object.key === state.selected);
  for (const { object, colour } of seen) points(object, colour, singled(object) ? 5 : crowded ? 2 : 3.5, singled(object));
  points({ category: state.activeClass, points: state.draft }, "#fff", 5, true);
  nextClass();
}

function stroke(colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
}

const wouldDraw = () => pointer.at && canvas.style.cursor === "crosshair";

// Beside the pointer, the class that a new box would get.
function nextClass() {
  if (!wouldDraw() || state.classes.size < 2) return;
  tag(nameOfClass(state.activeClass), pointer.at[0] + 12, pointer.at[1] + 12, colourOf(state.activeClass), INK);
}

// Lines through the pointer, by which to start a box at an object's very edge.
function guides() {
  if (!wouldDraw()) return;
  const [x, y] = pointer.at.map((at) => Math.round(at) + 0.5);
  pen.beginPath();
  pen.moveTo(x, 0); pen.lineTo(x, frame()[1]); pen.moveTo(0, y); pen.lineTo(frame()[0], y);
  stroke("#0005", 1);
  stroke("#fff9", 1, [4, 4]);
}

function tint({ object, colour }, singled) {
  const { area, edge } = pathsOf(object.mask);
  pen.save();
  pen.transform(view.scale, 0, 0, view.scale, ...toScreen([0, 0]));
  Object.assign(pen, { fillStyle: colour + (singled ? "60" : "40"), strokeStyle: singled ? "#fff" : colour, lineWidth: 1.2 / view.scale });
  pen.setLineDash([]);
  pen.fill(area);
  pen.stroke(edge);
  pen.restore();
}

function outline({ object, place, colour }, crowded, singled) {
  const [x, y, width, height] = place, weight = crowded || object.rejected || !object.box ? 1.2 : 2;
  pen.beginPath();
  pen.rect(...place);
  if (singled && !object.mask) {
    pen.fillStyle = `${colour}18`;
    pen.fill();
  }
  if (object.rejected) {
    pen.moveTo(x, y); pen.lineTo(x + width, y + height); pen.moveTo(x + width, y); pen.lineTo(x, y + height);
  } else if (!crowded && object.box) stroke("#0008", weight + 1.5);
  stroke(colour, weight, isFound(object) ? (crowded ? [4, 2] : [7, 5]) : object.box ? [] : [1, 4]);
}

const wide = (text) => pen.measureText(text).width + 8;

function tag(text, x, y, ground, ink) {
  pen.fillStyle = ground;
  pen.fillRect(x, y, wide(text), LABEL_HEIGHT);
  pen.fillStyle = ink;
  pen.fillText(text, x + 4, y + LABEL_HEIGHT / 2 + 1);
}

// Over its box, if it is not much wider and covers no other label.
function label({ object, place, colour }, taken, always) {
  if (!object.key) return;
  const full = describe(object);
  const text = always || wide(full) < place[2] + 40 ? full : full.split(" ").at(-1), width = wide(text);
  const x = Math.max(0, Math.min(place[0] - 1, frame()[0] - width)), y = Math.max(0, place[1] - LABEL_HEIGHT - (always ? 4 : 1));
  const clashes = ([left, top, across]) => left < x + width && x < left + across && Math.abs(top - y) < LABEL_HEIGHT;
  if (!always && (place[2] < 14 || taken.some(clashes))) return;
  taken.push([x, y, width]);
  tag(text, x, y, ...(isFound(object) ? [`${INK}d0`, colour] : [colour, INK]));
}

function points(object, colour, radius, named) {
  for (const [key, point] of Object.entries(object.points)) {
    const [x, y] = toScreen(point);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = isFound(object) ? colour : "#fff";
    pen.fill();
    stroke(INK, radius / 3);
    if (!named) continue;
    const name = state.classes.get(object.category)?.points.get(key) ?? key;
    Object.assign(pen, { lineWidth: 3, fillStyle: "#fff" });
    pen.strokeText(name, x + 9, y);
    pen.fillText(name, x + 9, y);
  }
}

function handles([x, y, width, height], selected) {
  const steps = selected && Math.min(width, height) > 36 ? [0, 0.5, 1] : [0, 1];
  const half = Math.min(selected ? 3.5 : 2.5, Math.max(1, Math.min(width, height) / 5));
  pen.beginPath();
  for (const u of steps) for (const v of steps) if (u !== 0.5 || v !== 0.5) pen.rect(x + u * width - half, y + v * height - half, 2 * half, 2 * half);
  pen.fillStyle = "#fff";
  pen.fill();
  stroke(INK, 1);
}

on("marks image threshold selection view", repaint);
