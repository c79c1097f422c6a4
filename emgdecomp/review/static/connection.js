// Whether the server can be reached, and the way back to it after a break or a restart.

import { PATIENCE_MS, exchange, get, server, tokenIn } from "./api.js";
import { $, toast } from "./dom.js";

const RETRY_MS = 1000;
const EXPLANATIONS = {
  lost:
    "The server does not answer. Check its terminal, and the tunnel if you use one. " +
    "The page goes on by itself once it is back.",
  restarted:
    "The server was restarted. Paste the new address that it printed, or open that in another tab.",
};

export class Connection {
  /** `onChange` hears of every change of `state`, and `onNews` of another tab's start. */
  constructor(session, { onChange, onNews }) {
    Object.assign(this, { session, onChange, state: "connected", rejoined: false });
    server.onAnswer = (status) =>
      this.become(!status ? "lost" : status === 403 ? "restarted" : "connected");
    // Each start has its own token. A tab that was opened with the new one passes it on.
    this.tabs = new BroadcastChannel("review");
    this.tabs.addEventListener("message", ({ data: token }) => {
      if (!token) this.announce();
      else if (token === server.token) onNews();
      else this.rejoin(token).catch(() => {});
    });
    $("rejoin").addEventListener("submit", (event) => {
      event.preventDefault();
      this.rejoin(tokenIn($("address").value)).catch(({ message }) => toast(message));
    });
  }

  get explanation() {
    return EXPLANATIONS[this.state];
  }

  become(state) {
    if (state === this.state) return;
    this.state = state;
    clearInterval(this.timer);
    if (state !== "connected") this.timer = setInterval(() => this.knock(), RETRY_MS);
    this.onChange();
  }

  async knock() {
    if (this.state === "restarted") this.tabs.postMessage(null);
    if (this.knocking) return;
    this.knocking = true;
    await get("session", {}, PATIENCE_MS).catch(() => {});
    this.knocking = false;
  }

  announce() {
    if (this.state === "connected") this.tabs.postMessage(server.token);
  }

  /** Unsaved edits must not go to another study, or into the log under another name. */
  async rejoin(token) {
    const { identity } = await exchange(token, "GET", "session", undefined, PATIENCE_MS);
    if (identity !== (this.session.identity ?? identity))
      throw new Error("That address is for another study or reviewer. Open it in a new tab.");
    server.token = token;
    Object.assign(this, { rejoined: true, state: "restarted" });
    this.become("connected");
  }
}
