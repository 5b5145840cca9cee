const byId = (id) => document.getElementById(id);
const album = JSON.parse(byId("album").textContent);
const PAGE = 24;
let first = 0;

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Nodes are x, y and half-axes in tenths of a canvas pixel, then degrees.
const centre = (node, column) => [node[0] / 10 + 0.5 + column * album.side, node[1] / 10 + 0.5];

function ellipse(group, node, column) {
  const transform = `translate(${centre(node, column)}) rotate(${node[4]})`;
  add(group, "ellipse", { rx: node[2] / 10, ry: node[3] / 10, transform });
}

function drawCard(card, columns) {
  const figure = add(byId("cards"), "figure", { class: "card", style: `--columns: ${columns}` });
  const svg = add(figure, "svg", { viewBox: `0 0 ${album.side * columns} ${album.side}` });
  const caption = add(figure, "figcaption");
  [card, ...card.matches].forEach((cell, column) => {
    const href = "data:image/jpeg;base64," + album.previews[album.graphs[cell.graph][0]];
    add(svg, "image", { href, x: column * album.side, width: album.side, height: album.side });
    const words = add(caption, "div");
    add(words, "b", {}, cell.title);
    add(words, "div", { class: { wrong: "bad", right: "good" }[cell.note] ?? "" }, cell.note);
    if (cell.file) add(words, "div", {}, cell.file);
  });
  const ours = album.graphs[card.graph][1];
  const unmatched = add(svg, "g", { stroke: "#fff", opacity: 0.25 });
  const groups = ours.map((node, q) => {
    const group = add(svg, "g", { stroke: album.colours[q] });
    group.onpointerenter = group.onpointerleave = (event) =>
      group.classList.toggle("lit", event.type === "pointerenter");
    ellipse(group, node, 0);
    return group;
  });
  card.matches.forEach((match, rank) => {
    const partners = new Map(match.pairs.map(([q, m]) => [m, q]));
    album.graphs[match.graph][1].forEach((node, m) => {
      const q = partners.get(m);
      ellipse(groups[q] ?? unmatched, node, rank + 1);
      if (q === undefined || rank > 0) return;
      const [[x1, y1], [x2, y2]] = [centre(ours[q], 0), centre(node, 1)];
      add(groups[q], "line", { x1, y1, x2, y2 });
    });
  });
}

function show(start) {
  const list = album.lists[byId("list").selectedIndex];
  const wanted = byId("filter").value.toLowerCase();
  const words = (card) => `${card.title} ${card.note} ${card.matches[0]?.title ?? ""}`;
  const cards = list.cards.filter((card) => words(card).toLowerCase().includes(wanted));
  const columns = 1 + Math.max(0, ...list.cards.map((card) => card.matches.length));
  first = start;
  byId("cards").replaceChildren();
  byId("cards").className = columns > 1 ? "" : "single";
  for (const card of cards.slice(first, first + PAGE)) drawCard(card, columns);
  const last = Math.min(first + PAGE, cards.length);
  const rest = list.total > list.cards.length ? ` (the page holds ${list.cards.length} of ${list.total})` : "";
  byId("count").textContent = `${Math.min(first + 1, last)} to ${last} of ${cards.length}${rest}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === cards.length;
}

for (const list of album.lists) add(byId("list"), "option", {}, list.title);
byId("list").hidden = album.lists.length < 2;
byId("list").onchange = byId("filter").oninput = () => show(0);
byId("previous").onclick = () => show(first - PAGE);
byId("next").onclick = () => show(first + PAGE);
byId("graphs").onclick = () =>
  byId("graphs").setAttribute("aria-pressed", !document.body.classList.toggle("bare"));
show(0);
