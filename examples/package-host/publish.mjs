// The `skills` check of a publish, and the index that it leaves.
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { SKILL_LIMITS } from '@modelcontextprotocol/server/ext/skills';
import YAML from 'yaml';

/** @import { SkillFrontmatter } from '@modelcontextprotocol/server/ext/skills' */
/** @typedef {Map<string, Buffer>} Files By path from the package's root. */
/**
 * @typedef {object} SkillIndex
 * @property {string} name
 * @property {SkillFrontmatter} frontmatter
 * @property {{ path: string, digest: string, size: number }[]} files SKILL.md first, with paths from its folder.
 */

class BadSkill extends Error {}

/**
 * @param {Files} files
 * @returns {{ ok: boolean, message: string, skills: SkillIndex[] }}
 */
export function checkSkills(files) {
  const names = [...files.keys()].flatMap((path) => /^skills\/([^/]+)\/SKILL\.md$/.exec(path)?.[1] ?? []).sort();
  try {
    const skills = names.map((name) => indexSkill(name, files));
    const validated = `Validated ${names.length} package skill${names.length > 1 ? 's' : ''}: ${names.join(', ')}.`;
    return { ok: true, message: names.length > 0 ? validated : 'No package skills found.', skills };
  } catch (error) {
    if (error instanceof BadSkill) return { ok: false, message: error.message, skills: [] };
    throw error;
  }
}

/**
 * @param {string} name
 * @param {Files} files
 * @returns {SkillIndex}
 */
function indexSkill(name, files) {
  const folder = `skills/${name}`;
  const badName = `Skill directory "${folder}" has an invalid name: must`;
  if (name.length > 64) throw new BadSkill(`${badName} be 1-64 characters.`);
  if (!/^[a-z\d]+(-[a-z\d]+)*$/.test(name)) {
    throw new BadSkill(
      `${badName} use only lowercase letters, digits, and single hyphens, and must not start or end with a hyphen.`,
    );
  }

  /** @param {string} problem */
  const bad = (problem) => new BadSkill(`Skill "${folder}/SKILL.md" ${problem}.`);
  const frontmatter = readFrontmatter(/** @type {Buffer} */ (files.get(`${folder}/SKILL.md`)), bad);
  const problem = problemWith(frontmatter, name);
  if (problem) throw bad(problem);

  const own = [...files]
    .filter(([path]) => path.startsWith(`${folder}/`))
    .map(([path, bytes]) => ({
      path: path.slice(folder.length + 1),
      digest: `sha256:${createHash('sha256').update(bytes).digest('hex')}`,
      size: bytes.length,
    }))
    .sort((a, b) => Number(b.path === 'SKILL.md') - Number(a.path === 'SKILL.md'));
  const totals = { files: own.length, bytes: own.reduce((sum, file) => sum + file.size, 0) };
  for (const unit of /** @type {const} */ (['files', 'bytes'])) {
    if (totals[unit] > SKILL_LIMITS[unit]) {
      throw new BadSkill(`Skill "${folder}" has ${totals[unit]} ${unit}; the limit is ${SKILL_LIMITS[unit]}.`);
    }
  }
  return { name, frontmatter: /** @type {SkillFrontmatter} */ (frontmatter), files: own };
}

/**
 * @param {Buffer} bytes
 * @param {(problem: string) => Error} bad
 * @returns {Record<string, unknown>}
 */
function readFrontmatter(bytes, bad) {
  if (!isUtf8(bytes)) throw bad('is not UTF-8');
  const [first, ...lines] = new TextDecoder().decode(bytes).split(/\r?\n/);
  const isFence = (/** @type {string} */ line) => /^---[ \t]*$/.test(line);
  if (!isFence(first)) throw bad('is missing the opening "---" frontmatter fence');
  const end = lines.findIndex(isFence);
  if (end < 0) throw bad('is missing the closing "---" frontmatter fence');
  let value;
  try {
    value = YAML.parse(`${lines.slice(0, end).join('\n')}\n`, { logLevel: 'error', prettyErrors: false }) ?? {};
    // An alias can make a cycle, which no listing could carry.
    JSON.stringify(value);
  } catch (error) {
    throw bad(`has invalid frontmatter: ${/** @type {Error} */ (error).message}`);
  }
  if (!isMap(value)) throw bad('has frontmatter that is not a map');
  return value;
}

/**
 * @param {Record<string, unknown>} frontmatter
 * @param {string} folder
 */
function problemWith(frontmatter, folder) {
  const { name, description, compatibility, metadata } = frontmatter;
  if (name == null) return 'is missing frontmatter "name"';
  if (description == null) return 'is missing frontmatter "description"';
  if (name !== folder) return `frontmatter name ${JSON.stringify(name)} must match its directory name "${folder}"`;
  if (metadata !== undefined && !(isMap(metadata) && Object.values(metadata).every((v) => typeof v === 'string'))) {
    return 'frontmatter "metadata" must be a map of string keys to string values';
  }
  return problemWithText('description', description, 1024) ?? problemWithText('compatibility', compatibility, 500);
}

/** @param {string} key @param {unknown} value @param {number} limit */
function problemWithText(key, value, limit) {
  if (value === undefined) return undefined;
  if (typeof value !== 'string') return `frontmatter "${key}" must be a string`;
  const length = value.trim() ? [...value].length : 0;
  return length < 1 || length > limit ? `${key} must be 1-${limit} characters (got ${length})` : undefined;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isMap(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
