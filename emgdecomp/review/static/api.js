// Every request to the server, each with the token from the printed address.

export const PATIENCE_MS = 15000;

export const tokenIn = (address) => /[?&]token=([\w-]+)/.exec(address)?.[1];

/** `onAnswer` hears each request's status, which is undefined if no answer came. */
export const server = { token: tokenIn(location.search), onAnswer() {} };

export class Refusal extends Error {
  constructor(message, status, body) {
    super(message);
    Object.assign(this, { status, body });
  }
}

export async function exchange(token, method, path, body, patience) {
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
    if (response?.status === 500) throw new Refusal("The server failed. Its terminal says why.", 500);
    throw new Refusal("The server does not answer.");
  }
  if (!response.ok) throw new Refusal(answer.detail, response.status, answer);
  return answer;
}

async function request(...details) {
  const { token } = server;
  const report = (status) => token === server.token && server.onAnswer(status);
  try {
    const answer = await exchange(token, ...details);
    report(200);
    return answer;
  } catch (refusal) {
    report(refusal.status);
    throw refusal;
  }
}

export const get = (path, query = {}, patience) =>
  request("GET", `${path}?${new URLSearchParams(query)}`, undefined, patience);
export const put = (path, body) => request("PUT", path, body, PATIENCE_MS);

export function bytes(base64) {
  const text = atob(base64);
  const decoded = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) decoded[i] = text.charCodeAt(i);
  return decoded;
}
