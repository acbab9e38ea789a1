// The three tools that every client gets. `search` is the way to skills for a client without the extension.
import { isUtf8 } from 'node:buffer';
import { z } from 'zod';

/** @import { CallToolResult, McpServer } from '@modelcontextprotocol/server' */
/** @import { Package } from './registry.mjs' */

const SEARCH = {
  description: 'Finds packages by `query`, or opens the `entity` package:@owner/name or package:@owner/name#path.',
  inputSchema: z.object({ query: z.string().optional(), entity: z.string().optional() }),
};
const API = {
  description: 'Calls an operation. This host has one, packageList.',
  inputSchema: z.object({ operationId: z.literal('packageList') }),
};
const EXECUTE = {
  description: 'Stands for the tool that runs a module in a sandbox. This host runs no code.',
  inputSchema: z.object({ code: z.string() }),
};

/**
 * @param {McpServer} server
 * @param {Package[]} packages All that the caller may use.
 */
export function registerTools(server, packages) {
  server.registerTool('search', SEARCH, ({ query = '', entity }) =>
    entity === undefined ? find(packages, query) : open(packages, entity),
  );
  server.registerTool('api', API, () => answer(JSON.stringify(packages.map((pkg) => pkg.name))));
  server.registerTool('execute', EXECUTE, () => failure('This host runs no code.'));
}

/** @param {Package[]} packages @param {string} query */
function find(packages, query) {
  const matches = packages.filter((pkg) => overview(pkg).toLowerCase().includes(query.toLowerCase()));
  return answer(matches.map((pkg) => `- package:${pkg.name}`).join('\n') || 'No matches.');
}

/** @param {Package[]} packages @param {string} entity */
function open(packages, entity) {
  const [, name, path] = /^package:([^#]+)(?:#(.+))?$/s.exec(entity) ?? [];
  const pkg = packages.find((pkg) => pkg.name === name);
  if (!pkg) return failure('Saved package not found for this user.');
  if (path === undefined) return answer(overview(pkg));
  const bytes = pkg.files.get(path);
  if (!bytes) return failure(`Unknown file "${path}" for package:${pkg.slug}.`);
  return isUtf8(bytes) ? answer(bytes.toString()) : failure(`"${path}" is not text.`);
}

/** @param {Package} pkg */
function overview(pkg) {
  const skills = pkg.skills.map(({ name, frontmatter }) => `- skills/${name}/SKILL.md: ${frontmatter.description}`);
  return [`# ${pkg.name}`, '', '## Skills', '', ...skills].join('\n');
}

/** @type {(text: string) => CallToolResult} */
const answer = (text) => ({ content: [{ type: 'text', text }] });

/** @type {(message: string) => CallToolResult} */
const failure = (message) => ({ ...answer(`Error: ${message}`), isError: true });
