// The page in headless Chromium, against the real binary. `page.rs` runs it, in a scratch home and project.
// With SCREENSHOTS set to a folder, it also puts a picture of each view there.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { chromium } from "playwright-core";

const { MCPREEL, CHROMIUM, SERVER, SCREENSHOTS } = process.env;
const HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

const ui = spawn(MCPREEL, ["ui", "--listen", "0", "--no-open", "--", "node", SERVER], {
  stdio: ["ignore", "pipe", "ignore"],
});
const [url] = await once(createInterface(ui.stdout), "line");
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-background-networking"] });
const page = await (await browser.newContext({ viewport: { width: 1440, height: 800 } })).newPage();
const troubles = [];
page.on("pageerror", (error) => troubles.push(error.message));
page.on("request", (request) => /^(data:|http:..127.0.0.1)/.test(request.url()) || troubles.push(request.url()));

const host = new Client({ name: "example-host", version: "1" });
const call = (name, given = {}) => host.callTool({ name, arguments: given });
const button = (name) => page.getByRole("button", { name, exact: true });
const open = (name) => page.getByRole("link", { name }).first().click();
const picture = (name) => SCREENSHOTS && page.screenshot({ path: `${SCREENSHOTS}/${name}.png` });
const rows = page.locator(".timeline tbody tr");
const detail = page.getByRole("region", { name: "Selected exchange" });
after(() => Promise.all([browser.close(), host.close(), ui.kill()]));

test("an empty store says what to do, and a live call then arrives", async () => {
  await page.goto(`${url}#view=traffic`);
  await page.getByText("Nothing is recorded yet").waitFor();
  await picture("empty");
  await host.connect(
    new StdioClientTransport({
      command: MCPREEL,
      args: ["record", "--name", "everything", "--", "node", SERVER],
      env: process.env,
      stderr: "ignore",
    }),
  );
  await host.listTools();
  await call("get-sum", { a: 2, b: 3 });
  await rows.getByText("The sum of 2 and 3 is 5").waitFor();
});

test("slow, concurrent and failed calls show, and the detail has the image", async () => {
  const slow = (duration) => call("trigger-long-running-operation", { duration, steps: 1 });
  await Promise.all([
    slow(0.9),
    slow(0.2).then(() => slow(0.4)),
    call("get-structured-content", { location: "Chicago" }),
  ]);
  await call("get-sum", { a: 2 });
  await call("get-tiny-image");
  await call("echo", { message: "Is the order on its way?" });
  slow(600).catch(() => {});
  await rows.locator(".bar.open").waitFor();
  await rows.locator(".bar.error").waitFor();
  await open("get-tiny-image");
  await detail.getByRole("img").waitFor();
  await page.keyboard.press("k");
  await detail.getByText("Input validation error").waitFor();
  await open("get-structured-content");
  await detail.getByText("humidity:").waitFor();
  await picture("traffic");
});

test("a filter narrows the list, and its link works after a reload", async () => {
  await page.keyboard.press("/");
  await page.keyboard.type("status:error\n");
  await rows.nth(1).waitFor({ state: "detached" });
  await page.reload();
  await rows.getByText("get-sum").first().waitFor();
  assert.equal(await rows.count(), 1);
  await page.getByRole("searchbox").fill("");
  await page.keyboard.press("Enter");
});

test("the charts and the inventory show each tool", async () => {
  await open("Stats");
  await page.getByText("1 of 2 calls").waitFor();
  await picture("stats");
  await open("Inventory");
  await page.getByText("Returns the sum of two numbers").waitFor();
  await picture("inventory");
  await open("Traffic");
});

test("hostile text stays text, and a message of 10 MB opens", async () => {
  await call("echo", { message: HOSTILE });
  await open("onerror");
  for (const tab of ["Content", "JSON", "Raw"]) {
    await page.getByRole("tab", { name: tab }).click();
    await detail.getByText("<script>").first().waitFor();
  }
  assert.deepEqual([await page.title(), await page.locator("main img, main script").count()], ["mcpreel", 0]);
  await call("echo", { message: "word ".repeat(2e6) });
  await open("9.5 MiB");
  await detail.getByRole("button", { name: "Show more" }).first().waitFor();
});

test("a recorded call is edited, sent again and compared", async () => {
  await open("get-sum a=2 b=3");
  await button("Edit and send again").click();
  await page.getByLabel("The params").fill('{"name": "get-sum", "arguments": {"a": 2, "b": 4}}');
  await button("Send").click();
  await page.locator("ins").getByText("is 6").waitFor();
  await picture("again");
  await page.getByRole("dialog").getByRole("button", { name: "Close" }).click();
});

test("selected calls are saved as a recording that passes", async () => {
  await rows.filter({ hasText: "a=2 b=3" }).getByRole("checkbox").check();
  await button("Save 1 call").click();
  await page.getByLabel("Call its tools again").check();
  await button("Save").click();
  await page.getByText("It passes. To run it").waitFor();
  await page.keyboard.press("Escape");
  assert.match(readFileSync("recordings/everything.yaml", "utf8"), /call: get-sum/);
  assert.equal(spawnSync(MCPREEL, ["test"]).status, 0);
});

test("a tool is called from its form, and its question is answered in the page", async () => {
  await page.emulateMedia({ colorScheme: "dark" });
  await open("Workbench");
  await open("get-sum");
  await page.getByRole("textbox", { name: "a", exact: true }).fill("20");
  await page.getByRole("textbox", { name: "b", exact: true }).fill("22");
  await button("Call").click();
  await page.getByText("is 42").waitFor();
  await picture("workbench");
  await open("trigger-elicitation-request");
  await button("Call").click();
  await button("Send it").click();
  await page.getByRole("textbox", { name: "name", exact: true }).fill("Ada");
  await picture("question");
  await button("Answer").click();
  await page.getByText("Name: Ada").waitFor();
  assert.deepEqual(troubles, []);
});
