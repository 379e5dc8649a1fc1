// Package local implements "doorsill wrap", which puts Doorsill between an MCP client and an MCP
// server (the upstream) on one person's machine. It makes no decisions itself.
//
// The client starts one wrap process per upstream, and the wrap runs the upstream as its child. All
// wraps of a data folder share one background server, which is an ordinary [server.Server]:
//
//	client --stdio--> wrap (link) --HTTP request--> background server (agent door)
//	upstream <--stdio-- wrap (executor) <--call---- background server (router)
//
// Both directions share one TCP connection on loopback, multiplexed with yamux. The wrap opens a
// stream for each request to the agent door, and the server opens one for each connector call.
// Control commands, such as stop and reload, use the same handshake and end with its reply.
//
// Start with [Wrap.Run] in wrap.go for the wrap's side, and [RunBackground] in background.go for the
// server's side.
//
// A wrap pins the upstream's tool definitions on its first run. When it starts, it warns of any that
// have changed (warnIfToolsChanged). The pins are enforced elsewhere, on every call: by
// kernel.CheckPins, and again by the MCP connector just before it calls the tool. reload.go is about
// edits to the generated files, and not about changes in the upstream.
package local
