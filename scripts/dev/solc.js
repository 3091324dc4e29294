#!/usr/bin/env node
// Makes the npm compiler answer like a native solc: --version, and standard JSON on standard input.
// The package's own solcjs prints a notice before the JSON, which callers cannot parse.
const fs = require("node:fs");
const solc = require("solc");

if (process.argv.includes("--version")) {
  console.log(`solc, the solidity compiler commandline interface\nVersion: ${solc.version()}`);
} else if (process.argv.includes("--standard-json")) {
  console.log(solc.compile(fs.readFileSync(0, "utf8")));
} else {
  console.error("This compiler takes --version or --standard-json only.");
  process.exitCode = 2;
}
