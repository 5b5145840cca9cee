const report = JSON.parse(byId("data").textContent);
const images = JSON.parse(byId("images").textContent).flat();
const { lists, colours, classes } = report;
const INK = "#10151c", VISIBLE = 2, CLOSE_CALL = 0.1, FIRST_STRIPS = classes.length > 1 ? 4 : 16, CROP = 96, BINS = 40, FEW = 4;
const LETTER = 7; // A letter's width in a label, roughly.
lists.all = images.map((_, number) => number);
lists.marked = lists.all.filter((number) => images[number].objects.some((object) => object.marked));

const objectsOf = (image, category) => image.objects.filter((object) => category === null || object.category === category);

function original(image) {
  if (report.link === null) return null;
  return report.link + (image.path ?? image.name.split("/").map(encodeURIComponent).join("/"));
}

// Text that starts at `x` or, if it would leave the view there, ends at `end`.
function label(text, x, y, unit, [left, top, width, height], end = left + width - 3 * unit) {
  const length = LETTER * unit * text.length, turned = x + length > left + width && end - length > left;
  const level = Math.min(Math.max(y, top + 8 * unit), top + height - 8 * unit);
  return svg("text", { x: turned ? end : Math.max(x, left), y: level, "text-anchor": turned ? "end" : "start" }, text);
}

// One object's parts, label and points. `unit` is a screen pixel, roughly, in the image's own.
function details(object, unit, large, view) {
  const { parts = [], points = [], box, plain } = object, { name, pointNames } = classes[object.category];
  const group = svg("g", { "font-size": 12 * unit }), roomy = large && !plain;
  for (const [s, t] of (!report.graphs && object.links) || []) {
    const [[x1, y1], [x2, y2]] = [parts[s], parts[t]];
    group.append(svg("line", { x1, y1, x2, y2, stroke: "#c8d2e0", "stroke-width": 1.3 }));
  }
  const side = box ? Math.sqrt(box[2] * box[3]) / unit : Infinity;
  const radius = report.graphs ? 4.5 : Math.min(large ? 4.5 : 2.2, side / 28);
  parts.forEach(([cx, cy, flag], part) => {
    if (flag !== VISIBLE || radius < 1) return;
    const look = { r: radius * unit, fill: colours[part], stroke: INK, "stroke-width": 0.6 };
    group.append(svg("circle", { class: "part", cx, cy, ...look }, svg("title", {}, `part ${part + 1}`)));
  });
  if (roomy && !report.graphs && "score" in object) {
    const text = classes.length > 1 ? `${name} ${scoreText(object)}` : scoreText(object);
    const fits = LETTER * text.length < box[2] / unit + 30;
    group.append(label(fits ? text : scoreText(object), box[0] + 5 * unit, box[1] + 11 * unit, unit, view));
  }
  points.forEach(([cx, cy, flag], point) => {
    if (!flag) return;
    const look = flag === VISIBLE ? { fill: "#fff", stroke: INK } : { fill: "none", stroke: "#fff" };
    group.append(svg("circle", { cx, cy, r: (plain ? 2 : large ? 5.5 : 3.2) * unit, "stroke-width": plain ? 0.6 : 1.5, ...look }));
    if (roomy) group.append(label(pointNames[point] ?? "", cx + 9 * unit, cy, unit, view, cx - 9 * unit));
  });
  return group;
}

const scoreText = (object) => (object.marked ? "marked" : object.score.toFixed(2));

// Boxes that look alike share one path, which keeps a page of crowds quick.
function outlines(objects, large) {
  const looks = new Map();
  for (const { box, category, marked = false, plain = false } of objects) {
    if (!box) continue;
    const key = [category, marked, plain].join();
    if (!looks.has(key)) looks.set(key, { category, marked, plain, d: "" });
    looks.get(key).d += `M${box[0]} ${box[1]}h${box[2]}v${box[3]}h${-box[2]}z`;
  }
  return [...looks.values()].sort((a, b) => a.marked - b.marked).map(({ category, marked, plain, d }) => {
    const weight = large ? (plain ? 1.3 : 2) : plain ? 0.8 : objects.length > FEW ? 1.1 : 2;
    const under = marked ? [[INK, 3 * weight + 1.5], ["#fff", 3 * weight]] : plain ? [] : [["#0007", 2 * weight]];
    const paths = [...under, [classes[category].colour, weight]].map(([stroke, width]) => svg("path", { d, stroke, "stroke-width": width }));
    return svg("g", { class: marked ? "boxes marked" : "boxes", fill: "none" }, ...paths);
  });
}

function tint({ mask, category }, large) {
  const { colour } = classes[category];
  return svg("path", { class: "mask", d: mask, fill: colour, "fill-opacity": 0.35, "fill-rule": "evenodd", stroke: colour, "stroke-width": large ? 1 : 0 });
}

// Pointing at a box names it, also where there is no room for a label.
function tooltip(object) {
  const [x, y, width, height] = object.box;
  const title = svg("title", {}, `${classes[object.category].name} ${scoreText(object)}`);
  return svg("rect", { x, y, width, height, fill: "transparent" }, title);
}

function bounds(objects) {
  const points = objects.flatMap((object) => [...(object.parts ?? []), ...(object.points ?? [])]).filter((point) => point[2]);
  for (const { box } of objects) if (box) points.push(box, [box[0] + box[2], box[1] + box[3]]);
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  const margin = 0.12 * Math.max(width, height) || 1;
  return [left - margin, top - margin, width + 2 * margin, height + 2 * margin];
}

// A drawing for a frame about `pixels` wide, of the whole image or of a region.
function drawing(image, objects, pixels, region = null) {
  const source = image && (image.preview ?? original(image));
  const view = source || !objects.length ? region ?? [0, 0, ...image.size] : bounds(objects);
  const picture = svg("svg", { viewBox: view.join(" "), role: "img" });
  const large = pixels > 400, unit = Math.max(view[2], (view[3] * 4) / 3) / pixels;
  if (source) {
    const frame = { width: image.size[0], height: image.size[1], preserveAspectRatio: "none" };
    picture.append(svg("rect", { ...frame, fill: "var(--line)" }));
    for (const href of new Set([source, large && original(image)].filter(Boolean))) {
      const layer = svg("image", { href, ...frame });
      layer.onerror = () => layer.remove();
      picture.append(layer);
    }
  }
  picture.append(...objects.filter((object) => object.mask).reverse().map((object) => tint(object, large)));
  if (!report.graphs) picture.append(...outlines(objects, large));
  if (large && !report.graphs) picture.append(...objects.filter((object) => "score" in object).reverse().map(tooltip));
  const detailed = objects.filter((object) => !object.plain || (large && object.points));
  picture.append(...detailed.reverse().map((object) => details(object, unit, large, view)));
  return picture;
}

// `category` is the only class to show, or null for all.
function card(number, category, pixels = 240) {
  const image = images[number], objects = objectsOf(image, category), count = objects.length;
  const marks = objects.filter((object) => object.marked).length, found = count - marks;
  const score = marks || category !== null ? objects.find((object) => !object.marked)?.score : image.score;
  const close = Math.abs(score - report.threshold) < CLOSE_CALL;
  const verdict = [
    marks && `${marks.toLocaleString("en")} marked`,
    found && count > 1 && `${found.toLocaleString("en")} found`,
    !count && "none",
    score?.toFixed(2),
  ].filter(Boolean).join(", ");
  const caption = html("figcaption", { title: image.name },
    html("span", {}, image.name), html("b", { class: close ? "warn" : count ? "good" : "" }, verdict));
  if (image.reason) caption.append(html("small", {}, image.reason));
  return html("figure", { class: "card" }, drawing(image, objects, pixels), caption);
}

// Cards that open in the viewer, where the arrow keys walk through `order`.
function cards(order, start, count, category = null) {
  const view = (place) => {
    if (place < 0 || place >= order.length) return;
    const [width, height] = images[order[place]].size, wide = !report.graphs && width > 2 * height;
    byId("viewer").classList.toggle("wide", wide);
    showInViewer(card(order[place], category, wide ? Math.max(900, innerWidth) : 900), (step) => view(place + step));
  };
  return order.slice(start, start + count).map((number, offset) => enlarges(card(number, category), () => view(start + offset)));
}

// One of the lists, as it is for one class.
function listed(list, category) {
  if (category === null || list === "all") return lists[list];
  if (list === "marked") return lists.marked.filter((number) => objectsOf(images[number], category).some((object) => object.marked));
  const best = images.map((image) => objectsOf(image, category)[0]?.score);
  if (list === "absent") return lists.all.filter((number) => best[number] === undefined);
  const holding = lists[list].filter((number) => best[number] !== undefined);
  return list === "found" ? holding.sort((a, b) => best[b] - best[a]) : holding;
}

let chosenClass = null;
function showList(list, start = 0) {
  const wanted = byId("search").value.trim().toLowerCase().normalize();
  const order = listed(list, chosenClass).filter((number) => images[number].name.toLowerCase().normalize().includes(wanted));
  const end = Math.min(start + report.page, order.length);
  byId("gallery").replaceChildren(...cards(order, start, report.page, chosenClass));
  byId("position").textContent = order.length ? `${start + 1} to ${end} of ${order.length.toLocaleString("en")}` : "No images";
  Object.assign(byId("previous"), { disabled: !start, onclick: () => showList(list, start - report.page) });
  Object.assign(byId("next"), { disabled: end >= order.length, onclick: () => showList(list, end) });
  for (const button of document.querySelectorAll("[data-list]")) {
    button.setAttribute("aria-pressed", button.dataset.list === list);
    button.onclick = () => showList(button.dataset.list);
  }
  for (const button of document.querySelectorAll("[data-class]")) {
    const category = button.dataset.class ? Number(button.dataset.class) : null;
    button.setAttribute("aria-pressed", category === chosenClass);
    button.onclick = () => {
      chosenClass = category;
      showList(list);
    };
  }
}

function showHistogram() {
  const counts = Array(BINS).fill(0);
  const scored = images.flatMap((image) => (image.objects.length ? image.objects : [image]));
  for (const { score, marked } of scored) if (!marked) counts[Math.min(BINS - 1, Math.floor(score * BINS))]++;
  const bars = counts.map((count, bin) => html("i", {
    class: (bin + 0.5) / BINS < report.threshold ? "under" : "",
    style: `height:${count && Math.max(2, (100 * count) / Math.max(...counts))}%`,
    title: `${count} from ${bin / BINS} to ${(bin + 1) / BINS}`,
  }));
  byId("histogram").append(...bars, html("b", { style: `left:${100 * report.threshold}%`, title: "threshold" }));
}

function strip({ pointNames, samples, shares }, row, photographs) {
  const part = row - pointNames.length;
  const canvas = html("canvas", { width: CROP * report.columns, height: CROP });
  const pen = canvas.getContext("2d");
  samples.forEach(({ image, box, keypoints }, column) => {
    const [x, y, flag] = keypoints[row], photograph = photographs[column];
    pen.fillStyle = "#8883";
    pen.fillRect(column * CROP, 0, CROP - 4, CROP);
    if (flag !== VISIBLE) return;
    const scale = photograph.naturalWidth / images[image].size[0];
    const side = Math.max(20, 0.3 * Math.sqrt(box[2] * box[3]) * scale);
    pen.drawImage(photograph, x * scale - side / 2, y * scale - side / 2, side, side, column * CROP, 0, CROP - 4, CROP);
  });
  const label = html("span", {}, pointNames[row] ?? `part ${part + 1}`, html("small", {}, `${Math.round(100 * shares[row])}%`));
  return html("div", { class: "card strip", style: `border-left-color:${colours[part] ?? "var(--soft)"}` }, label, canvas);
}

async function showStrips(table) {
  const category = classes[table.dataset.parts], { pointNames, samples, shares } = category;
  const photographs = samples.map(({ image }) => html("img", { src: images[image].preview }));
  await Promise.all(photographs.map((photograph) => photograph.decode()));
  // Parts lie in reading order, so every nth of them covers the whole object.
  const seen = [...shares.keys()].filter((row) => row < pointNames.length || samples.some(({ keypoints }) => keypoints[row][2] === VISIBLE));
  const more = table.querySelector("button");
  const show = (step) => {
    const rows = seen.filter((_, place) => Math.max(0, place - pointNames.length) % step === 0);
    table.querySelector(".strips").replaceChildren(...rows.map((row) => strip(category, row, photographs)));
    more.hidden = step === 1;
  };
  more.onclick = () => show(1);
  show(Math.ceil((seen.length - pointNames.length) / FIRST_STRIPS) || 1);
}

for (const figure of document.querySelectorAll("[data-pattern]")) {
  const category = Number(figure.dataset.pattern), { pattern } = classes[category];
  figure.prepend(drawing(images[pattern.image], [{ ...pattern, category }], classes.length > 1 ? 420 : 600, pattern.view));
}
showHistogram();
byId("doubts").append(...cards(lists.uncertain, 0, 3));
showList(lists.found.length ? "found" : "all");
byId("search").oninput = () => showList("all");
byId("show-parts").onchange = ({ target }) => document.body.classList.toggle("no-parts", !target.checked);
// One table at a time, since a browser decodes only so many images at once.
(async () => {
  for (const table of document.querySelectorAll("[data-parts]")) await showStrips(table);
})();
