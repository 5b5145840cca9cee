// Masks, which are COCO's `segmentation`, as paths in the image's pixels.

const paths = new WeakMap();

// Five bits to a character, with a sixth for "more follow"; later runs are differences.
function unpacked(text) {
  const counts = [];
  let value = 0, unit = 1;
  for (const character of text) {
    const code = character.charCodeAt(0) - 48;
    value += (code & 31) * unit;
    unit *= 32;
    if (code & 32) continue;
    counts.push(value - (code & 16 ? unit : 0) + (counts.length > 2 ? counts.at(-2) : 0));
    [value, unit] = [0, 1];
  }
  return counts;
}

// For each column that has any, the rows at which its runs begin and end.
function columnsOf({ size: [height], counts }) {
  const columns = new Map();
  let at = 0;
  (typeof counts === "string" ? unpacked(counts) : counts).forEach((count, number) => {
    const end = at + count;
    for (let x = Math.floor(at / height); number % 2 && count && x * height < end; x++) {
      if (!columns.has(x)) columns.set(x, []);
      columns.get(x).push(Math.max(at - x * height, 0), Math.min(end - x * height, height));
    }
    at = end;
  });
  return columns;
}

function ofRuns(mask) {
  const area = new Path2D(), edge = new Path2D(), columns = columnsOf(mask);
  const inPairs = (rows, use) => rows.forEach((row, place) => place % 2 && use(rows[place - 1], row));
  const line = (x, y, toX, toY) => { edge.moveTo(x, y); edge.lineTo(toX, toY); };
  for (const [x, rows] of columns) {
    inPairs(rows, (top, bottom) => area.rect(x, top, 1, bottom - top));
    for (const y of rows) line(x, y, x + 1, y);
    // An edge runs down wherever just one of two neighbouring columns is on the object.
    inPairs([...rows, ...(columns.get(x - 1) ?? [])].sort((a, b) => a - b), (top, bottom) => top < bottom && line(x, top, x, bottom));
    if (!columns.has(x + 1)) inPairs(rows, (top, bottom) => line(x + 1, top, x + 1, bottom));
  }
  return { area, edge };
}

function ofPolygons(polygons) {
  const area = new Path2D(polygons.map((corners) => `M${corners.join(" ")}z`).join(""));
  return { area, edge: area };
}

// Its `area` to fill, and its `edge` to stroke.
export function pathsOf(mask) {
  if (!paths.has(mask)) paths.set(mask, Array.isArray(mask) ? ofPolygons(mask) : ofRuns(mask));
  return paths.get(mask);
}
