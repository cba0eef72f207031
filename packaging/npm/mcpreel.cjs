#!/usr/bin/env node
// Starts the binary of this platform, which npm has installed as an optional dependency.
const { spawn } = require("node:child_process");

const platform = `${process.platform}-${process.arch}`;
const words = process.argv.slice(2);

/** @returns {string} */
function binary() {
  try {
    return require.resolve(`mcpreel-${platform}/mcpreel${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    console.error(
      `error: mcpreel-${platform} is not installed\n  help: allow optional dependencies, or build with cargo`,
    );
    return process.exit(2);
  }
}

// Where Node can, it leaves no process of its own between the host and us.
if (process.platform !== "win32") process.execve?.(binary(), ["mcpreel", ...words], process.env);

const child = spawn(binary(), words, { stdio: "inherit" });
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
signals.forEach((signal) => process.on(signal, () => child.kill(signal)));
child.on("exit", (code, signal) => {
  if (!signal) process.exit(code);
  process.removeAllListeners(signal).kill(process.pid, signal);
});
