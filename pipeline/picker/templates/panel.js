// The side panel: classes, the selected object, and points.
import * as actions from "./actions.js";
import { byId, element, number, onClicks, refill } from "./dom.js";
import { pickClass } from "./grid.js";
import { removeMask } from "./masks.js";
import * as names from "./names.js";
import { describe, isFound, pointClass, pointNames, selection } from "./objects.js";
import { changed, colourOf, nameOfClass, on, state } from "./state.js";

const tool = (symbol, title, click) => element("button", { class: "tool", title, "aria-label": title, click }, symbol);

// A row whose name turns into a field on demand.
function row({ name, badge, note, pressed, choose, rename, extra }) {
  const edit = () => {
    const field = element("input", { value: name, "aria-label": `New name for ${name}` });
    field.addEventListener("keydown", ({ key }) => {
      if (key === "Escape") field.value = name;
      if (key === "Escape" || key === "Enter") field.blur();
    });
    field.addEventListener("blur", () => {
      if (field.value !== name) rename(field.value);
      changed("selection");
    }, { once: true });
    whole.replaceChildren(field);
    field.focus();
    field.select();
  };
  const choice = element("button", { class: "choice", title: name, "aria-pressed": pressed, click: choose },
    badge, element("span", {}, name), element("small", {}, note));
  const whole = element("div", { class: "row" }, choice, extra, tool("✎", `Rename ${name}`, edit));
  return whole;
}

function render() {
  const shapes = [...state.images.values()].flatMap((image) => [...image.shapes.values()]), object = selection();
  const ofClass = (key) => shapes.filter((shape) => shape.category === key);
  refill(byId("classes"), [...state.classes].map(([key, { name }], place) => {
    const own = ofClass(key), marks = own.filter((shape) => !shape.rejected).length;
    return row({
      name,
      badge: element("i", { style: { background: colourOf(key) } }, place < 10 ? `${(place + 1) % 10}` : ""),
      note: marks ? number(marks) : "",
      pressed: key === state.activeClass,
      choose: () => pickClass(key),
      rename: (typed) => names.renameClass(key, typed),
      extra: !own.length && !state.results.classes?.includes(key) && tool("×", `Remove ${name}`, () => names.removeClass(key)),
    });
  }));

  const members = ofClass(pointClass());
  byId("points-title").textContent = state.classes.size > 1 ? `Points of ${nameOfClass(pointClass())}` : "Points";
  refill(byId("points"), [...pointNames()].map(([key, name]) => {
    const placed = Object.hasOwn(object?.points ?? state.draft, key), used = members.some(({ points }) => Object.hasOwn(points, key));
    return row({
      name,
      note: key === state.placing ? "click it" : placed ? "placed" : "",
      pressed: key === state.placing,
      choose: () => (key === state.placing ? actions.stopPlacing() : actions.startPlacing(key)),
      rename: (typed) => names.renamePoint(key, typed),
      extra: object && placed ? tool("−", `Take ${name} off this object`, () => actions.unplacePoint(object, key))
        : !used && !state.results.classes?.includes(pointClass()) && tool("×", `Remove ${name}`, () => names.removePoint(key)),
    });
  }));
  byId("point-panel").hidden = state.mode !== "editor";

  byId("object").hidden = !object;
  if (!object) return;
  const size = object.box ? `, ${object.box.slice(2).map(Math.round).join(" × ")}` : "";
  byId("object-text").textContent = describe(object) + size;
  byId("remove-mask").hidden = !object.mask || isFound(object);
  byId("confirm").hidden = !isFound(object);
  byId("delete").replaceChildren(object.rejected ? "Take back " : actions.rejects(object) ? "Reject " : "Delete ", element("kbd", {}, "Del"));
}

for (const [id, add] of [["new-class", names.addClass], ["new-point", names.addPoint]]) {
  byId(id).addEventListener("submit", (event) => {
    const field = event.target.querySelector("input");
    event.preventDefault();
    add(field.value);
    field.value = "";
    field.blur();
  });
}
onClicks({ confirm: actions.confirmSelected, delete: actions.deleteSelected, "remove-mask": removeMask });
on("marks selection image threshold mode", render);
