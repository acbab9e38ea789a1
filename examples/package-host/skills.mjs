// The skills of some packages, as a source for the SDK's skills extension.
import { isUtf8 } from 'node:buffer';
import { extname } from 'node:path';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';

/** @import { Skill, SkillSource } from '@modelcontextprotocol/server/ext/skills' */
/** @import { SkillIndex } from './publish.mjs' */
/** @import { Package } from './registry.mjs' */

const PAGE_SIZE = 100;
const MIME_TYPES = new Map([
  ['.md', 'text/markdown'],
  ['.txt', 'text/plain'],
  ['.json', 'application/json'],
  ['.py', 'text/x-python'],
  ['.png', 'image/png'],
]);

/** @param {string} path */
const mimeTypeOf = (path) => MIME_TYPES.get(extname(path)) ?? 'application/octet-stream';

/** @param {Package} pkg @param {SkillIndex} skill */
const rootOf = (pkg, skill) => `skill://${pkg.owner.name}/${pkg.slug}/${skill.name}/`;

/** @param {string} path */
const encode = (path) => path.split('/').map(encodeURIComponent).join('/');

/**
 * @param {{ root: string, skill: SkillIndex }} served
 * @returns {Skill}
 */
const entryOf = ({ root, skill }) => ({
  uri: `${root}SKILL.md`,
  frontmatter: skill.frontmatter,
  resources: skill.files.map(({ path, digest, size }) => ({ uri: root + encode(path), digest, size })),
});

/**
 * @param {Package[]} packages All that the caller may use.
 * @returns {SkillSource}
 */
export function skillSource(packages) {
  const served = packages.flatMap((pkg) => pkg.skills.map((skill) => ({ pkg, skill, root: rootOf(pkg, skill) })));
  return {
    // A cursor is the root of the next page's first skill, so it is worth nothing to another user.
    async list({ cursor }) {
      const start = cursor === undefined ? 0 : served.findIndex(({ root }) => root === cursor);
      if (start < 0) throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'Invalid cursor');
      const end = start + PAGE_SIZE;
      return { skills: served.slice(start, end).map(entryOf), nextCursor: served.at(end)?.root };
    },

    async get(uri) {
      const found = served.find(({ root }) => uri === `${root}SKILL.md`);
      return found && entryOf(found);
    },

    async read(uri) {
      const found = served.find(({ root }) => uri.startsWith(root));
      const file = found?.skill.files.find(({ path }) => uri === found.root + encode(path));
      const bytes = file && found?.pkg.files.get(`skills/${found.skill.name}/${file.path}`);
      if (!bytes) return undefined;
      const mimeType = mimeTypeOf(file.path);
      return isUtf8(bytes) && !bytes.includes(0) ? { text: bytes.toString(), mimeType } : { bytes, mimeType };
    },

    async listResources() {
      return served.map(({ root, skill }) => ({
        uri: `${root}SKILL.md`,
        name: skill.name,
        description: skill.frontmatter.description,
        mimeType: mimeTypeOf('SKILL.md'),
      }));
    },
  };
}
