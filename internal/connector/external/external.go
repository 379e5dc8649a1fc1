// Package external implements the kind of connector whose calls are made by a user's own worker. It passes the order to
// the worker without interpreting it.
package external

import (
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Kind is the external connector.
var Kind = &connector.Kind{
	Name:   "external",
	Fields: []string{"order"},
	Order:  "order",
	Open: func(settings *yamlfile.Node) connector.Opened {
		settings.AllowKeys("timeout")
		return connector.Opened{}
	},
	CheckCall: func(call *yamlfile.Node, _ bool) { call.Require("order", "give the JSON that the worker gets") },
}
