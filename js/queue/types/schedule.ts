// The public types of schedules.
import type { CommonPublishOptions } from './publish';

export type ScheduleTiming = (
  | {
      /** Five fields, or six with seconds first. */
      cron: string;
      every?: undefined;
    }
  | {
      /** Milliseconds, at least 100. They count from `startAt`, or else from when the schedule was first stored. */
      every: number;
      cron?: undefined;
    }
) & {
  /** An IANA name, for `cron`. UTC by default. */
  timeZone?: string | undefined;
  /** After a time with no subscriber, or paused: run `once` (the default), or `skip` all that were missed. */
  missed?: 'once' | 'skip' | undefined;
  /** While the last run has not ended: `skip` (the default) or `allow`. */
  overlap?: 'skip' | 'allow' | undefined;
  /** A number is milliseconds since 1970. */
  startAt?: Date | number | undefined;
  endAt?: Date | number | undefined;
};

export type ScheduleDefinition<Message = unknown> = ScheduleTiming & {
  message: Message;
  /** Over the channel's defaults. */
  options?:
    | Pick<CommonPublishOptions, 'maxRetries' | 'backoff' | 'timeout' | 'group' | 'priority' | 'keep'>
    | undefined;
};

/** Times are milliseconds since 1970, by Redis's clock. */
export interface StoredSchedule {
  id: string;
  cron: string | null;
  every: number | null;
  /** Null for a schedule that this release can not read. */
  timeZone: string | null;
  /** Null once it has ended. */
  nextAt: number | null;
  /** The `scheduledAt` of its last message. */
  lastAt: number | null;
  /** Due times that got no message. */
  skipped: number;
}
