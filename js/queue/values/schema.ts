// Checks a message against a channel's Standard Schema.
import type { Schema, SchemaResult } from '../types/schema';
import { QueueError } from '../errors';
import { summarizeThrown } from './thrown';

const MAX_ISSUES_SHOWN = 10;

/** Tells a message that failed its schema from an `INVALID_MESSAGE` that its handler threw. */
export class SchemaError extends QueueError {
  constructor(text: string, issues: unknown) {
    super('INVALID_MESSAGE', `the message does not fit the schema: ${text}`, { cause: issues });
  }
}

export function checkSchema(schema: unknown): void {
  if (schema === undefined || typeof (schema as Schema | null)?.['~standard']?.validate === 'function')
    return;
  throw new QueueError('INVALID_OPTION', 'schema must be a Standard Schema, as zod and valibot make them');
}

/** The schema's output. It is a promise only if the schema is asynchronous. */
export function parse(schema: Schema, message: unknown): { value: unknown } | Promise<{ value: unknown }> {
  const result = schema['~standard'].validate(message);
  return 'then' in result ? Promise.resolve(result).then(accepted) : accepted(result);
}

function accepted(result: SchemaResult<unknown>): { value: unknown } {
  if (!result.issues) return result;
  const shown = result.issues.slice(0, MAX_ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === 'object' ? step.key : step));
    return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
  });
  const more = result.issues.length - shown.length;
  throw new SchemaError([...shown, ...(more > 0 ? [`and ${more} more`] : [])].join('; '), result.issues);
}

/** Gives a promise only for an asynchronous schema. */
export function checkAgainst(schema: Schema, content: string): Promise<unknown> | undefined {
  const failed = (cause: unknown): never => {
    if (cause instanceof QueueError) throw cause;
    throw new QueueError('INVALID_MESSAGE', `the schema threw: ${summarizeThrown(cause)}`, { cause });
  };
  try {
    const parsed = parse(schema, JSON.parse(content));
    return parsed instanceof Promise ? parsed.catch(failed) : undefined;
  } catch (thrown) {
    return failed(thrown);
  }
}
