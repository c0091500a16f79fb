/** Reads what packing.py wrote: JSON in which columns and texts are compressed. */

/** Texts by number. Each is a form, whose blanks are filled from two columns of numbers. */
export class Texts {
  /** @param {string} forms @param {Float64Array[]} columns */
  constructor(forms, [chosen, low, high]) {
    this.forms = forms.split("\x01").map((form) => form.split("\0"));
    this.chosen = chosen;
    this.low = low;
    this.high = high;
    this.counts = new Float64Array(this.forms.length);
    this.ranks = chosen.map((form) => this.counts[form]++);
    let total = 0;
    this.starts = this.counts.map((count, form) => {
      const start = total;
      total += count * (this.forms[form].length - 1);
      return start;
    });
  }

  /** @param {number} id */
  text(id) {
    const form = this.chosen[id];
    const pieces = this.forms[form];
    const filled = pieces.slice(0, -1).map((piece, blank) => {
      const at = this.starts[form] + blank * this.counts[form] + this.ranks[id];
      const number = (BigInt(this.high[at]) << 32n) | BigInt(this.low[at]);
      return piece + number.toString(piece.endsWith("0x") ? 16 : 10);
    });
    return filled.join("") + pieces.at(-1);
  }
}

/** The page's data, still packed. */
export const read = () => JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @param {any} value @returns {Promise<any>} */
export async function unpack(value) {
  if (value?.$column !== undefined) return column(await inflate(value.$column), value);
  if (value?.$texts !== undefined) {
    const forms = new TextDecoder().decode(await inflate(value.$texts));
    return new Texts(forms, await unpack([value.forms, value.low, value.high]));
  }
  if (value && typeof value === "object") {
    const nested = Object.keys(value).filter((key) => typeof value[key] === "object");
    await Promise.all(nested.map(async (key) => (value[key] = await unpack(value[key]))));
  }
  return value;
}

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  writer.write(packed).then(() => writer.close());
  return new Uint8Array(await new Response(stream.readable).arrayBuffer());
}

/** @param {Uint8Array} planes @param {{length: number, base: number, deltas: boolean}} format */
function column(planes, { length, base, deltas }) {
  const values = new Float64Array(length);
  for (let start = 0, weight = 1; start < planes.length; start += length, weight *= 256) {
    for (let i = 0; i < length; i++) values[i] += planes[start + i] * weight;
  }
  for (let i = 0, sum = base; i < length; i++) {
    const value = values[i];
    if (deltas) sum += value & 1 ? -(value + 1) / 2 : value / 2;
    values[i] = deltas ? sum : base + value;
  }
  return values;
}
