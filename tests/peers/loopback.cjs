// For `node -r`. The conformance suite and server-everything listen on every interface, and have no option against it.
// Giving `listen` a host would make it asynchronous, and the suite reads its port at once. So this goes below it.
const { prototype } = require("node:net").Server;

const inner = prototype._listen2;
prototype._listen2 = function (...given) {
  const isTcp = given[1] >= 0;
  return inner.apply(this, isTcp ? given.with(0, "127.0.0.1").with(2, 4) : given);
};
