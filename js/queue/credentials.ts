// Calls the `credentials` callback for Rust, which asks once for all dials and needs an answer in every case.
import { inCleanContext } from './guest/async-context';
import { endsWithin } from './guest/clock';
import { summarizeThrown } from './values/thrown';
import type { AdapterOptions, Credentials } from './types/adapter';

const TIMEOUT_MS = 10_000;
const SHAPE =
  'must give { username, password }: a password that is a string, and not empty, and a username that is a string or absent';

export type CredentialsCallback = AdapterOptions['credentials'];

/** Never rejects. A problem goes on from the words "the credentials callback". */
export async function askForCredentials(
  callback: CredentialsCallback,
): Promise<Partial<Credentials> & { problem?: string }> {
  try {
    const answer = inCleanContext(async () => callback?.());
    if (!(await endsWithin(answer, TIMEOUT_MS))) return { problem: `gave no answer in ${TIMEOUT_MS} ms` };
    const { username, password }: Partial<Credentials> = (await answer) ?? {};
    if (typeof password !== 'string' || !password || typeof (username ?? '') !== 'string')
      return { problem: SHAPE };
    return { username: username || undefined, password };
  } catch (thrown) {
    return { problem: `threw ${summarizeThrown(thrown)}` };
  }
}
