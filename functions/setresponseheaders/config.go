// Package setresponseheaders sets, adds and removes response headers: in the routes of the input, or on gateways.
package setresponseheaders

import (
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
)

const kind = "SetResponseHeaders"

var rules fn.Rules

// Definition describes SetResponseHeaders to the drivers.
var Definition = &fn.Definition{
	Kind:    kind,
	Topic:   fn.Headers,
	Summary: "Set, add and remove response headers where no controller can undo it.",
	New:     func() fn.Function { return &setheaders.Config{Direction: header.Response} },
	Rules:   &rules,
	Check:   check,

	Withdraw: edge.Withdraw,
	NextStep: fn.CheckWithLive,
}
