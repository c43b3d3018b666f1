// Package setrequestheaders sets, adds and removes request headers: in the routes of the input, or on gateways before any auth filter.
package setrequestheaders

import (
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Definition describes SetRequestHeaders to the drivers. It shares its rules with SetResponseHeaders, whose Check reads both directions.
var Definition = &fn.Definition{
	Kind:    "SetRequestHeaders",
	Topic:   fn.Headers,
	Summary: "Set, add and remove request headers, and strip forged ones before any auth filter.",
	New:     func() fn.Function { return &setheaders.Config{Direction: header.Request} },
	Rules:   &fn.Rules{},

	Withdraw: edge.Withdraw,
}
