// Tells Rust why a message has failed: by what its handler threw, or because it can not be read.
import type { DeadReason, Failure } from '../native/addon';
import { CrashedError, QueueError, asRetryLater, isPermanentError } from '../errors';
import { SchemaError } from '../values/schema';
import { describeThrown } from '../values/thrown';

export function failureOf(thrown: unknown, hasFitSchema: boolean): Failure {
  if (!hasFitSchema && thrown instanceof SchemaError) return { type: 'Misfit', error: thrown.message };
  const later = asRetryLater(thrown);
  if (later) return { type: 'Later', waitMs: later.ms, scope: later.scope };
  const [error, reason] = [describeThrown(thrown), deadReasonOf(thrown)];
  return reason ? { type: 'Dead', error, reason } : { type: 'Failed', error };
}

export function malformed(field: 'content' | 'options', thrown: unknown): { error: Error; failure: Failure } {
  const error = new QueueError('INVALID_MESSAGE', `the ${field} field is not valid: ${String(thrown)}`);
  return { error, failure: { type: 'Dead', error: error.message, reason: 'malformed' } };
}

function deadReasonOf(thrown: unknown): DeadReason | undefined {
  if (isPermanentError(thrown)) return 'failed';
  try {
    return thrown instanceof CrashedError ? 'crashed' : undefined;
  } catch {
    return undefined;
  }
}
