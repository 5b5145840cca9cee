// Requests to the server. A failure has the server's `status`, which is 0 if nothing answered.

export const REFUSED = 422;

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  const status = response?.status ?? 0;
  const usual = status === 0 ? "partgraph pick has stopped."
    : status === 404 ? "partgraph pick has been started again, at a new address."
    : `partgraph pick answered with error ${status}.`;
  throw Object.assign(new Error(answer?.error ?? usual), { status });
}

export const get = (path) => request(path);

export const post = (path, body = {}) =>
  request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const pixelsUrl = (number, side, region = []) =>
  `pixels/${number}/${side}?${region.map((value) => `region=${value}`).join("&")}`;
