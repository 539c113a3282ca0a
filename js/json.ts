// Everything that users give us to store becomes JSON here, and only if JSON gives it back.
import { types } from 'node:util';
import { QueueError } from './errors';
import type { QueueErrorCode } from './errors';
import { summarizeThrown } from './thrown';

/** A part of a value that JSON would silently empty or change. */
interface Loss {
  /** The keys that lead to it, innermost first. */
  path: (string | number)[];
  problem: string;
}

const MAX_PATH_LENGTH = 200;

/** `what` names the value in the error. */
export function toJson(value: unknown, code: QueueErrorCode, what: string): string {
  let text: string | undefined;
  let loss: Loss | undefined;
  try {
    // First, since it finds cycles. A replacer could find the losses, but makes it several times slower.
    text = JSON.stringify(value);
    loss = text === undefined ? undefined : lossIn(value, '');
  } catch (cause) {
    throw new QueueError(code, `JSON can not hold ${what}: ${summarizeThrown(cause)}`, { cause });
  }
  if (text === undefined) throw new QueueError(code, `JSON can not hold ${what}, which is ${typeof value}`);
  if (!loss) return text;
  const place = loss.path.length > 0 ? `${pathText(loss.path)} in ${what}` : what;
  throw new QueueError(code, `${place} is ${loss.problem}`);
}

/** Others may have stored any text. */
export function parsedOrRaw(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? 'null');
  } catch {
    return text;
  }
}

function lossIn(value: unknown, key: string | number): Loss | undefined {
  if (typeof value === 'string') return undefined;
  const toJSON: unknown = (value as { toJSON?: unknown } | null | undefined)?.toJSON;
  if (typeof toJSON !== 'function') return lossInData(value, key);
  if (types.isDate(value))
    return Number.isNaN(value.getTime()) ? lost('an invalid Date, which JSON turns into null') : undefined;
  return Buffer.isBuffer(value) ? undefined : lossInData(toJSON.call(value, String(key)), key);
}

function lossInData(value: unknown, key: string | number): Loss | undefined {
  switch (typeof value) {
    case 'object':
      if (value === null) return undefined;
      return Array.isArray(value) ? lossInArray(value) : lossInObject(value as Record<string, unknown>, key);
    case 'number':
      return Number.isFinite(value) ? undefined : lost(`${value}, which JSON turns into null`);
    case 'undefined':
      return typeof key === 'number' ? lost('undefined, which JSON turns into null: give null') : undefined;
    case 'function':
    case 'symbol':
      return lost(`a ${typeof value}, which JSON can not hold`);
    default:
      return undefined;
  }
}

function lossInArray(array: unknown[]): Loss | undefined {
  // Much quicker than its keys, which would each be made text.
  if (Object.values(array).length > array.length)
    return lost('an array with named keys, which JSON leaves out: give [...array], or a plain object');
  for (let index = 0; index < array.length; index++) {
    const loss = lossIn(array[index], index);
    if (loss) return (loss.path.push(index), loss);
  }
  return undefined;
}

function lossInObject(object: Record<string, unknown>, ownKey: string | number): Loss | undefined {
  const keys = Object.keys(object);
  const prototype: object | null = Object.getPrototypeOf(object);
  if (prototype !== Object.prototype && prototype !== null) {
    if (types.isBoxedPrimitive(object)) return lossInData(object.valueOf(), ownKey);
    const problem = instanceProblem(object, prototype, keys.length > 0);
    if (problem) return lost(problem);
  }
  for (const key of keys) {
    const loss = lossIn(object[key], key);
    if (loss) return (loss.path.push(key), loss);
  }
  return undefined;
}

/** JSON keeps an instance's own, public fields. That is right for one that has its data there. */
function instanceProblem(instance: object, prototype: object, hasFields: boolean): string | undefined {
  const emptied = (remedy: string): string =>
    `of the type ${instance.constructor?.name || 'Object'}, whose data JSON does not keep: give ${remedy}`;
  if (types.isPromise(instance)) return 'a Promise, which JSON turns into {}: await it first';
  if (types.isMap(instance)) return emptied('Object.fromEntries(map)');
  if (types.isSet(instance)) return emptied('[...set]');
  if (ArrayBuffer.isView(instance)) return emptied('a plain array, or base64 text');
  if (types.isNativeError(instance) || instance instanceof Error)
    return emptied('{ message: error.message }');
  return hasFields || !hasMembers(prototype) ? undefined : emptied('its data as a plain object or array');
}

/** The last prototype of a chain is the `Object.prototype` of some realm, which under Jest is not ours. */
function hasMembers(prototype: object): boolean {
  const next: object | null = Object.getPrototypeOf(prototype);
  return (
    next !== null && (Reflect.ownKeys(prototype).some((key) => key !== 'constructor') || hasMembers(next))
  );
}

function lost(problem: string): Loss {
  return { path: [], problem };
}

function pathText(path: Loss['path']): string {
  const text = path
    .toReversed()
    .map((key) =>
      typeof key === 'string' && /^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
    )
    .join('')
    .replace(/^\./, '');
  return text.length > MAX_PATH_LENGTH ? `…${text.slice(-MAX_PATH_LENGTH)}` : text;
}
