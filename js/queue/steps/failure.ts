// A step's failure as it is stored, and as the handler gets it: the same the first time and in every later run.
import { StepError, permanentErrors } from '../errors';
import { parsedOrRaw } from '../values/json';
import { describeThrown, read } from '../values/thrown';

const MAX_TEXT_LENGTH = 6000;
const MAX_CAUSES = 20;

type Stored = Partial<StepError & { isPermanent: boolean }>;

/** The errors that a cancel has given to handlers. A step's own function may throw a `CANCELLED` too. */
const fromCancel = new WeakSet<object>();

/** The JSON to store, and the text for a status. */
export function encodeFailure(thrown: unknown, isPermanent: boolean): [json: string, summary: string] {
  const [stack, message, code] = [describeThrown(thrown), read(thrown, 'message'), read(thrown, 'code')];
  const short = (text: unknown): string | undefined =>
    typeof text === 'string' ? text.slice(0, MAX_TEXT_LENGTH) : undefined;
  const failure = {
    name: short(read(thrown, 'name')) ?? 'Error',
    message: short(message) ?? short(stack),
    code: typeof code === 'number' ? code : short(code),
    stack,
    isPermanent,
  };
  return [JSON.stringify(failure), stack];
}

export function decodeFailure(step: string, json: string | null, isCancel: boolean): StepError {
  const { name, message, code, stack, isPermanent } = Object(parsedOrRaw(json ?? '')) as Stored;
  const error = new StepError(step, { name: name ?? 'Error', message: message ?? '', code });
  error.stack = stack ?? `${error.name}: ${error.message}\n    at the step ${JSON.stringify(step)}`;
  if (isPermanent) permanentErrors.add(error);
  if (isCancel) fromCancel.add(error);
  return error;
}

/** Whether the handler has thrown the error of a cancel on, as it is or within another. */
export function isFromCancel(thrown: unknown, depth = 0): boolean {
  if (typeof thrown !== 'object' || thrown === null || depth > MAX_CAUSES) return false;
  const inner = read(thrown, 'errors');
  if (Array.isArray(inner) && inner.some((each) => fromCancel.has(each as object))) return true;
  return fromCancel.has(thrown) || isFromCancel(read(thrown, 'cause'), depth + 1);
}
