"""`dwn-sdk-js`, installed under .peers/, on the LevelDB stores that it ships with.

It runs in the writer's own process. Each write is signed, authenticated, authorized and stored. LevelDB is left as
the SDK opens it, without `sync`, so unlike ours its writes are acknowledged before they are on disk.
"""

import json
import subprocess
from pathlib import Path

REQUIREMENT = "@tbd54566975/dwn-sdk-js@0.5.2"
FOLDER = Path(__file__).parent.parent / ".peers" / "dwn"

_WRITE = """
import { webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
globalThis.crypto ??= webcrypto;
const sdk = await import("@tbd54566975/dwn-sdk-js");
const { DidKey, UniversalResolver } = await import("@web5/dids");

const { folder, records, warm, width } = JSON.parse(readFileSync(0));
const dwn = await sdk.Dwn.create({
  didResolver: new UniversalResolver({ didResolvers: [DidKey], cache: new Map() }),
  messageStore: new sdk.MessageStoreLevel({ blockstoreLocation: `${folder}/m`, indexLocation: `${folder}/i` }),
  dataStore: new sdk.DataStoreLevel({ blockstoreLocation: `${folder}/d` }),
  eventLog: new sdk.EventLogLevel({ location: `${folder}/e` }),
  resumableTaskStore: new sdk.ResumableTaskStoreLevel({ location: `${folder}/r` }),
});
const owner = await sdk.TestDataGenerator.generateDidKeyPersona();
const signer = sdk.Jws.createSigner(owner);

async function writeAll(waiting) {
  const writer = async () => {
    while (waiting.length) {
      const data = Buffer.from(waiting.pop());
      const { message } = await sdk.RecordsWrite.create({ data, dataFormat: "application/json", signer });
      const { status } = await dwn.processMessage(owner.did, message, { dataStream: sdk.DataStream.fromBytes(data) });
      if (status.code !== 202) throw new Error(`a write was refused: ${status.detail}`);
    }
  };
  await Promise.all(Array.from({ length: width }, writer));
}

await writeAll(records.slice(0, warm));
const [wall, cpu] = [performance.now(), process.cpuUsage()];
await writeAll(records.slice(warm));
const { user, system } = process.cpuUsage(cpu);
console.log(JSON.stringify([(performance.now() - wall) / 1e3, (user + system) / 1e6]));
await dwn.close();
"""


def install() -> None:
    marker = FOLDER / "installed"
    if not marker.exists() or marker.read_text() != REQUIREMENT:
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / "package.json").write_text('{"private": true}')
        quiet = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run(["npm", "install", *quiet, REQUIREMENT], cwd=FOLDER, check=True)
        marker.write_text(REQUIREMENT)


def write(folder: Path, records: list[bytes], warm: int, width: int) -> tuple[float, float]:
    """Write records, `width` at a time. Gives the wall and CPU seconds of all but the first `warm`."""
    folder.mkdir()
    job = {
        "folder": str(folder),
        "records": [each.decode() for each in records],
        "warm": warm,
        "width": width,
    }
    line = ["node", "--input-type=module", "--eval", _WRITE]
    done = subprocess.run(
        line, cwd=FOLDER, input=json.dumps(job).encode(), stdout=subprocess.PIPE, check=True
    )
    wall, cpu = json.loads(done.stdout)
    return wall, cpu
