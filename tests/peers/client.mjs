// The official TypeScript client: `client.mjs legacy|auto CALLS_JSON SERVER_COMMAND…|URL`
// It prints the era and each result's text. `$ID` in a call is the last word of the first result.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, calls, command, ...args] = process.argv.slice(2);
const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode } };
const client = new Client({ name: "typescript-client", version: "1" }, options);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { confirm: true } }));
const remote = command.startsWith("http:") && new StreamableHTTPClientTransport(new URL(command));
await client.connect(remote || new StdioClientTransport({ command, args, env: process.env }));
console.log(client.getNegotiatedProtocolVersion());

await client.listTools();
let id;
for (const [name, given] of JSON.parse(calls)) {
  const result = await client.callTool({ name, arguments: JSON.parse(JSON.stringify(given).replace("$ID", id)) });
  id ??= result.content[0].text.split(" ").pop();
  console.log(result.content[0].text);
}
await client.close();
