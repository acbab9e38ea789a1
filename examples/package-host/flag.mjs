// The `mcp-skills-extension` feature flag.

/** @import { User } from './registry.mjs' */

export class Flag {
  /** @type {WeakMap<User, boolean>} */
  #overrides = new WeakMap();
  /** @type {WeakSet<User>} */
  #experimenters = new WeakSet();
  #isOnForExperimenters = false;

  /** @param {number} delayMs How long a change takes to show, as it would behind a cache. */
  constructor(delayMs) {
    this.delayMs = delayMs;
  }

  /** @param {User} user */
  isOn(user) {
    return this.#overrides.get(user) ?? (this.#isOnForExperimenters && this.#experimenters.has(user));
  }

  /** @param {User} user @param {boolean} on */
  override(user, on) {
    this.#change(() => this.#overrides.set(user, on));
  }

  /** @param {User} user */
  joinExperiments(user) {
    this.#change(() => this.#experimenters.add(user));
  }

  /** @param {boolean} on */
  setForExperimenters(on) {
    this.#change(() => (this.#isOnForExperimenters = on));
  }

  /** @param {() => unknown} apply */
  #change(apply) {
    if (this.delayMs > 0) setTimeout(apply, this.delayMs);
    else apply();
  }
}
