// The admin interface: POST /admin/OPERATION, with JSON in and out.
import { z } from 'zod';
import { Refusal } from './registry.mjs';

/** @import { Flag } from './flag.mjs' */
/** @import { Registry } from './registry.mjs' */

/**
 * @template {z.ZodRawShape} Shape
 * @param {Shape} shape
 * @param {(input: z.output<z.ZodObject<Shape>>) => unknown} perform
 * @returns {(body: unknown) => unknown}
 */
const operation = (shape, perform) => (body) => perform(z.object(shape).parse(body));

const path = z
  .string()
  .refine((path) => path.split('/').every((part) => !['', '.', '..'].includes(part)), 'Expected a relative path')
  .refine((path) => !/\0|\p{Surrogate}/u.test(path), 'Expected a path that a URI can hold');
const content = z.base64().transform((text) => Buffer.from(text, 'base64'));

/**
 * @param {Registry} registry
 * @param {Flag | undefined} flag
 * @returns {(request: Request, name: string) => Promise<Response>}
 */
export function adminEndpoint(registry, flag) {
  const user = z.string().transform((name) => registry.user(name));
  const pkg = z.string().transform((name) => registry.package(name));
  const files = z.array(z.tuple([path, content])).transform((entries) => new Map(entries));
  const on = z.boolean();
  const operations = new Map(
    Object.entries({
      'settings': operation({}, () => ({ flag: flag ? { delayMs: flag.delayMs } : null })),
      'users/list': operation({}, () => registry.users().map((user) => user.name)),
      'users/create': operation({ name: z.string() }, ({ name }) => registry.createUser(name)),
      'users/delete': operation({ user }, ({ user }) => registry.deleteUser(user)),
      'packages/publish': operation({ user, slug: z.string(), files }, ({ user, slug, files }) =>
        registry.publish(user, slug, files),
      ),
      'packages/fork': operation({ pkg, user }, ({ pkg, user }) => registry.fork(pkg, user)),
      'packages/delete': operation({ pkg }, ({ pkg }) => registry.deletePackage(pkg)),
      'shares/invite': operation({ pkg, user }, ({ pkg, user }) => registry.invite(pkg, user)),
      'shares/accept': operation({ pkg, user }, ({ pkg, user }) => registry.accept(pkg, user)),
      'shares/revoke': operation({ pkg, user }, ({ pkg, user }) => registry.revoke(pkg, user)),
      ...(flag && {
        'flag/override': operation({ user, on }, ({ user, on }) => flag.override(user, on)),
        'flag/join-experiments': operation({ user }, ({ user }) => flag.joinExperiments(user)),
        'flag/audience': operation({ on }, ({ on }) => flag.setForExperimenters(on)),
      }),
    }),
  );
  return async (request, name) => {
    const perform = operations.get(name);
    if (!perform) return new Response(`There is no operation ${name}.`, { status: 404 });
    try {
      return Response.json(perform(await request.json()) ?? {});
    } catch (error) {
      if (error instanceof z.ZodError) return new Response(z.prettifyError(error), { status: 400 });
      if (error instanceof Refusal || error instanceof SyntaxError) return new Response(error.message, { status: 400 });
      throw error;
    }
  };
}
