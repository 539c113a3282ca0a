type Json = string | number | boolean | null | undefined | void | readonly Json[] | { [key: string]: Json };

/** A value as JSON gives it back: a `Date` is a string, and an instance has its fields but no methods. */
export type Received<Value> = Value extends { toJSON(...args: never[]): infer Given }
  ? Received<Given>
  : Value extends Json
    ? Value
    : Value extends (...args: never[]) => unknown
      ? undefined
      : Value extends object
        ? { [Key in keyof Value]: Received<Value[Key]> }
        : Value;

/** As `NoInfer`, which the host's TypeScript does not have. */
export type Uninferred<Value> = [Value][Value extends unknown ? 0 : never];
