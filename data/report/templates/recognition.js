const album = JSON.parse(byId("album").textContent);
const PAGE = 24;
let first = 0;

// Nodes are x, y and half-axes in tenths of a canvas pixel, then degrees.
const centre = (node, column) => [node[0] / 10 + 0.5 + column * album.side, node[1] / 10 + 0.5];

function ellipse(group, node, column) {
  const transform = `translate(${centre(node, column)}) rotate(${node[4]})`;
  group.append(svg("ellipse", { rx: node[2] / 10, ry: node[3] / 10, transform }));
}

function caption(cell, column, compared) {
  return html("div", {},
    compared ? html("small", {}, column ? `match ${column}` : "query") : "",
    html("b", {}, cell.title),
    html("div", { class: { wrong: "bad", right: "good" }[cell.note] ?? "" }, cell.note),
    html("div", {}, cell.file ?? ""));
}

function drawCard(card, columns) {
  const cells = [card, ...card.matches], { side } = album;
  const picture = svg("svg", { viewBox: `0 0 ${side * columns} ${side}` }, ...cells.map((cell, column) => {
    const href = "data:image/jpeg;base64," + album.previews[album.graphs[cell.graph][0]];
    return svg("image", { href, x: column * side, width: side, height: side });
  }));
  const ours = album.graphs[card.graph][1];
  const unmatched = picture.appendChild(svg("g", { stroke: "#fff", opacity: 0.25 }));
  const groups = ours.map((node, q) => {
    const group = picture.appendChild(svg("g", { stroke: album.colours[q] }));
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
      groups[q].append(svg("line", { x1, y1, x2, y2 }));
    });
  });
  const captions = html("figcaption", {}, ...cells.map((cell, column) => caption(cell, column, columns > 1)));
  return html("figure", { class: "card", style: `--columns: ${columns}` }, picture, captions);
}

function show(start) {
  const list = album.lists[byId("list").selectedIndex];
  const wanted = byId("filter").value.toLowerCase();
  const words = (card) => `${card.title} ${card.note} ${card.matches[0]?.title ?? ""}`;
  const cards = list.cards.filter((card) => words(card).toLowerCase().includes(wanted));
  const columns = 1 + Math.max(0, ...list.cards.map((card) => card.matches.length));
  first = start;
  const view = (place) => cards[place] && showInViewer(drawCard(cards[place], columns), (step) => view(place + step));
  byId("cards").classList.toggle("single", columns === 1);
  byId("cards").replaceChildren(...cards.slice(start, start + PAGE).map((card, offset) => enlarges(drawCard(card, columns), () => view(start + offset))));
  const last = Math.min(first + PAGE, cards.length);
  const rest = list.total > list.cards.length ? ` (the page holds ${list.cards.length} of ${list.total})` : "";
  byId("count").textContent = `${Math.min(first + 1, last)} to ${last} of ${cards.length}${rest}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === cards.length;
}

byId("list").append(...album.lists.map((list) => html("option", {}, list.title)));
byId("list").hidden = album.lists.length < 2;
byId("list").onchange = byId("filter").oninput = () => show(0);
byId("previous").onclick = () => show(first - PAGE);
byId("next").onclick = () => show(first + PAGE);
byId("graphs").onclick = () =>
  byId("graphs").setAttribute("aria-pressed", !document.body.classList.toggle("bare"));
show(0);
