// Every request to the server, each with the token from the printed address.

const token = new URLSearchParams(location.search).get("token");
const PATIENCE_MS = 15000;

export class Refusal extends Error {
  constructor(message, status, body) {
    super(message);
    Object.assign(this, { status, body });
  }
}

async function request(method, path, body, patience) {
  let response, answer;
  try {
    response = await fetch(`api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: patience && AbortSignal.timeout(patience),
    });
    answer = await response.json();
  } catch {
    throw new Refusal(
      "The server does not answer. Check its terminal, and the tunnel if you use one.",
    );
  }
  if (!response.ok) throw new Refusal(answer.detail, response.status, answer);
  return answer;
}

export const get = (path, query = {}) => request("GET", `${path}?${new URLSearchParams(query)}`);
export const put = (path, body) => request("PUT", path, body, PATIENCE_MS);

export function bytes(base64) {
  const text = atob(base64);
  const decoded = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) decoded[i] = text.charCodeAt(i);
  return decoded;
}
