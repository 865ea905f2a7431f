// Reads a CAR with @ipld/car, hashes every block, and prints the roots and the CIDs.
const { createHash } = require("node:crypto");
const { createReadStream } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");

async function main(modules, path) {
  const { CarBlockIterator } = await import(pathToFileURL(join(modules, "@ipld/car/src/iterator.js")));
  const car = await CarBlockIterator.fromIterable(createReadStream(path));
  const blocks = [];
  for await (const { cid, bytes } of car) {
    const good = cid.multihash.code === 0x12 && createHash("sha256").update(bytes).digest().equals(cid.multihash.digest);
    blocks.push({ cid: cid.toString(), good });
  }
  console.log(JSON.stringify({ version: car.version, roots: (await car.getRoots()).map(String), blocks }));
}

main(...process.argv.slice(2));
