// The keys, and the help that lists them.
import { confirmSelected, deleteSelected, select, startPlacing, stopPlacing } from "./actions.js";
import { byId, element } from "./dom.js";
import * as editor from "./editor.js";
import { cancelDrag, isDragging } from "./gestures.js";
import * as grid from "./grid.js";
import { redo, undo } from "./marks.js";
import { toggleMaskTool } from "./masks.js";
import { isReady, move, numberOf, setMode, setThreshold, show } from "./navigation.js";
import { extent, selection } from "./objects.js";
import { changed, state } from "./state.js";
import { fit, zoom, zoomTo } from "./viewport.js";
import { update } from "./work.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const THRESHOLD_STEP = 0.05;

// Shows the image on which the step was taken.
export function travel(step) {
  const number = numberOf(step());
  if (state.mode === "editor" && number !== undefined && number !== state.shown?.number) show(number);
}

function classByDigit(digit) {
  const category = [...state.classes.keys()][(Number(digit) + 9) % 10];
  if (category !== undefined) grid.pickClass(category);
}

function toggleBoxes() {
  state.bare = !state.bare;
  changed("selection");
}

const slide = (key) => setThreshold(Math.round(100 * (state.threshold + (key === "[" ? -1 : 1) * THRESHOLD_STEP)) / 100);
const onImage = (action) => (...given) => isReady() && action(...given);

// Each has its `keys`, how the help spells and explains them, and what it does in each mode.
// Those that `repeat` act again while held.
const SHORTCUTS = [
  { keys: ["enter"], shown: "Enter", text: "Accept the image as complete, and go on", editor: editor.accept, grid: grid.accept },
  { keys: ["e"], shown: "E", text: "The image is empty; go on", editor: editor.empty },
  { keys: ["a", "d"], shown: "A, D", text: "Previous, next image", repeat: true, editor: (key) => move(key === "a" ? -1 : 1), grid: (key) => grid.turn(key === "a" ? -1 : 1) },
  { shown: "Drag", text: "Draw a box; with Shift, over anything" },
  { shown: "Click", text: "Select; again for the box round it" },
  { keys: ["n"], shown: "N, Shift+N", text: "Select the next, previous box", repeat: true, editor: onImage((_, shift) => editor.selectNext(shift ? -1 : 1)) },
  { keys: ["c"], shown: "C", text: "Accept the selected box alone", editor: onImage(confirmSelected) },
  { keys: ["delete", "backspace", "x"], shown: "Delete, X", text: "Reject or delete the selection", editor: onImage(deleteSelected), grid: grid.reject },
  { keys: [..."1234567890"], shown: "1 to 9, 0", text: "Choose a class, also for the selection", any: classByDigit },
  { keys: Object.keys(ARROWS), shown: "Arrows", text: "Nudge the selection; with Shift, by 10", repeat: true, editor: (key, shift) => editor.nudge(...ARROWS[key], shift ? 10 : 1) },
  { keys: ["p"], shown: "P", text: "Place the class's points", editor: onImage(() => startPlacing()) },
  { shown: "Right-click", text: "Take a point off its object" },
  { keys: ["m"], shown: "M", text: "Masks: a click or a box makes one; click adds, right-click takes away", editor: toggleMaskTool },
  { keys: ["escape"], shown: "Esc", text: "Cancel, or deselect", editor: () => (state.placing === null ? select(null) : stopPlacing()), grid: () => grid.chooseAll(false) },
  { keys: ["ctrl+z"], shown: "Ctrl+Z", text: "Undo; with Shift, redo", repeat: true, any: (_, shift) => travel(shift ? redo : undo) },
  { keys: ["ctrl+y"], repeat: true, any: () => travel(redo) },
  { keys: ["+", "=", "-"], shown: "Wheel, +, −", text: "Zoom", repeat: true, editor: onImage((key) => zoom(key === "-" ? 1 / 1.4 : 1.4)) },
  { shown: "Right-drag", text: "Pan; or hold Space and drag" },
  { keys: ["f"], shown: "F", text: "Fit the whole image", editor: fit },
  { keys: ["z"], shown: "Z", text: "Zoom to the selection", editor: () => selection() && zoomTo(extent(selection())) },
  { keys: ["h"], shown: "H", text: "Hide or show the boxes and masks", editor: toggleBoxes },
  { keys: ["[", "]"], shown: "[, ]", text: "Lower, raise the least score", repeat: true, any: slide },
  { keys: ["g"], shown: "G", text: "Switch between images and crops", editor: () => setMode("grid"), grid: () => setMode("editor") },
  { keys: ["ctrl+a"], shown: "Ctrl+A", text: "Select all crops", grid: () => grid.chooseAll(true) },
  { keys: ["u"], shown: "U", text: "Update", any: update },
  { keys: ["?"], shown: "?", text: "This help", any: () => byId("help").showModal() },
];

// Whether the focused control has its own use for the key.
function isTaken({ target }, key) {
  if (document.querySelector("dialog[open]")) return true;
  if (target.matches("input[type=range]")) return key in ARROWS;
  return target.matches("input, select") || (target.matches("button") && key === "enter");
}

addEventListener("keydown", (event) => {
  const command = event.metaKey || (event.ctrlKey && !event.altKey); // AltGr holds Ctrl and Alt.
  const key = (command ? "ctrl+" : "") + event.key.toLowerCase();
  if (!state.shown || (event.altKey && key in ARROWS)) return;
  if (isTaken(event, key)) return key === "escape" && event.target.blur();
  if (isDragging()) return key === "escape" && cancelDrag();
  const shortcut = SHORTCUTS.find(({ keys }) => keys?.includes(key)), action = shortcut?.any ?? shortcut?.[state.mode];
  if (!action) return;
  event.preventDefault();
  if (shortcut.repeat || !event.repeat) action(key, event.shiftKey);
});

// A control that was worked with the mouse does not keep the keyboard.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, input[type=range]")?.blur(), true);
addEventListener("change", ({ target }) => target.matches("select:hover") && target.blur());

byId("shortcuts").append(...SHORTCUTS.filter(({ shown }) => shown).map(({ shown, text }) =>
  element("div", {}, element("dt", {}, shown), element("dd", {}, text))));
