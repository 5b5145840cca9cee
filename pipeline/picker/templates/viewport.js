// Zoom and pan, and the sharper pixels that an enlarged view needs.
import { pixelsUrl } from "./api.js";
import { byId } from "./dom.js";
import { changed, on, state } from "./state.js";

const MARGIN = 14, MAX_SCALE = 40, SETTLE_MS = 90;

export const canvas = byId("canvas");
// The image's corner on the canvas, and screen pixels to one of its own.
export const view = { x: 0, y: 0, scale: 1, fitted: true, detail: null };
let viewed = null, timer;

export const toScreen = ([x, y]) => [view.x + x * view.scale, view.y + y * view.scale];
export const toImage = ([x, y]) => [(x - view.x) / view.scale, (y - view.y) / view.scale];
export const boxOnScreen = (box) => [...toScreen(box), box[2] * view.scale, box[3] * view.scale];
export const frame = () => [canvas.clientWidth, canvas.clientHeight];

const scaleFor = (width, height) => Math.max(1e-3, Math.min((frame()[0] - 2 * MARGIN) / width, (frame()[1] - 2 * MARGIN) / height));

function place(x, y, scale, fitted = false) {
  // Some of the image always stays in view.
  const keep = (at, axis) => Math.min(frame()[axis] - 40, Math.max(40 - state.shown.size[axis] * scale, at));
  Object.assign(view, { x: keep(x, 0), y: keep(y, 1), scale, fitted });
  clearTimeout(timer);
  timer = setTimeout(sharpen, SETTLE_MS);
  changed("view");
}

function centre([x, y, width, height], scale, fitted) {
  place(frame()[0] / 2 - (x + width / 2) * scale, frame()[1] / 2 - (y + height / 2) * scale, scale, fitted);
}

export function fit() {
  if (state.shown?.size) centre([0, 0, ...state.shown.size], scaleFor(...state.shown.size), true);
}

export function zoomTo(box) {
  centre(box, Math.max(scaleFor(...state.shown.size), Math.min(MAX_SCALE / 4, scaleFor(2.5 * box[2], 2.5 * box[3]))));
}

export function reveal(box) {
  const [x, y, width, height] = boxOnScreen(box);
  if (x < 0 || y < 0 || x + width > frame()[0] || y + height > frame()[1]) centre(box, Math.min(view.scale, scaleFor(box[2], box[3])));
}

export function zoom(factor, about = frame().map((side) => side / 2)) {
  const whole = scaleFor(...state.shown.size), scale = Math.min(Math.max(MAX_SCALE, whole), view.scale * factor);
  if (scale <= whole) return fit();
  const [x, y] = toImage(about);
  place(about[0] - x * scale, about[1] - y * scale, scale);
}

export const pan = (across, down) => place(view.x + across, view.y + down, view.scale);

async function sharpen() {
  const { number, size, preview } = state.shown, density = Math.min(1, view.scale * devicePixelRatio);
  if (!size || preview.naturalWidth >= size[0] * density - 1) return;
  const low = toImage([0, 0]).map((at) => Math.max(0, Math.floor(at)));
  const high = toImage(frame()).map((at, axis) => Math.min(size[axis], Math.ceil(at)));
  const region = [...low, high[0] - low[0], high[1] - low[1]], asked = timer;
  const pixels = Object.assign(new Image(), { src: pixelsUrl(number, Math.ceil(Math.max(region[2], region[3]) * density), region) });
  if (!(await pixels.decode().then(() => true, () => false)) || asked !== timer || number !== viewed) return;
  view.detail = { region, pixels };
  changed("view");
}

on("image", () => {
  if (viewed === state.shown.number) return;
  viewed = state.shown.size ? state.shown.number : null;
  view.detail = null;
  fit();
});
new ResizeObserver(() => (view.fitted ? fit() : changed("view"))).observe(canvas);
