const { names, marks, pointNames, category } = JSON.parse(byId("data").textContent);
const PAGE = 40, DRAG = 5, canvas = byId("canvas");
let shown = null; // The image on the canvas: its number, URL and mark.
let wanted = 0, nextPoint = 0, firstListed = 0, unsaved = false;

const isMarked = (mark) => Boolean(mark && (mark.box || mark.points.some(Boolean)));
const button = (text, onclick, attributes = {}) => Object.assign(html("button", attributes, text), { onclick });

function say(text, tone = "") {
  Object.assign(byId("status"), { textContent: text, className: tone });
}

function list(start) {
  const typed = byId("search").value.trim().toLowerCase().normalize();
  const numbers = [...names.keys()].filter((number) => names[number].toLowerCase().normalize().includes(typed));
  const end = Math.min(start + PAGE, numbers.length);
  firstListed = start;
  byId("thumbnails").replaceChildren(...numbers.slice(start, end).map((number) => {
    const choice = button(names[number], () => show(number), { title: names[number], "data-number": number });
    choice.prepend(html("img", { src: `thumbnail/${number}`, loading: "lazy", alt: "" }));
    return choice;
  }));
  byId("position").textContent = numbers.length ? `${start + 1} to ${end} of ${numbers.length}` : "No images";
  byId("previous").disabled = !start;
  byId("next").disabled = end >= numbers.length;
  flagThumbnails();
}

function flagThumbnails() {
  for (const choice of byId("thumbnails").children) {
    const number = Number(choice.dataset.number);
    choice.classList.toggle("marked", isMarked(marks[number]));
    choice.setAttribute("aria-pressed", number === shown?.number);
  }
}

async function show(number) {
  wanted = number;
  const response = await fetch(`image/${number}`);
  if (!response.ok) return say(await response.text(), "bad");
  const content = await response.blob();
  if (wanted !== number) return;
  const size = JSON.parse(response.headers.get("Original-Size"));
  if (shown) URL.revokeObjectURL(shown.url);
  shown = { number, url: URL.createObjectURL(content), mark: (marks[number] ??= { size, box: null, points: [] }) };
  canvas.setAttribute("viewBox", `0 0 ${size[0]} ${size[1]}`);
  canvas.replaceChildren(svg("image", { href: shown.url, width: size[0], height: size[1], preserveAspectRatio: "none" }), svg("g"));
  byId("caption").textContent = `${names[number]}, ${size[0]} × ${size[1]}`;
  refresh();
}

function draw() {
  const unit = 1 / canvas.getScreenCTM().a, shapes = [];
  if (shown.mark.box) {
    const [x, y, width, height] = shown.mark.box;
    shapes.push(svg("rect", { x, y, width, height, fill: "#3dff9a18", stroke: "#3dff9a", "stroke-width": 2 }));
  }
  shown.mark.points.forEach((point, index) => {
    if (!point) return;
    shapes.push(svg("circle", { cx: point[0], cy: point[1], r: 5 * unit, fill: "#fff", stroke: "#10151c", "stroke-width": 2 }));
    shapes.push(svg("text", { x: point[0] + 10 * unit, y: point[1], "font-size": 13 * unit }, pointNames[index]));
  });
  canvas.lastChild.replaceChildren(...shapes);
}

// Redraws everything. The next click places point `index`: by default, the first not yet placed.
function refresh(index = pointNames.findIndex((_, point) => !shown.mark.points[point])) {
  nextPoint = index < 0 ? pointNames.length : index;
  const chooser = (text, point) => button(text, () => refresh(point), { "aria-pressed": point === nextPoint });
  const rows = pointNames.flatMap((name, point) => {
    const field = html("input", { value: name, "aria-label": `Name of point ${point + 1}` });
    field.oninput = () => { pointNames[point] = field.value; changed(); draw(); };
    return [chooser(point + 1, point), field, button("×", () => removePoint(point), { title: "Remove from this image" })];
  });
  byId("points").replaceChildren(...rows, chooser("+", pointNames.length));
  flagThumbnails();
  draw();
}

function changed() {
  unsaved = true;
  say("Not saved yet", "warn");
}

function removePoint(point) {
  shown.mark.points[point] = null;
  if (!Object.values(marks).some((mark) => mark.points[point])) {
    for (const entries of [pointNames, ...Object.values(marks).map((mark) => mark.points)]) entries.splice(point, 1);
  }
  changed();
  refresh();
}

function pixelUnder(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
  return [x, y].map((value, axis) => Math.min(Math.max(value, 0), shown.mark.size[axis]));
}

canvas.onpointerdown = (down) => {
  if (!shown || down.button) return;
  const [x0, y0] = pixelUnder(down);
  let dragged = false;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    dragged ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > DRAG;
    const [x1, y1] = pixelUnder(move);
    if (!dragged || x0 === x1 || y0 === y1) return;
    shown.mark.box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    draw();
  };
  canvas.onpointerup = () => {
    canvas.onpointermove = canvas.onpointerup = null;
    changed();
    if (dragged) return refresh(nextPoint);
    pointNames[nextPoint] ??= `point_${nextPoint + 1}`;
    shown.mark.points[nextPoint] = [x0, y0];
    const following = pointNames.findIndex((_, point) => point > nextPoint && !shown.mark.points[point]);
    refresh(following);
  };
};

async function save(action) {
  const marked = Object.entries(marks).filter(([, mark]) => isMarked(mark));
  if (!marked.length) return say("Draw a box or click a point first.", "bad");
  const body = JSON.stringify({ category: byId("category").value, pointNames, marks: Object.fromEntries(marked) });
  const response = await fetch(action, { method: "POST", body }).catch(() => null);
  if (!response) return say("Not saved: partgraph pick is no longer running.", "bad");
  const answer = await response.text();
  unsaved = !response.ok;
  say(answer, response.ok ? "good" : "bad");
  if (response.ok && action === "finish") {
    byId("desk").replaceWith(html("p", { class: "good", id: "done" }, `${answer}. The terminal shows what to run next.`));
    onresize = null;
  }
}

byId("category").value = category;
byId("category").oninput = changed;
byId("search").oninput = () => list(0);
byId("previous").onclick = () => list(firstListed - PAGE);
byId("next").onclick = () => list(firstListed + PAGE);
byId("clear").onclick = () => { Object.assign(shown.mark, { box: null, points: [] }); changed(); refresh(); };
byId("save").onclick = () => save("save");
byId("finish").onclick = () => save("finish");
onresize = () => shown && draw();
onbeforeunload = (event) => { if (unsaved) event.preventDefault(); };
list(0);
show(0);
