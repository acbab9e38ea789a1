// A package host on the TypeScript SDK. It listens on loopback, and prints its URL.
// usage: ADMIN_TOKEN=… node host.mjs [--port N] [--flag-delay MS | --no-flag]
import { hash, timingSafeEqual } from 'node:crypto';
import http from 'node:http';
import { parseArgs } from 'node:util';
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { adminEndpoint } from './admin.mjs';
import { Flag } from './flag.mjs';
import { mcpEndpoint } from './mcp.mjs';
import { Registry } from './registry.mjs';

/** Room for a skill of the largest size, in base64. */
const MAX_BODY_BYTES = 32 * 1024 * 1024;

const { values: options } = parseArgs({
  options: {
    'port': { type: 'string', default: '0' },
    'flag-delay': { type: 'string', default: '0' },
    'no-flag': { type: 'boolean' },
  },
});
if (!process.env.ADMIN_TOKEN) throw new Error('Set ADMIN_TOKEN to the token that the admin interface should accept.');
if (!/^\d+$/.test(options['flag-delay'])) throw new Error('--flag-delay takes a number of milliseconds.');

/** @param {string} token */
const digest = (token) => hash('sha256', token, 'buffer');
const adminDigest = digest(process.env.ADMIN_TOKEN);
const registry = new Registry();
const flag = options['no-flag'] ? undefined : new Flag(Number(options['flag-delay']));
const admin = adminEndpoint(registry, flag);
const mcp = mcpEndpoint(registry, flag);

/** @param {Request} request */
async function route(request) {
  const { pathname } = new URL(request.url);
  const token = /^Bearer (.+)$/i.exec(request.headers.get('authorization') ?? '')?.[1] ?? '';
  const user = registry.userWithToken(token);
  const isPost = request.method === 'POST';
  if (pathname === '/mcp') return user ? mcp(request, user) : unauthorized(token);
  if (isPost && pathname.startsWith('/admin/')) {
    const isAdmin = timingSafeEqual(digest(token), adminDigest);
    return isAdmin ? admin(request, pathname.slice('/admin/'.length)) : unauthorized(token);
  }
  if (isPost && flag && pathname === '/docs/package-skills/opt-in') {
    if (!user) return unauthorized(token);
    flag.override(user, true);
    return new Response(null, { status: 204 });
  }
  return new Response('Not found.', { status: 404 });
}

/** @param {string} token */
function unauthorized(token) {
  const headers = { 'WWW-Authenticate': token ? 'Bearer error="invalid_token"' : 'Bearer' };
  return new Response('A valid bearer token is needed.', { status: 401, headers });
}

const guards = [localhostHostValidation(), localhostOriginValidation()];
const handle = toNodeHandler({ fetch: route }, { maxRequestBodySize: MAX_BODY_BYTES, onerror: console.error });
const server = http.createServer((req, res) => {
  if (guards.every((passes) => passes(req, res))) void handle(req, res);
});
server.listen(Number(options.port), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/mcp`);
});
