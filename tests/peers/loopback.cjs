// For `node -r`. The conformance suite and server-everything listen on every interface, and have no option against it.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  const isPort = /^\d+$/.test(String(port));
  return listen.call(this, ...(isPort && typeof rest[0] !== "string" ? [port, "127.0.0.1", ...rest] : [port, ...rest]));
};
