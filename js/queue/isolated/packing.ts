// Makes values and errors fit for JSON, and gives them back on the other side.
import { types } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { PermanentError, QueueError, RetryLater, StepError, asRetryLater } from '../errors';
import { isPermanentError, permanentErrors } from '../errors';
import { describeThrown, read } from '../values/thrown';

/** What JSON gives back as it was stands in an array. Anything else, such as a schema's Date, is a structured clone. */
export type Packed = [unknown] | string;

export type PackedThrown = { value: Packed } | PackedError;

interface PackedError {
  /** The nearest of `CLASSES` that it inherits from. */
  base: string;
  isPermanent: boolean;
  /** Its name, message and stack. */
  texts: Record<string, string>;
  fields: Record<string, PackedThrown>;
  cause?: PackedThrown;
  errors?: PackedThrown[];
}

interface Walk {
  /** The errors that lead to this one. */
  path: Error[];
  budget: { left: number };
}

const MAX_PLAIN_DEPTH = 64;
/** Of one thrown value, with its causes and inner errors. */
const MAX_ERRORS = 200;

const CLASSES = [
  PermanentError,
  QueueError,
  RetryLater,
  StepError,
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
  DOMException,
];

/** Throws for what can not be cloned, such as a function. */
export function pack(value: unknown): Packed {
  return isPlain(value, 0) ? [value] : serialize(value).toString('base64');
}

export function unpack(packed: Packed): unknown {
  return typeof packed === 'string' ? deserialize(Buffer.from(packed, 'base64')) : packed[0];
}

function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean';
  if (value === null) return true;
  const isContainer = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  if (!isContainer || depth > MAX_PLAIN_DEPTH) return false;
  return Object.values(value).every((each) => isPlain(each, depth + 1));
}

/** It never throws: what can not cross is described. */
export function packThrown(
  thrown: unknown,
  walk: Walk = { path: [], budget: { left: MAX_ERRORS } },
): PackedThrown {
  try {
    if (!isError(thrown)) return { value: pack(thrown) };
    if (!walk.path.includes(thrown) && walk.budget.left-- > 0)
      return packError(thrown, { ...walk, path: [...walk.path, thrown] });
  } catch {
    // It holds a function, or a getter that throws.
  }
  return { value: [describeThrown(thrown)] };
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function packError(error: Error, walk: Walk): PackedError {
  const [cause, errors] = [read(error, 'cause'), read(error, 'errors')];
  const texts = ['name', 'message', 'stack'].map((key) => [key, read(error, key)]);
  // A class may have its code from a getter.
  const keys = new Set([...Object.keys(error), 'code', 'status', 'statusCode']);
  keys.delete('cause');
  if (Array.isArray(errors)) keys.delete('errors');
  return {
    base: asRetryLater(error) ? 'RetryLater' : baseOf(error),
    isPermanent: isPermanentError(error),
    texts: Object.fromEntries(texts.filter(([, text]) => typeof text === 'string')),
    cause: cause === undefined ? undefined : packThrown(cause, walk),
    errors: Array.isArray(errors) ? errors.map((each) => packThrown(each, walk)) : undefined,
    fields: Object.fromEntries([...keys].flatMap((key) => packField(key, read(error, key), walk))),
  };
}

function baseOf(error: Error): string {
  return CLASSES.find((each) => error instanceof each)?.name ?? 'Error';
}

/** One that can not be cloned, such as an HTTP client's socket, is left out. */
function packField(key: string, value: unknown, walk: Walk): [string, PackedThrown][] {
  try {
    if (value === undefined) return [];
    // A structured clone of an error has no code or other fields.
    return [[key, isError(value) ? packThrown(value, walk) : { value: pack(value) }]];
  } catch {
    return [];
  }
}

export function unpackThrown(packed: PackedThrown): unknown {
  if ('value' in packed) return unpack(packed.value);
  const { base, isPermanent, texts, fields, cause, errors } = packed;
  const error = blankError(base, texts);
  // Not assignments, since some of these are getters of the class.
  const define = (key: string, value: unknown, enumerable = false): unknown =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  for (const [key, text] of Object.entries(texts)) define(key, text);
  for (const [key, field] of Object.entries(fields)) define(key, unpackThrown(field), true);
  if (cause) define('cause', unpackThrown(cause));
  if (errors) define('errors', errors.map(unpackThrown));
  if (isPermanent) permanentErrors.add(error);
  return error;
}

function blankError(base: string, { message, name }: PackedError['texts']): Error {
  if (base === 'DOMException') return new DOMException(message, name);
  return Reflect.construct(Error, [], CLASSES.find((each) => each.name === base) ?? Error);
}
