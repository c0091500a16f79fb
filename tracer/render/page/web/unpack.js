/** Reads what packing.py wrote: JSON in which columns and pools are compressed. */

/** Byte strings by number. */
export class Pool {
  /** @param {Uint8Array} data @param {Float64Array} edges */
  constructor(data, edges) {
    this.data = data;
    this.edges = edges;
  }

  /** @param {number} id */
  bytes(id) {
    return this.data.subarray(this.edges[id], this.edges[id + 1]);
  }

  /** @param {number} id */
  text(id) {
    return UTF8.decode(this.bytes(id));
  }

  /** The bytes as a little-endian unsigned number. @param {number} id */
  number(id) {
    return this.bytes(id).reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  }
}

const UTF8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** The page's data. */
export function load() {
  return unpack(JSON.parse(document.getElementById("data")?.textContent ?? ""));
}

/** @param {any} value @returns {Promise<any>} */
async function unpack(value) {
  if (value?.$column !== undefined) return column(await inflate(value.$column), value);
  if (value?.$pool !== undefined) {
    return new Pool(await inflate(value.$pool), await unpack(value.edges));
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
