import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

const ROOT = new URL("../../../", import.meta.url);
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
const browser = ["google-chrome", "chromium"].find((name) => !spawnSync(name, ["--version"]).error);

test("the example page", { skip: !browser && "needs Chrome or Chromium" }, async () => {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://localhost").pathname;
    const body = await readFile(new URL(`.${path}`, ROOT)).catch(() => null);
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(path)] ?? "text/plain" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const page = `http://127.0.0.1:${server.address().port}/rust/wasm/example.html`;
  const options = ["--headless", "--no-sandbox", "--disable-background-networking"];
  const { stdout } = await promisify(execFile)(
    browser,
    [...options, "--virtual-time-budget=20000", "--dump-dom", page],
    { timeout: 60_000 },
  ).finally(() => server.close());

  const { output } = JSON.parse(await readFile(new URL("tests/golden/tables/recipe.json", ROOT)));
  const scores = stdout.match(/<output>(.*)<\/output>/)[1].split(" ").map(Number);
  output[0].forEach((value, at) => assert.ok(Math.abs(scores[at] - value) < 1e-12, stdout));
});
