// The list of images. Only the rows in view exist, so it is as quick with ten thousand as with ten.
import { pixelsUrl } from "./api.js";
import { byId, counted, element, number as formatted, printable } from "./dom.js";
import { filter, rankOf, setMode, show } from "./navigation.js";
import { marksOn, on, state } from "./state.js";

const ROW_HEIGHT = 58, SPARE_ROWS = 3, THUMBNAIL_SIDE = 160;
const SETTLE_MS = 80; // Rows that only scroll past ask for no thumbnail.
const scroller = byId("scroller");
let rows = new Map(), timer;

function progress(number) {
  const { complete, shapes } = marksOn(state.session.names[number]), found = state.results.counts?.[number];
  const marks = [...shapes.values()].filter((shape) => !shape.rejected).length;
  if (complete) return marks ? `✓ ${counted(marks, "object")}` : "✓ empty";
  const own = marks ? counted(marks, "mark") : shapes.size && `${formatted(shapes.size)} rejected`;
  return [own, rankOf(number)?.reason ?? (found !== undefined && `${formatted(found)} found`)].filter(Boolean).join(" · ");
}

function newRow(number) {
  const name = printable(state.session.names[number]);
  const click = () => {
    setMode("editor");
    show(number);
    byId("images").classList.remove("open");
  };
  return element("button", { title: name, click }, element("img", { alt: "" }), element("span", {}, element("b", {}, name), element("small")));
}

function render() {
  byId("rows").style.height = `${state.order.length * ROW_HEIGHT}px`;
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const numbers = state.order.slice(first, first + Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  for (const [number, row] of rows) if (!numbers.includes(number)) row.remove();
  rows = new Map(numbers.map((number) => [number, rows.get(number) ?? newRow(number)]));
  [...rows].forEach(([number, row], offset) => {
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.setAttribute("aria-current", number === state.shown?.number);
    const className = marksOn(state.session.names[number]).complete ? "good" : "", textContent = progress(number);
    Object.assign(row.querySelector("small"), { textContent, title: textContent, className });
    const there = byId("rows").children[offset] ?? null;
    if (there !== row) byId("rows").insertBefore(row, there);
  });
  clearTimeout(timer);
  timer = setTimeout(() => rows.forEach((row, number) => { row.firstChild.src ||= pixelsUrl(number, THUMBNAIL_SIDE); }), SETTLE_MS);
}

function scrollToShown() {
  const top = state.order.indexOf(state.shown?.number) * ROW_HEIGHT;
  if (top >= 0) scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
}

on("order", render);
on("image", () => { scrollToShown(); render(); });
on("marks", () => {
  const { names } = state.session, complete = names.filter((name) => state.images.get(name)?.complete).length;
  byId("tally").textContent = `${formatted(complete)} of ${formatted(names.length)} complete`;
  render();
});
scroller.addEventListener("scroll", render);
new ResizeObserver(() => state.session && render()).observe(scroller);
byId("search").addEventListener("input", filter);
byId("filter").addEventListener("change", filter);
byId("show-list").addEventListener("click", () => byId("images").classList.toggle("open"));
