// A server on the official TypeScript SDK that mints ids, asks for confirmation and takes an API key.
// With NOTES_BUG set, `get_note` loses the title's last letter.
import { randomUUID } from "node:crypto";
import { McpServer, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const notes = new Map();
const say = (text, isError) => ({ content: [{ type: "text", text }], isError });
const byId = z.object({ id: z.string() });

serveStdio(() => {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool("create_note", { inputSchema: z.object({ title: z.string(), api_key: z.string() }) }, (given) => {
    if (given.api_key !== process.env.NOTES_API_KEY) return say("Wrong key", true);
    const id = randomUUID();
    notes.set(id, { id, title: given.title, created: new Date().toISOString() });
    return say(`With the key ${given.api_key}, created ${id}`);
  });
  server.registerTool("get_note", { inputSchema: byId, annotations: { readOnlyHint: true } }, ({ id }) => {
    const note = notes.get(id);
    if (!note) return say("There is no such note", true);
    return say(JSON.stringify({ ...note, title: process.env.NOTES_BUG ? note.title.slice(0, -1) : note.title }));
  });
  server.registerTool(
    "delete_note",
    { inputSchema: byId, annotations: { destructiveHint: true } },
    ({ id }, context) => {
      const requestedSchema = z.object({ confirm: z.boolean() });
      if (!acceptedContent(context.mcpReq.inputResponses, "confirm", requestedSchema)?.confirm) {
        return inputRequired({
          inputRequests: { confirm: inputRequired.elicit({ message: `Delete ${id}?`, requestedSchema }) },
        });
      }
      return notes.delete(id) ? say(`Deleted ${id}`) : say("There is no such note", true);
    },
  );
  return server;
});
