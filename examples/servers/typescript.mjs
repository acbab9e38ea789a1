// Serves a folder of skills with the TypeScript SDK.
// usage: node typescript.mjs SKILLS_DIR PORT|stdio
import http from 'node:http';
import { localhostOriginValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler } from '@modelcontextprotocol/server';
import { loadSkills } from '@modelcontextprotocol/server/ext/skills/node';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const [dir, where] = process.argv.slice(2);
const catalog = await loadSkills(dir);
/** @returns {McpServer} */
const build = () => new McpServer({ name: 'ts-sdk', version: '0' }, { extensions: [catalog] });
if (where === 'stdio') {
  serveStdio(build);
} else {
  // The SDK leaves the Origin check, which the spec requires, to the application.
  const [isAllowed, handle] = [localhostOriginValidation(), toNodeHandler(createMcpHandler(build))];
  http.createServer((request, response) => isAllowed(request, response) && handle(request, response)).listen(Number(where), '127.0.0.1');
}
