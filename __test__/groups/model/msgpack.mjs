// As much of MessagePack as the scripts use.

function head(type, length) {
  const bytes = Buffer.of(type, 0, 0, 0, 0);
  bytes.writeUInt32BE(length, 1);
  return bytes;
}

/** A `Map` is for keys that are numbers. */
export function pack(value) {
  if (value === undefined || value === null) return Buffer.of(0xc0);
  if (typeof value === 'boolean') return Buffer.of(value ? 0xc3 : 0xc2);
  if (typeof value === 'string')
    return Buffer.concat([head(0xdb, Buffer.byteLength(value)), Buffer.from(value)]);
  if (typeof value === 'number') {
    const bytes = Buffer.alloc(9, 0xcb);
    bytes.writeDoubleBE(value, 1);
    return bytes;
  }
  if (Array.isArray(value)) return Buffer.concat([head(0xdd, value.length), ...value.map(pack)]);
  const pairs = value instanceof Map ? [...value] : Object.entries(value);
  return Buffer.concat([head(0xdf, pairs.length), ...pairs.flat().map(pack)]);
}

export function unpack(bytes) {
  let at = 0;
  const take = (length) => bytes.subarray(at, (at += length));
  const whole = (size) => (size === 8 ? Number(take(8).readBigUInt64BE()) : take(size).readUIntBE(0, size));
  const list = (length) => Array.from({ length }, next);
  const map = (length) => Object.fromEntries(Array.from({ length }, () => list(2)));
  function next() {
    const type = whole(1);
    if (type < 0x80) return type;
    if (type < 0x90) return map(type - 0x80);
    if (type < 0xa0) return list(type - 0x90);
    if (type < 0xc0) return take(type - 0xa0).toString();
    if (type === 0xc0) return undefined;
    if (type === 0xc2 || type === 0xc3) return type === 0xc3;
    if (type === 0xca) return take(4).readFloatBE();
    if (type === 0xcb) return take(8).readDoubleBE();
    if (type >= 0xcc && type <= 0xcf) return whole(2 ** (type - 0xcc));
    if (type >= 0xd0 && type <= 0xd2) return take(2 ** (type - 0xd0)).readIntBE(0, 2 ** (type - 0xd0));
    if (type >= 0xd9 && type <= 0xdb) return take(whole(2 ** (type - 0xd9))).toString();
    if (type === 0xdc || type === 0xdd) return list(whole(type === 0xdc ? 2 : 4));
    if (type === 0xde || type === 0xdf) return map(whole(type === 0xde ? 2 : 4));
    if (type >= 0xe0) return type - 256;
    throw new Error(`MessagePack's type ${type} is not read here`);
  }
  return next();
}
