// Users, their packages and the shares between them, in memory.
import { randomBytes } from 'node:crypto';
import { checkSkills } from './publish.mjs';

/** @import { Files, SkillIndex } from './publish.mjs' */
/** @typedef {{ name: string, token: string }} User */
/**
 * The latest published version of a package, and the users it is shared with.
 * @typedef {object} Package
 * @property {string} name `@owner/slug`
 * @property {User} owner
 * @property {string} slug
 * @property {Files} files
 * @property {SkillIndex[]} skills
 * @property {Map<User, 'pending' | 'accepted'>} shares
 */

/** A request that cannot be met, through the fault of whoever made it. */
export class Refusal extends Error {}

/**
 * The one scoping rule. Everything that a user can ask for goes through it.
 * @param {User} user
 * @param {Package} pkg
 */
const mayUse = (user, pkg) => pkg.owner === user || pkg.shares.get(user) === 'accepted';

/** @param {string} name */
function assertName(name) {
  if (!/^[a-z\d][a-z\d_.-]*$/.test(name)) throw new Refusal(`"${name}" is not a valid name.`);
}

export class Registry {
  /** @type {Map<string, User>} By token. */
  #users = new Map();
  /** @type {Map<string, Package>} By name. */
  #packages = new Map();

  users() {
    return [...this.#users.values()];
  }

  /** @param {string} name */
  user(name) {
    const user = this.users().find((user) => user.name === name);
    if (!user) throw new Refusal(`There is no user ${name}.`);
    return user;
  }

  /** @param {string} token */
  userWithToken(token) {
    return this.#users.get(token);
  }

  /** @param {string} name */
  createUser(name) {
    assertName(name);
    if (this.users().some((user) => user.name === name)) throw new Refusal(`The name ${name} is taken.`);
    const user = { name, token: randomBytes(24).toString('hex') };
    this.#users.set(user.token, user);
    return user;
  }

  /** @param {User} user */
  deleteUser(user) {
    this.#users.delete(user.token);
    for (const pkg of this.#packages.values()) {
      pkg.shares.delete(user);
      if (pkg.owner === user) this.deletePackage(pkg);
    }
  }

  /** @param {User} user */
  usableBy(user) {
    return [...this.#packages.values()].filter((pkg) => mayUse(user, pkg));
  }

  /**
   * Any package, whoever asks: for the admin interface only.
   * @param {string} name
   */
  package(name) {
    const pkg = this.#packages.get(name);
    if (!pkg) throw new Refusal(`There is no package ${name}.`);
    return pkg;
  }

  /**
   * Makes the files the package's latest version, unless the check fails.
   * @param {User} owner
   * @param {string} slug
   * @param {Files} files
   */
  publish(owner, slug, files) {
    assertName(slug);
    const check = checkSkills(files);
    if (check.ok) {
      const name = `@${owner.name}/${slug}`;
      const shares = this.#packages.get(name)?.shares ?? new Map();
      this.#packages.set(name, { name, owner, slug, files, skills: check.skills, shares });
    }
    return check;
  }

  /** @param {Package} pkg */
  deletePackage(pkg) {
    this.#packages.delete(pkg.name);
  }

  /** @param {Package} pkg @param {User} user */
  fork(pkg, user) {
    if (this.#packages.has(`@${user.name}/${pkg.slug}`)) throw new Refusal(`${user.name} already has ${pkg.slug}.`);
    this.publish(user, pkg.slug, pkg.files);
  }

  /** @param {Package} pkg @param {User} user */
  invite(pkg, user) {
    if (!pkg.shares.has(user)) pkg.shares.set(user, 'pending');
  }

  /** @param {Package} pkg @param {User} user */
  accept(pkg, user) {
    if (!pkg.shares.has(user)) throw new Refusal(`${user.name} has no invitation to ${pkg.name}.`);
    pkg.shares.set(user, 'accepted');
  }

  /** @param {Package} pkg @param {User} user */
  revoke(pkg, user) {
    pkg.shares.delete(user);
  }
}
