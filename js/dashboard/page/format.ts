const exact = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

// Control characters, and the marks that would reverse the text around them.
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}]/gu;

export function count(value: number): string {
  return exact.format(value);
}

export function shortCount(value: number): string {
  return short.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return twoUnits(minutes, 'min', seconds % 60, 's');
  const hours = Math.floor(minutes / 60);
  if (hours < 24) return twoUnits(hours, 'h', minutes % 60, 'min');
  return twoUnits(Math.floor(hours / 24), 'd', hours % 24, 'h');
}

export function clockTime(at: number): string {
  return new Date(at).toLocaleTimeString('en', { hourCycle: 'h23' });
}

export function dateTime(at: number): string {
  const date = new Date(at);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return `${date.toLocaleDateString('en', { year, month: 'short', day: 'numeric' })}, ${clockTime(at)}`;
}

/** Users' text on one line, with what cannot be seen spelled out. */
export function line(text: string): string {
  return text.replace(UNPRINTABLE, spellOut);
}

/** The same, keeping line breaks and tabs. */
export function block(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    '\n\t'.includes(character) ? character : spellOut(character),
  );
}

/** Indented when it is JSON that indents to a readable size; otherwise as it is. */
export function prettyJson(text: string): string {
  try {
    const indented = JSON.stringify(JSON.parse(text), null, 2);
    return indented.length > 100_000 ? text : indented;
  } catch {
    return text;
  }
}

function twoUnits(major: number, majorUnit: string, minor: number, minorUnit: string): string {
  return minor === 0 ? `${major} ${majorUnit}` : `${major} ${majorUnit} ${minor} ${minorUnit}`;
}

function spellOut(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
