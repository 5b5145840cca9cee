// The objects of the image in the editor, as a list: the model's, weakest first, and then the user's.
import { select } from "./actions.js";
import { byId, element, number, refill } from "./dom.js";
import { describe, extent, isFound, objects } from "./objects.js";
import { colourOf, on, state } from "./state.js";
import { reveal } from "./viewport.js";

const MAX_ROWS = 100;

const rank = (object) => (isFound(object) ? object.score : object.rejected ? 3 : 2);

function row(object) {
  const click = () => {
    select(object.key);
    reveal(extent(object));
  };
  const kind = isFound(object) ? "" : object.rejected ? "rejected" : "marked";
  return element("div", { class: "row" }, element("button", { class: "choice", "aria-pressed": object.key === state.selected, click },
    element("i", { class: kind, style: object.rejected ? {} : { color: colourOf(object.category) } }),
    element("span", {}, describe(object))));
}

function render() {
  const all = state.mode === "editor" ? objects().toSorted((a, b) => rank(a) - rank(b)) : [];
  byId("object-panel").hidden = !all.length;
  const rest = all.length > MAX_ROWS ? [element("small", {}, `and ${number(all.length - MAX_ROWS)} more`)] : [];
  refill(byId("objects"), [...all.slice(0, MAX_ROWS).map(row), ...rest]);
}

on("marks selection image threshold mode", render);
