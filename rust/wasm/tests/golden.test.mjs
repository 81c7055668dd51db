import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { test } from "node:test";

import { Model, initSync } from "../../../build/wasm/eigenpipe.js";

const GOLDEN = new URL("../../../tests/golden/", import.meta.url);
const MODULE = new URL("../../../build/wasm/eigenpipe_bg.wasm", import.meta.url);
initSync({ module: readFileSync(MODULE) });

const bytes = (name) => readFileSync(new URL(`${name}.safetensors`, GOLDEN));
const answers = (name) => JSON.parse(readFileSync(new URL(`${name}.json`, GOLDEN)));
const flat = (rows) => rows.flat().map((value) => value ?? NaN);
const names = readdirSync(GOLDEN)
  .filter((name) => name.endsWith(".safetensors") && !name.startsWith("summary"))
  .map((name) => name.replace(".safetensors", ""));

function assertClose(found, expected, tolerance) {
  assert.equal(found.length, expected.length);
  expected.forEach((value, at) => {
    const error = Math.abs(found[at] - value);
    assert.ok(error <= tolerance * (1 + Math.abs(value)), `${found[at]} is not ${value}`);
  });
}

test("the module has not outgrown the size that the manual gives", () => {
  assert.ok(statSync(MODULE).size < 530_000);
});

for (const name of names) {
  test(`golden file ${name}`, () => {
    const model = Model.fromBytes(bytes(name));
    const { input, output } = answers(name);
    // Many copies reach the kernels for batches too.
    for (const copies of [1, 70]) {
      const [rows, expected] = [input, output].map((own) => flat(Array(copies).fill(own).flat()));
      assertClose(model.transform(Float64Array.from(rows)), expected, 1e-11);
      const single = model.transform(Float32Array.from(rows));
      assert.ok(single instanceof Float32Array);
      assertClose(single, expected, 2e-5);
    }
  });
}

test("codes come as bytes", () => {
  for (const [name, kind] of [["int8", Int8Array], ["binary", Uint8Array]]) {
    const { input, output } = answers(name);
    const codes = Model.fromBytes(bytes(name)).quantize(Float32Array.from(flat(input)));
    assert.deepEqual(codes, kind.from(flat(output)));
  }
});

test("records", () => {
  const model = Model.fromBytes(bytes("tables/recipe"));
  const { records, output } = answers("tables/recipe");
  assert.deepEqual(model.inputNames, ["city", "pet", "age"]);
  assert.deepEqual(model.outputNames, ["pca0", "pca1"]);
  records.forEach((record, at) => assertClose(model.transformRecord(record), output[at], 1e-12));
  const row = Float64Array.of(model.levelCode(0, "Rome"), model.levelCode(1, "axolotl"), -2);
  assertClose(model.transform(row), output[2], 1e-12);
  assertClose(model.transformRecord({ ...records[2], age: -2n, id: {} }), output[2], 1e-12);
});

test("bad input throws its cause and leaves the model usable", () => {
  const model = Model.fromBytes(bytes("tables/recipe"));
  const { records: [good], output } = answers("tables/recipe");
  for (const [call, cause] of [
    [() => model.transformRecord({ ...good, city: "Olso" }), /nearest is "Oslo"/],
    [() => model.transformRecord({ ...good, age: undefined }), /"age" is absent/],
    [() => model.transformRecord({ ...good, age: "41" }), /"age" is numeric/],
    [() => model.transformRecord({ ...good, age: Infinity }), /inf at row 0, column 2 \("age"\)/],
    [() => model.transformRecord(null), /must be an object/],
    [() => model.transform([0, 0, 1]), /Float32Array/],
    [() => model.transform(new Float32Array(4)), /whole rows of 3/],
    [() => model.quantize(new Float32Array(3)), /Quantize/],
    [() => Model.fromBytes(bytes("affine").subarray(0, -1)), /damaged/],
    [() => Model.fromBytes(bytes("summary")), /not an eigenpipe model/],
    [() => Model.fromBytes("model.safetensors"), /Uint8Array/],
    [() => Model.fromBytes(bytes("log1p")).transformRecord({}), /without labels/],
  ]) {
    assert.throws(call, cause);
  }
  assertClose(model.transformRecord(good), output[0], 1e-12);
});
