const report = JSON.parse(byId("data").textContent);
const { images, lists, colours, pointNames } = report;
const INK = "#10151c", VISIBLE = 2, CLOSE_CALL = 0.1, FIRST_STRIPS = 16, CROP = 96, BINS = 40;
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
lists.all = images.map((_, number) => number);

function original(image) {
  if (report.link === null) return null;
  return report.link + (image.path ?? image.name.split("/").map(encodeURIComponent).join("/"));
}

// One object's marks. `unit` is a screen pixel, roughly, in the image's own.
function marks(object, unit, large) {
  const group = svg("g", { "font-size": 12 * unit });
  for (const [s, t] of (!report.graphs && object.links) || []) {
    const [[x1, y1], [x2, y2]] = [object.parts[s], object.parts[t]];
    group.append(svg("line", { x1, y1, x2, y2, stroke: "#c8d2e0", "stroke-width": 1.3 }));
  }
  object.parts.forEach(([cx, cy, flag], part) => {
    if (flag !== VISIBLE) return;
    const look = { r: (large || report.graphs ? 4.5 : 2.2) * unit, fill: colours[part], stroke: INK, "stroke-width": 0.6 };
    group.append(svg("circle", { class: "part", cx, cy, ...look }, svg("title", {}, `part ${part + 1}`)));
  });
  if (object.box && !report.graphs) {
    const [x, y, width, height] = object.box;
    for (const [stroke, weight] of [["#0007", 4], [report.boxColour, 2]]) {
      group.append(svg("rect", { x, y, width, height, fill: "none", stroke, "stroke-width": weight }));
    }
    if (large && "score" in object) group.append(svg("text", { x: x + 6 * unit, y: y + 12 * unit }, object.score.toFixed(2)));
  }
  object.points.forEach(([cx, cy, flag], point) => {
    if (!flag) return;
    const look = flag === VISIBLE ? { fill: "#fff", stroke: INK } : { fill: "none", stroke: "#fff" };
    group.append(svg("circle", { cx, cy, r: (large ? 5.5 : 3.2) * unit, "stroke-width": 1.5, ...look }));
    if (large) group.append(svg("text", { x: cx + 9 * unit, y: cy }, pointNames[point] ?? ""));
  });
  return group;
}

function bounds(objects) {
  const points = objects.flatMap((object) => [...object.parts, ...object.points]).filter((point) => point[2]);
  for (const { box } of objects) if (box) points.push(box, [box[0] + box[2], box[1] + box[3]]);
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  const margin = 0.12 * Math.max(width, height) || 1;
  return [left - margin, top - margin, width + 2 * margin, height + 2 * margin];
}

// A drawing for a frame about `pixels` wide.
function drawing(image, objects, pixels) {
  const source = image && (image.preview ?? original(image));
  const view = source || !objects.length ? [0, 0, ...image.size] : bounds(objects);
  const picture = svg("svg", { viewBox: view.join(" "), role: "img" });
  const large = pixels > 400, unit = Math.max(view[2], (view[3] * 4) / 3) / pixels;
  if (source) {
    const frame = { width: view[2], height: view[3], preserveAspectRatio: "none" };
    picture.append(svg("rect", { ...frame, fill: "var(--line)" }));
    for (const href of new Set([source, large && original(image)].filter(Boolean))) {
      const layer = svg("image", { href, ...frame });
      layer.onerror = () => layer.remove();
      picture.append(layer);
    }
  }
  picture.append(...objects.map((object) => marks(object, unit, large)));
  return picture;
}

function card(number, pixels = 240) {
  const image = images[number], count = image.objects.length;
  const close = Math.abs(image.score - report.threshold) < CLOSE_CALL;
  const verdict = (count ? (count > 1 ? `${count} found, ` : "") : "none, ") + image.score.toFixed(2);
  const caption = html("figcaption", { title: image.name },
    html("span", {}, image.name), html("b", { class: close ? "warn" : count ? "good" : "" }, verdict));
  return html("figure", { class: "card" }, drawing(image, image.objects, pixels), caption);
}

// Cards that open in the viewer, where the arrow keys walk through `order`.
const viewer = byId("viewer");
function cards(order, start, count) {
  const view = (place) => {
    if (place < 0 || place >= order.length) return;
    viewer.replaceChildren(card(order[place], 900));
    viewer.onkeydown = ({ key }) => key in STEPS && view(place + STEPS[key]);
    if (!viewer.open) viewer.showModal();
  };
  return order.slice(start, start + count).map((number, offset) => {
    const figure = card(number);
    figure.tabIndex = 0;
    figure.onclick = () => view(start + offset);
    figure.onkeydown = ({ key }) => key === "Enter" && figure.click();
    return figure;
  });
}
viewer.onclick = () => viewer.close();

function showList(list, start = 0) {
  const wanted = byId("search").value.trim().toLowerCase().normalize();
  const order = lists[list].filter((number) => images[number].name.toLowerCase().normalize().includes(wanted));
  const end = Math.min(start + report.page, order.length);
  byId("gallery").replaceChildren(...cards(order, start, report.page));
  byId("position").textContent = order.length ? `${start + 1} to ${end} of ${order.length.toLocaleString("en")}` : "No images";
  Object.assign(byId("previous"), { disabled: !start, onclick: () => showList(list, start - report.page) });
  Object.assign(byId("next"), { disabled: end >= order.length, onclick: () => showList(list, end) });
  for (const button of document.querySelectorAll("[data-list]")) {
    button.setAttribute("aria-pressed", button.dataset.list === list);
    button.onclick = () => showList(button.dataset.list);
  }
}

function showHistogram() {
  const counts = Array(BINS).fill(0);
  for (const { score } of images) counts[Math.min(BINS - 1, Math.floor(score * BINS))]++;
  const bars = counts.map((count, bin) => html("i", {
    class: (bin + 0.5) / BINS < report.threshold ? "under" : "",
    style: `height:${count && Math.max(2, (100 * count) / Math.max(...counts))}%`,
    title: `${count} from ${bin / BINS} to ${(bin + 1) / BINS}`,
  }));
  byId("histogram").append(...bars, html("b", { style: `left:${100 * report.threshold}%`, title: "threshold" }));
}

function strip(row, photographs) {
  const part = row - pointNames.length;
  const canvas = html("canvas", { width: CROP * report.columns, height: CROP });
  const pen = canvas.getContext("2d");
  report.samples.forEach((number, column) => {
    const object = images[number].objects[0], photograph = photographs[column];
    const [x, y, flag] = [...object.points, ...object.parts][row];
    pen.fillStyle = "#8883";
    pen.fillRect(column * CROP, 0, CROP - 4, CROP);
    if (flag !== VISIBLE) return;
    const scale = photograph.naturalWidth / images[number].size[0];
    const side = Math.max(20, 0.3 * Math.sqrt(object.box[2] * object.box[3]) * scale);
    pen.drawImage(photograph, x * scale - side / 2, y * scale - side / 2, side, side, column * CROP, 0, CROP - 4, CROP);
  });
  const label = html("span", {}, pointNames[row] ?? `part ${part + 1}`, html("small", {}, `${Math.round(100 * report.shares[row])}%`));
  return html("div", { class: "card strip", style: `border-left-color:${colours[part] ?? "var(--soft)"}` }, label, canvas);
}

async function showStrips() {
  const photographs = report.samples.map((number) => html("img", { src: images[number].preview }));
  await Promise.all(photographs.map((photograph) => photograph.decode()));
  // Parts lie in reading order, so every nth of them covers the whole object.
  const seen = [...report.shares.keys()].filter((row) => row < pointNames.length ||
    report.samples.some((number) => images[number].objects[0].parts[row - pointNames.length][2] === VISIBLE));
  const show = (step) => {
    const rows = seen.filter((_, place) => Math.max(0, place - pointNames.length) % step === 0);
    byId("strips").replaceChildren(...rows.map((row) => strip(row, photographs)));
    byId("all-strips").hidden = step === 1;
  };
  byId("all-strips").onclick = () => show(1);
  show(Math.ceil((seen.length - pointNames.length) / FIRST_STRIPS) || 1);
}

if (report.template) byId("template").append(drawing(images[report.template.image], [report.template], 600));
showHistogram();
byId("doubts").append(...cards(lists.uncertain, 0, 3));
showList(lists.found.length ? "found" : "all");
byId("search").oninput = () => showList("all");
byId("show-parts").onchange = ({ target }) => byId("detections").classList.toggle("no-parts", !target.checked);
if (report.samples.length) showStrips();
