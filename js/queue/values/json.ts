// Everything that users give us to store becomes JSON here, and only if JSON gives it back.
import { types } from 'node:util';
import { QueueError } from '../errors';
import type { QueueErrorCode } from '../errors';
import { summarizeThrown } from './thrown';

/** A part of a value that JSON would silently empty or change. */
interface Loss {
  /** The keys that lead to it, innermost first. */
  path: (string | number)[];
  problem: string;
}

const MAX_PATH_LENGTH = 200;
const MAX_PROGRESS_BYTES = 16 << 10;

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

/** Stands for a result that another process could not turn into JSON. */
export class ResultWithoutJson {
  constructor(readonly problem: string) {}

  /** For when it has become part of another value. */
  toJSON(): never {
    throw new TypeError(this.problem);
  }
}

/** A handler's result as JSON, or why it has none. */
export function encodeResult(result: unknown): [json: string | undefined, problem: string | undefined] {
  if (result === undefined) return [undefined, undefined];
  try {
    if (result instanceof ResultWithoutJson) return [undefined, result.problem];
    return [toJson(result, 'INVALID_RESULT', 'the result'), undefined];
  } catch (error) {
    return [undefined, (error as QueueError).message];
  }
}

export function encodeProgress(value: unknown): string {
  const json = toJson(value, 'INVALID_ARGUMENT', 'the progress');
  const bytes = Buffer.byteLength(json);
  if (bytes <= MAX_PROGRESS_BYTES) return json;
  const message = `the progress has ${bytes} bytes of JSON, and the limit is ${MAX_PROGRESS_BYTES}`;
  throw new QueueError('INVALID_ARGUMENT', message);
}

/** Others may have stored any text. */
export function parsedOrRaw(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function lossIn(value: unknown, key: string | number): Loss | undefined {
  const toJSON: unknown = (value as { toJSON?: unknown } | null | undefined)?.toJSON;
  if (typeof toJSON !== 'function') return lossInData(value, key);
  if (types.isDate(value))
    return Number.isNaN(value.getTime()) ? lost('an invalid Date, which JSON turns into null') : undefined;
  return Buffer.isBuffer(value) ? undefined : lossInData(toJSON.call(value, String(key)), key);
}

/** Most values are, and the loops ask this first because it costs them no call. */
function isScalar(value: unknown): boolean {
  return typeof value === 'string' || Number.isFinite(value) || typeof value === 'boolean' || value === null;
}

function lossInData(value: unknown, key: string | number): Loss | undefined {
  if (isScalar(value)) return undefined;
  if (typeof value === 'object')
    return Array.isArray(value) ? lossInArray(value) : lossInObject(value as Record<string, unknown>, key);
  if (typeof value === 'number') return lost(`${value}, which JSON turns into null`);
  if (value !== undefined) return lost(`a ${typeof value}, which JSON can not hold`);
  return typeof key === 'number' ? lost('undefined, which JSON turns into null: give null') : undefined;
}

function lossInArray(array: unknown[]): Loss | undefined {
  // Much quicker than its keys, which would each be made text.
  if (Object.values(array).length > array.length)
    return lost('an array with named keys, which JSON leaves out: give [...array], or a plain object');
  for (let index = 0; index < array.length; index++) {
    const value = array[index];
    const loss = isScalar(value) ? undefined : lossIn(value, index);
    if (loss) return (loss.path.push(index), loss);
  }
  return undefined;
}

/** JSON keeps an object's own, public fields. That is right for one that has its data there. */
function lossInObject(object: Record<string, unknown>, ownKey: string | number): Loss | undefined {
  // Unlike `getPrototypeOf`, this is no call into V8's runtime.
  if (object.constructor !== Object) {
    if (types.isBoxedPrimitive(object)) return lossInData(object.valueOf(), ownKey);
    const loss = lossInBuiltIn(object);
    if (loss) return loss;
  }
  let hasFields = false;
  // V8 reads these values by position, and knows without asking which keys are the object's own.
  for (const key in object) {
    if (!Object.prototype.hasOwnProperty.call(object, key)) continue;
    hasFields = true;
    const value = object[key];
    const loss = isScalar(value) ? undefined : lossIn(value, key);
    if (loss) return (loss.path.push(key), loss);
  }
  return hasFields || !inherits(object) ? undefined : emptied(object, 'its data as a plain object or array');
}

/** Those that may have fields beside their data. */
function lossInBuiltIn(object: object): Loss | undefined {
  if (types.isPromise(object)) return lost('a Promise, which JSON turns into {}: await it first');
  if (types.isMap(object)) return emptied(object, 'Object.fromEntries(map)');
  if (types.isSet(object)) return emptied(object, '[...set]');
  if (ArrayBuffer.isView(object)) return emptied(object, 'a plain array, or base64 text');
  const isError = types.isNativeError(object) || object instanceof Error;
  return isError ? emptied(object, '{ message: error.message }') : undefined;
}

/** From anything but the end of its chain, which is `Object.prototype`, though under Jest not ours. */
function inherits(object: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(object);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false;
  return Reflect.ownKeys(prototype).some((key) => key !== 'constructor') || inherits(prototype);
}

function emptied(object: object, remedy: string): Loss {
  return lost(
    `of the type ${object.constructor?.name || 'Object'}, whose data JSON does not keep: give ${remedy}`,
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
