// For `node --import`. The framework would listen on every interface, and this keeps it to loopback.
// A port that was chosen in advance can be taken by then. With TEST_PORT_FILE it gets a free one, and writes that there.
// An `import` of these modules would load their lazy parts too, such as the fetch client, and add that to every cold start.
const { writeFileSync } = process.getBuiltinModule('node:fs');
const { Server } = process.getBuiltinModule('node:http');
const { listen } = Server.prototype;

Server.prototype.listen = function (port, listening) {
  // On a busy machine, closing an idle connection can cross the next request on it.
  this.keepAliveTimeout = 0;
  const file = process.env.TEST_PORT_FILE;
  if (file) this.once('listening', () => writeFileSync(file, String(this.address().port)));
  return listen.call(this, file ? 0 : port, '127.0.0.1', listening);
};
