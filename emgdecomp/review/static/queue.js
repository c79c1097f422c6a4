// Every trial in brief, and the order in which they come up.

import { CLASSES, outcome } from "./marks.js";

const verdict = (label, name) => ({ label, keeps: (row) => row.verdict === name });

export const FILTERS = {
  all: { label: "All trials", keeps: () => true },
  unreviewed: verdict("Unreviewed only", "unreviewed"),
  corrected: verdict("Corrected", "corrected"),
  rejected: verdict("Rejected", "rejected"),
  others: { label: "Marked by others", keeps: (row) => row.others },
  ...Object.fromEntries(
    Object.entries(CLASSES).map(([kind, label]) => [
      kind,
      { label, keeps: (row) => row.kind === kind },
    ]),
  ),
};

const RANKS = ["missing", "crossed", "repeated", "single", "unanswered", "faulty"];

const DOUBTFUL_PER_DRAW = 4;

/** An order with `pools` mixes a random sample into each pool's doubtful trials. */
export const ORDERS = {
  doubt: { label: "Most doubtful first", rank: (row) => row.turn, pools: () => 0 },
  recorded: { label: "In order", rank: () => 0 },
  shuffled: { label: "Shuffled", rank: (row) => row.shuffle },
  participant: {
    label: "By participant, doubtful first",
    rank: (row) => 1e7 * row.place + row.turn,
    pools: (row) => row.place,
  },
  class: { label: "By class", rank: (row) => 2 * RANKS.indexOf(row.kind) - row.doubt },
};

/** A trial's turn comes by its doubt or by its lot, whichever is first: at irregular intervals. */
function assignTurns(pool, sampling) {
  pool.sort((a, b) => b.doubt - a.doubt || a.shuffle - b.shuffle);
  pool.forEach((row, byDoubt) => {
    const byLot = sampling ? DOUBTFUL_PER_DRAW * pool.length * row.lot : Infinity;
    Object.assign(row, { turn: Math.min(byDoubt, byLot), drawn: byLot < byDoubt });
  });
}

function records(columns) {
  const entries = Object.entries(columns);
  return columns.trial.map((_, i) => {
    const record = {};
    for (const [name, values] of entries) record[name] = values[i];
    return record;
  });
}

function judge(row, { verdict, bursts }) {
  const { kind, pmt, mt } = outcome(bursts, row);
  return Object.assign(row, { verdict, kind, pmt, mt });
}

/** The shuffled order is the same at each start, so that work can resume in it. */
function shuffle(place, trial) {
  let mixed = (place << 20) + trial;
  for (let round = 0; round < 3; round++) mixed = Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1);
  return mixed;
}

export class Queue {
  constructor() {
    Object.assign(this, { tables: new Map(), rows: [], at: 0, aside: null, sampling: false });
  }

  /** A trial opened out of turn is `aside`: the place in the list, `at`, waits for the return. */
  get current() {
    return this.aside ?? this.rows[this.at];
  }

  get chosenBy() {
    if (this.aside || !this.sampling || this.current.lost) return "reviewer";
    return this.current.drawn ? "lot" : "doubt";
  }

  find(participant, trial) {
    return this.tables.get(participant)?.get(trial);
  }

  /** Take a participant's list from the server. Rows already known keep their identity. */
  learn(participant, { place, trials, bursts, decided, others }) {
    const table = this.tables.get(participant) ?? new Map();
    const automatic = Map.groupBy(records(bursts), (burst) => burst.trial);
    const markedByOthers = new Set(others);
    for (const brief of records(trials)) {
      const { trial } = brief;
      const row = table.get(trial) ?? { participant, place, turn: 0, ...brief };
      Object.assign(row, { shuffle: shuffle(place, trial), others: markedByOthers.has(trial) });
      table.set(
        trial,
        judge(row, decided[trial] ?? { verdict: "unreviewed", bursts: automatic.get(trial) ?? [] }),
      );
    }
    this.tables.set(participant, table);
  }

  /** Progress counts only what the server has confirmed. */
  confirm(trial) {
    return judge(this.find(trial.participant, trial.trial), trial.saved);
  }

  scope({ participant }) {
    const tables = [...this.tables].filter(([name]) => !participant || name === participant);
    return tables.flatMap(([, table]) => [...table.values()]);
  }

  /** The queue is fixed until it is arranged again, so a trial does not vanish once reviewed. */
  arrange(view, seen = []) {
    const { rank, pools } = ORDERS[view.order];
    const { keeps } = FILTERS[view.show];
    const scope = this.scope(view);
    this.sampling = Boolean(pools) && ["all", "unreviewed"].includes(view.show);
    if (pools) {
      const usable = scope.filter((row) => !row.lost);
      for (const pool of Map.groupBy(usable, pools).values()) assignTurns(pool, this.sampling);
    }
    const last = (row) => view.order !== "recorded" && Boolean(row.lost);
    const ahead = new Set(seen);
    const rest = scope.filter((row) => keeps(row) && !ahead.has(row));
    rest.sort(
      (a, b) => last(a) - last(b) || rank(a) - rank(b) || a.place - b.place || a.trial - b.trial,
    );
    this.rows = [...seen, ...rest];
  }

  /** Take up the list at `row`. Trials that have since joined above it must not be passed over. */
  resume(view, row) {
    this.arrange(view);
    const above = this.rows.slice(0, Math.max(this.rows.indexOf(row), 0));
    if (this.sampling && above.length)
      this.arrange(view, [...above.filter((each) => each.verdict !== "unreviewed"), row]);
    this.moveTo(this.rows.includes(row) ? row : this.nextUnreviewed(0));
  }

  moveTo(row) {
    Object.assign(this, { at: Math.max(this.rows.indexOf(row), 0), aside: null });
  }

  visit(row) {
    this.aside = row === this.rows[this.at] ? null : row;
  }

  nextUnreviewed(from, except) {
    const waiting = (row) => row.verdict === "unreviewed" && row !== except;
    return this.rows.slice(from).find(waiting) ?? this.rows.find(waiting);
  }
}
