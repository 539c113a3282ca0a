// The measured process. It holds one contender, and does what its trial asks.
import { serve } from '../harness/child.mjs';
import * as batches from './batches.mjs';
import * as footprint from './footprint.mjs';
import * as groups from './groups.mjs';
import * as isolated from './isolated.mjs';
import * as latency from './latency.mjs';
import * as profiler from './profiler.mjs';
import { open } from './queue.mjs';
import * as steps from './steps.mjs';
import * as throughput from './throughput.mjs';

export const functions = {
  open,
  ...throughput,
  ...latency,
  ...footprint,
  ...groups,
  ...batches,
  ...steps,
  ...isolated,
  ...profiler,
};

serve(functions);
