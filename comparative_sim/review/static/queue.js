// The queue of requests that must reach the server in order, one at a time.
//
// A job has `run`. One that `isChange` alters the index. One that has `edits` is shown before it is
// stored, and if it `waits` it outlasts an outage.

import { isOutage } from "./api.js";

const RETRY_MS = [1500, 30_000]; // The first pause after an outage, and the longest.

export class Queue {
  jobs = [];
  outage = null; // Why the server cannot be reached, while it cannot.
  #isRunning = false;
  #retry;
  #pause = RETRY_MS[0];

  /** `onSettled(job, error)` follows each attempt, and `recover` a refusal. `retry` ends a pause. */
  constructor({ onSettled, recover, retry }) {
    Object.assign(this, { onSettled, recover, retry });
  }

  add(job) {
    const done = new Promise((resolve, reject) => this.jobs.push({ ...job, resolve, reject }));
    this.#work();
    return done;
  }

  resume() {
    [this.outage, this.#pause] = [null, RETRY_MS[0]];
  }

  async #work() {
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (this.jobs.length && (await this.#attempt(this.jobs[0])));
    this.#isRunning = false;
  }

  /** Runs the first job, and returns whether the next may follow. */
  async #attempt(job) {
    let failure;
    try {
      const reply = await job.run();
      this.jobs.shift();
      job.resolve(reply);
    } catch (error) {
      if (isOutage(error)) return this.#suspend(job, error);
      await this.recover(job).catch(() => {});
      this.jobs.shift();
      job.reject((failure = error));
    }
    if (job.isChange) this.resume();
    this.onSettled(job, failure);
    return true;
  }

  /** Keeps the edits that wait, and those that they build on. The rest fail, the latest first. */
  #suspend(job, error) {
    const last = this.jobs.findLastIndex(({ waits }) => waits);
    const kept = this.jobs.filter(({ edits }, position) => edits && position <= last);
    for (const each of this.jobs.toReversed()) if (!kept.includes(each)) each.reject(error);
    [this.jobs, this.outage] = [kept, error.message];
    clearTimeout(this.#retry);
    this.#retry = setTimeout(this.retry, this.#pause);
    if (!kept.length) this.#pause = Math.min(2 * this.#pause, RETRY_MS[1]);
    this.onSettled(job, error);
    return false;
  }
}
